"""Runtimes for users' scripts: resolves a command to a program, and diagnoses why it failed."""
