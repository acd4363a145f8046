"""Compiles a query, clause by clause, to nested SELECTs in which every column has a unique name."""
