"""Fluent queries, Pig and Hive. Each language compiles to a plan, and one executor runs all plans."""
