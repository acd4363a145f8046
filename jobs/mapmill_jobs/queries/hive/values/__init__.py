"""Compiles Hive's types, casts and operators to equivalent DuckDB SQL."""
