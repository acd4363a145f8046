"""A store in a local directory."""

from mapmill_storage.directory.store import DirectoryStore

__all__ = ["DirectoryStore"]
