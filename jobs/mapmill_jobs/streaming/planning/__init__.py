"""Resolves a spec to a configuration, input files and splits."""
