"""Infers the dialect and the column types of a file from a sample."""
