"""Table definitions, table files, and a script's pending changes to them."""
