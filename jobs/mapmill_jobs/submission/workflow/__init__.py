"""Validates a workflow at submit, and plans a resume."""
