"""The commands that need no service: `mapmill run` and `mapmill doctor`."""
