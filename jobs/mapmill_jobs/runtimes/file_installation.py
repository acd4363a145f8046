"""Installs a job's scripts, side files and archives in its files directory."""

import errno
import hashlib
from pathlib import Path
from typing import BinaryIO

from mapmill_jobs.core.cancellation import CHUNK_BYTES, copy_until_cancelled
from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.runtimes.archives import is_archive, unpack_archive

# Contains the converted and compiled forms of the scripts.
BUILD_DIRECTORY_NAME = ".mapmill"


def install_job_file(files_directory: Path, name: str, source: BinaryIO, *, archive: str | None = None) -> None:
    """Copy `source` to `name` in `files_directory`, or unpack it there if `archive` has an archive suffix."""
    field = "files" if archive is None else "archives"
    segments = name.split("/")
    if "\0" in name or {"", ".", ".."} & set(segments) or segments[0] == BUILD_DIRECTORY_NAME:
        raise InvalidRequestError(
            f"{name!r} cannot name a file in a task's directory. Use a relative name such as lib/words.txt, "
            f"with no '..', and outside {BUILD_DIRECTORY_NAME}.",
            field,
        )
    target = files_directory / name
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if archive is not None and is_archive(archive):
            _unpack_within_quota(files_directory, source, archive, target)
        elif not _has_same_content(target, source):
            with target.open("xb") as file:
                copy_until_cancelled(source, file)
            target.chmod(0o755)
    except (FileExistsError, NotADirectoryError):
        raise InvalidRequestError(
            f"{name!r} conflicts with another file or directory that the job ships. "
            "Give one of them another name, as in path#name.",
            field,
        ) from None
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise InvalidRequestError(f"The name {name[:80]!r}... is too long for a file. Shorten it.", field) from None


def _unpack_within_quota(files_directory: Path, source: BinaryIO, archive: str, target: Path) -> None:
    """Track the job's shared quota, so that many small archives cannot exceed the limit on one."""
    usage_file = files_directory / BUILD_DIRECTORY_NAME / "spare-bytes-used"
    used_bytes = int(usage_file.read_text()) if usage_file.exists() else 0
    if added_bytes := unpack_archive(source, archive, target, used_bytes):
        usage_file.parent.mkdir(exist_ok=True)
        usage_file.write_text(str(used_bytes + added_bytes))


def _has_same_content(target: Path, source: BinaryIO) -> bool:
    """Commands often ship one script twice. `source` is consumed only if `target` exists."""
    if not target.is_file():
        return False
    with target.open("rb") as file:
        return _compute_digest(file) == _compute_digest(source)


def _compute_digest(stream: BinaryIO) -> bytes:
    digest = hashlib.sha256()
    while chunk := stream.read(CHUNK_BYTES):
        digest.update(chunk)
    return digest.digest()
