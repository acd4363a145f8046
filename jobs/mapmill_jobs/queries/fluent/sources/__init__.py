"""The sources of a query's columns: a declared schema, an inferred one, or an earlier query's output."""
