"""Compiles Pig's relations, expressions and types to SQL. Shared by Pig scripts and fluent queries."""
