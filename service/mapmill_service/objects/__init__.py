"""One user's view of the store: it maps paths to keys, and never exposes a partially committed output."""
