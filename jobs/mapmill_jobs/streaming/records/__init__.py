"""Parses and serializes records a block at a time: no Python loop touches a record."""
