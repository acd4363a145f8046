"""Detects the summary rows of a spreadsheet export."""
