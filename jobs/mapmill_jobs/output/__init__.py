"""Validation of output paths, and the commit protocol."""
