"""The HTTP face of mapmill."""
