"""HiveQL: parsed by sqlglot, typed by Hive's rules, and compiled to DuckDB's SQL.

sqlglot's transpiler is not used: it passes unknown constructs through, and handles few of the differences
between Hive and DuckDB. Here each construct has an explicit rule, and one without a rule is rejected.
"""
