"""Reads the state that a script can leave in a bubblewrap sandbox, through /proc of its init process."""

import os
from collections.abc import Iterator

# The approximate kernel memory used by an empty file in a tmpfs.
INODE_BYTES = 1024


def measure_tmpfs_bytes(init_pid: int, tmpfs: str) -> int:
    try:
        usage = os.statvfs(f"/proc/{init_pid}/root/{tmpfs}")
    except OSError:
        return 0
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize + (usage.f_files - usage.f_ffree) * INODE_BYTES


def iter_residual_state(init_pid: int, has_private_network: bool) -> Iterator[object]:
    """Yield the cheapest values first, so that a comparison stops before it lists a large directory."""
    yield measure_tmpfs_bytes(init_pid, "tmp"), measure_tmpfs_bytes(init_pid, "dev")
    for name in ("tmp", "dev", "dev/shm"):
        directory = f"/proc/{init_pid}/root/{name}"
        yield os.lstat(directory).st_mode, {entry.name: entry.inode() for entry in os.scandir(directory)}
    # A closed connection occupies its port for a minute, so any traffic counts as state.
    if has_private_network:
        with open(f"/proc/{init_pid}/net/dev", "rb", buffering=0) as counters:
            yield counters.read()
