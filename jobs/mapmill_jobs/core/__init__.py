"""Errors, paths and cancellation, which every other package uses."""
