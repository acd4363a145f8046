"""Partitioning, sorting and merging, between the mappers and the reducers."""
