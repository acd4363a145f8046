"""Equivalents of Hadoop's built-in mappers and reducers."""
