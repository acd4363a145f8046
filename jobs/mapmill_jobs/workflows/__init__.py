"""The model of a workflow (steps, conditions, references), saved designs, and parameter substitution."""
