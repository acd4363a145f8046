"""A worker's local directories. Its lock on them also shows other workers on the machine that it is alive."""

import fcntl
import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

_NO_NEW_PRIVS_FLAG = b"\nNoNewPrivs:\t1"


class ScratchSpace:
    def __init__(self, home: Path, worker_id: str) -> None:
        self._root = home / "scratch"
        self._root.mkdir(mode=0o700, exist_ok=True)
        # It is renamed only once it is locked, or another worker could delete it as a dead worker's.
        hidden_directory = Path(tempfile.mkdtemp(prefix=".", dir=self._root))
        self._lock_fd = os.open(hidden_directory, os.O_RDONLY)
        fcntl.flock(self._lock_fd, fcntl.LOCK_EX)
        self._worker_directory = hidden_directory.rename(self._root / worker_id)

    def create_directory(self) -> AbstractContextManager[Path]:
        return create_temporary_directory(self._worker_directory)

    def list_dead_workers(self) -> list[str]:
        return [path.name for path in self._root.glob("[!.]*") if path != self._worker_directory and _is_unlocked(path)]

    def remove_worker_directory(self, worker_id: str) -> None:
        _kill_orphaned_scripts((self._root / worker_id).resolve())
        with suppress(OSError), self.create_directory() as trash_directory:
            (self._root / worker_id).rename(trash_directory / worker_id)

    def close(self) -> None:
        with suppress(OSError):
            self._worker_directory.rmdir()
        os.close(self._lock_fd)


@contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    # TemporaryDirectory can delete what scripts leave, such as read-only directories.
    directory = tempfile.TemporaryDirectory(prefix="", dir=parent, ignore_cleanup_errors=True)
    try:
        yield Path(directory.name)
    finally:
        with suppress(OSError, RecursionError):
            directory.cleanup()


def _kill_orphaned_scripts(directory: Path) -> None:
    """Kill the scripts in `directory` that survived because their monitor processes were killed too."""
    for proc_directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            # Sandboxed processes have this flag. An administrator's shell in the same directory does not.
            if (proc_directory / "cwd").readlink().is_relative_to(directory) and _NO_NEW_PRIVS_FLAG in (
                proc_directory / "status"
            ).read_bytes():
                os.kill(int(proc_directory.name), signal.SIGKILL)


def _is_unlocked(directory: Path) -> bool:
    try:
        descriptor = os.open(directory, os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return True
