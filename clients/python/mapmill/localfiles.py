"""Local file I/O for transfers."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mapmill.errors import LocalError

CHUNK_BYTES = 1 << 20
OVERWRITE_HINT = "replace it with -f (in Python, overwrite=True)"


class LocalFile(NamedTuple):
    path: Path
    # Relative to the walked directory, with forward slashes. An empty directory's name ends in a slash.
    name: str
    size: int

    def read_chunks(self) -> Iterator[bytes]:
        """Yield exactly `size` bytes, to match the Content-Length, even if the file has grown."""
        remaining_bytes = self.size
        with self.path.open("rb", buffering=0) as file:
            while remaining_bytes:
                if not (chunk := file.read(min(remaining_bytes, CHUNK_BYTES))):
                    raise LocalError(f"{self.path} shrank while it was being sent. Try again when it is complete.")
                remaining_bytes -= len(chunk)
                yield chunk


def walk_files(
    path: Path, name: str, should_skip: Callable[[str], bool] = lambda name: False, ancestors: tuple[Path, ...] = ()
) -> Iterator[LocalFile]:
    """Yield the file, or the files and empty directories under `path`, as `name/...`. Follows symlinks."""
    try:
        status = path.stat()
        name.encode()
    except FileNotFoundError:
        raise LocalError(f"{path} is {'a broken link' if path.is_symlink() else 'missing'}.") from None
    except UnicodeEncodeError:
        raise LocalError(f"The name of {str(path)!r} is not UTF-8. Rename it.") from None
    if stat.S_ISREG(status.st_mode):
        yield LocalFile(path, name, status.st_size)
        return
    if not stat.S_ISDIR(status.st_mode):
        raise LocalError(f"{path} is neither a file nor a directory. Save its content in a file.")
    if (resolved_path := path.resolve()) in ancestors:
        raise LocalError(f"{path} links to one of its own parent directories. Remove the link.")
    prefix = f"{name}/" if name else ""
    children = sorted(child for child in os.listdir(path) if not should_skip(child))  # noqa: PTH208
    if not children:
        yield LocalFile(path, prefix, 0)
    for child in children:
        yield from walk_files(path / child, prefix + child, should_skip, (*ancestors, resolved_path))


@contextmanager
def write_atomically(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` on success, with the same permissions."""
    if path.exists() and not path.is_file():
        # A device or a pipe, such as /dev/null, must not be replaced.
        with path.open("wb") as device:
            yield device
        return
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    if not path.parent.is_dir():
        raise LocalError(f"There is no local directory {str(path.parent)!r} for {path.name!r}. Create it first.")
    temporary_path = path.with_name(f".mapmill-{os.urandom(6).hex()}.partial")

    def open_with_mode(name: str, flags: int) -> int:
        return os.open(name, flags, 0o666 if mode is None else mode)

    try:
        with open(temporary_path, "xb", opener=open_with_mode) as file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def resolve_within(directory: Path, name: str) -> Path:
    """Join a `name` from the service to the resolved `directory`. Raise LocalError on path traversal."""
    segments = name.removesuffix("/").split("/")
    path = directory.joinpath(*segments)
    # On Windows, a backslash or a colon denotes a separator, a drive or an alternate data stream.
    has_unsafe_segment = any(
        s in ("", ".", "..") or "\0" in s or (os.name == "nt" and set(s) & set("\\:")) for s in segments
    )
    if has_unsafe_segment or not path.resolve().is_relative_to(directory):
        raise LocalError(f"{name!r} would not be saved inside {directory}. Rename it, or remove the link there.")
    return path


def resolve_link_target(path: Path) -> Path:
    """Resolve a symlink to a file, so that a write changes its target, as `cp` does."""
    return path.resolve() if path.is_symlink() and path.is_file() else path


def check_target(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise LocalError(f"{path} is a directory, where a file would go. Move it away.")
    if path.is_file() and not overwrite:
        raise LocalError(f"The local file {path} exists. Delete it, or {OVERWRITE_HINT}.")
