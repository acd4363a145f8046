"""SQLite databases among a job's files, which tasks see in a read-only directory."""

import os
from contextlib import suppress
from pathlib import Path

_HEADER_PREFIX = b"SQLite format 3\0"
_READ_VERSION_OFFSET, _WAL_READ_VERSION = 19, b"\2"


def create_wal_files(files_directory: Path) -> None:
    """Create the `-wal` and `-shm` files of each database in WAL mode, unless they were shipped.

    SQLite opens such a database in a read-only directory only if both exist. The database itself is not changed.
    """
    for directory, _, names in os.walk(files_directory):
        for path in (Path(directory, name) for name in names):
            if not path.is_symlink() and _is_wal_database(path):
                for suffix in ("-wal", "-shm"):
                    with suppress(FileExistsError):
                        path.with_name(path.name + suffix).touch(exist_ok=False)


def _is_wal_database(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        header = file.read(_READ_VERSION_OFFSET + 1)
    return header.startswith(_HEADER_PREFIX) and header[_READ_VERSION_OFFSET:] == _WAL_READ_VERSION
