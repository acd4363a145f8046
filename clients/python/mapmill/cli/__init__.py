"""The `mapmill` command."""

from mapmill.cli.app import main

__all__ = ["main"]
