"""The file system operations of the directory store."""

import errno
import fcntl
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from mapmill_storage.errors import (
    InvalidKeyError,
    NameConflictError,
    StoreAccessDeniedError,
    StoreError,
    StoreFullError,
    StoreUnavailableError,
)
from mapmill_storage.store import ObjectInfo

LOCK_TIMEOUT_SECONDS = 10.0
# The errors that mean that a path does not exist.
NOT_FOUND_ERRNOS = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_SYNC_FILE_RANGE_WRITE = 2


def stat_if_exists(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 - a listing cannot afford a Path for each name
    except OSError as error:
        if error.errno in NOT_FOUND_ERRNOS:
            return None
        raise


def make_object_info(key: str, file_stat: os.stat_result) -> ObjectInfo:
    # A rename preserves mtime and size, so a staged file has its ETag before it is published.
    etag = f"{file_stat.st_mtime_ns:x}-{file_stat.st_size:x}"
    return ObjectInfo(key, file_stat.st_size, etag, datetime.fromtimestamp(file_stat.st_mtime, UTC))


def create_directories(directory: Path) -> list[Path]:
    """Create `directory` and its parents. Return the directories that gained an entry, for the caller to sync."""
    missing = []
    while not directory.is_dir():
        missing.append(directory)
        directory = directory.parent
    for path in reversed(missing):
        path.mkdir(exist_ok=True)
    return [path.parent for path in missing]


def remove_entry(path: Path) -> bool:
    """Remove a file, an empty directory or a link (not its target). Return False if `path` is none of these."""
    try:
        if stat.S_ISDIR(path.lstat().st_mode):
            path.rmdir()
        else:
            path.unlink()
    except OSError as error:
        if error.errno in (*NOT_FOUND_ERRNOS, errno.ENOTEMPTY):
            return False
        raise
    return True


def remove_tree(path: Path) -> None:
    """Unlike shutil.rmtree, this tolerates concurrent writes and deletes under `path`."""
    if not remove_entry(path):
        with suppress(FileNotFoundError):
            for entry in path.iterdir():
                remove_tree(entry)
        remove_entry(path)


def sync_directories(*directories: Path) -> None:
    for directory in dict.fromkeys(directories):
        with suppress(FileNotFoundError), _open_directory(directory) as descriptor:
            os.fsync(descriptor)


@contextmanager
def lock_directory(directory: Path) -> Iterator[int]:
    """Make a check of a name and a change to it atomic. The lock is held for microseconds, never over a sync.

    Make the change through the yielded descriptor: after a pause, the path may name a new, unlocked directory.
    """
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    with _open_directory(directory) as descriptor:
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise StoreUnavailableError(
                    f"A paused process holds the lock on the directory {directory.name!r}. Resume or end it."
                )
            time.sleep(0.001)
        try:
            yield descriptor
        finally:
            # Closing would not be enough if another thread has forked meanwhile.
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def start_write_back(descriptor: int, offset: int, length: int) -> None:
    """Start writing the range to disk in the background, so that the final fsync is short. Linux only."""
    if sys.platform == "linux":
        _load_sync_file_range()(descriptor, offset, length, _SYNC_FILE_RANGE_WRITE)


@contextmanager
def translate_os_errors(action: str, key: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Cannot {action} {key!r}: {error.strerror}."
        match error.errno:
            case errno.ENOSPC | errno.EDQUOT | errno.EFBIG:
                raise StoreFullError(f"{cause} Free some space on the store's disk.") from error
            case errno.EACCES | errno.EPERM | errno.EROFS:
                raise StoreAccessDeniedError(f"{cause} Check its permissions and its directory's.") from error
            case errno.EEXIST | errno.EISDIR | errno.ENOTDIR:
                raise NameConflictError(f"{cause} A name cannot be both a file and a directory.") from error
            case errno.ENAMETOOLONG | errno.EILSEQ:
                raise InvalidKeyError(f"{cause} Choose another name.") from error
            case errno.EXDEV:
                raise StoreError(f"{cause} Keep the whole store on one file system.") from error
        raise StoreUnavailableError(f"{cause} Check the store's disk.") from error


@contextmanager
def _open_directory(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@cache
def _load_sync_file_range() -> Callable[[int, int, int, int], int]:
    import ctypes

    function = ctypes.CDLL(None).sync_file_range
    function.argtypes = (ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint)
    return function
