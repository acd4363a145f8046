"""Finds the record on which a script fails, and builds a replay."""
