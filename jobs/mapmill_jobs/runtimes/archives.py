"""Unpacks untrusted archives, within limits on size, entry count and depth."""

import bz2
import errno
import gzip
import io
import lzma
import os
import posixpath
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, BinaryIO

from mapmill_common.commands import is_in_system_directory
from mapmill_jobs.core.cancellation import CHUNK_BYTES, copy_until_cancelled
from mapmill_jobs.core.errors import InvalidRequestError, TooLargeError

MAX_ENTRIES = 200_000
MAX_DEPTH = 100
MAX_BYTES = 16 << 30
# An archive may unpack to MAX_COMPRESSION_RATIO times its size. Beyond that, a job's archives share this quota.
MAX_COMPRESSION_RATIO = 100
SHARED_QUOTA_BYTES = 256 << 20
_ENTRY_BYTES = 1024

_INTERPRETER_NAME = re.compile(r"python[\d.]*")
_ZIP_SUFFIXES = (".zip", ".jar")
_TAR_OPENERS: dict[tuple[str, ...], Callable[[Any], Any]] = {
    (".tar",): nullcontext,
    (".tar.gz", ".tgz"): gzip.open,
    (".tar.bz2", ".tbz2", ".tbz"): bz2.open,
    (".tar.xz", ".txz"): lzma.open,
}
_CORRUPTION_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError)


def is_archive(name: str) -> bool:
    return any(name.lower().endswith(suffixes) for suffixes in (_ZIP_SUFFIXES, *_TAR_OPENERS))


def unpack_archive(source: BinaryIO, name: str, directory: Path, used_quota_bytes: int) -> int:
    """Unpack `source` into the new `directory`, atomically. Return how much of SHARED_QUOTA_BYTES it used."""
    directory.mkdir()
    try:
        with tempfile.TemporaryFile(dir=directory.parent) as file:
            copy_until_cancelled(source, file)
            own_quota_bytes = MAX_COMPRESSION_RATIO * file.tell()
            extractor = _Extractor(
                name, directory, max_bytes=min(MAX_BYTES, own_quota_bytes + SHARED_QUOTA_BYTES - used_quota_bytes)
            )
            file.seek(0)
            _extract_members(extractor, file)
    except BaseException:
        shutil.rmtree(directory)
        raise
    return max(0, extractor.unpacked_bytes - own_quota_bytes)


class _Extractor:
    """Writes an archive's members. Symbolic links are created last, so that nothing is written through one."""

    def __init__(self, archive_name: str, root: Path, max_bytes: int) -> None:
        self.archive_name = archive_name
        self.max_bytes = max_bytes
        self._root = root
        self._directories = {root}
        self._links: dict[Path, str] = {}
        self._entry_count = 0
        self.unpacked_bytes = 0

    def make_invalid_error(self, cause: str) -> InvalidRequestError:
        return InvalidRequestError(f"Cannot unpack {self.archive_name}: {cause}. Pack it again.", "archives")

    def make_limit_error(self, limit: str) -> TooLargeError:
        return TooLargeError(
            f"Cannot unpack {self.archive_name}: it exceeds the limit of {limit}. "
            "Ship less, or ship large files by themselves.",
            "archives",
        )

    def reserve_bytes(self, size: int) -> None:
        self.unpacked_bytes += size
        if self.unpacked_bytes > self.max_bytes:
            raise self.make_limit_error(f"{self.max_bytes >> 20:,} MiB unpacked for an archive of its size")

    def add_directory(self, name: str) -> None:
        self._count_entry()
        self._create_directory(self._resolve_member_path(name))

    def add_file(self, name: str, content: IO[bytes]) -> None:
        path = self._prepare_member_path(name)
        with path.open("xb") as file:
            copy_until_cancelled(content, file)
        path.chmod(0o755)

    def add_hard_link(self, name: str, target: str) -> None:
        original = self._resolve_member_path(target)
        if not original.is_file():
            raise self.make_invalid_error(f"{name!r} links to {target!r}, which is not a file in the archive")
        if original != self._resolve_member_path(name):
            self._prepare_member_path(name).hardlink_to(original)

    def add_symbolic_link(self, name: str, target: str) -> None:
        # A normalized target has `..` only at its start, through real directories, so no chain of links escapes.
        self._links[self._prepare_member_path(name)] = posixpath.normpath(target)

    def create_symbolic_links(self) -> None:
        for path, target in self._links.items():
            name = path.relative_to(self._root)
            if target.startswith("/"):
                is_allowed = is_in_system_directory(target) and Path(target).is_file()
            else:
                is_allowed = target.split("/").count("..") < len(name.parts)
            if is_allowed:
                path.symlink_to(target)
            # A virtualenv's link to its interpreter is skipped here, and replaced by `link_virtualenvs`.
            elif not (_INTERPRETER_NAME.fullmatch(path.name) and (path.parents[1] / "pyvenv.cfg").is_file()):
                raise self.make_invalid_error(f"{str(name)!r} links to {target!r}, outside the archive")

    def _resolve_member_path(self, name: str) -> Path:
        segments = name.split("/")
        if name.startswith("/") or ".." in segments:
            raise self.make_invalid_error(f"its member {name!r} has a path outside the archive's directory")
        if len(segments) > MAX_DEPTH:
            raise self.make_limit_error(f"{MAX_DEPTH} levels of directories")
        return self._root / name

    def _prepare_member_path(self, name: str) -> Path:
        self._count_entry()
        path = self._resolve_member_path(name)
        if path in self._directories:
            raise FileExistsError
        self._create_directory(path.parent)
        # A later member replaces an earlier one with the same name.
        self._links.pop(path, None)
        path.unlink(missing_ok=True)
        return path

    def _create_directory(self, path: Path) -> None:
        if path not in self._directories:
            self._create_directory(path.parent)
            self._count_entry()
            path.mkdir(exist_ok=True)
            self._directories.add(path)

    def _count_entry(self) -> None:
        self._entry_count += 1
        self.reserve_bytes(_ENTRY_BYTES)
        if self._entry_count > MAX_ENTRIES:
            raise self.make_limit_error(f"{MAX_ENTRIES:,} files and directories")


class _BoundedReader(io.RawIOBase):
    """Limits each read: zipfile and tarfile read a whole header or member list, whatever size it declares."""

    def __init__(self, stream: IO[bytes], extractor: _Extractor, max_read_bytes: int) -> None:
        self._stream = stream
        self._extractor = extractor
        self._max_read_bytes = max_read_bytes

    def read(self, size: int = -1) -> bytes:
        if size > self._max_read_bytes:
            raise self._extractor.make_limit_error(f"{self._max_read_bytes >> 20} MiB for a header")
        # Headers count toward the limit too, or a few compressed bytes could take hours to read.
        if self.tell() > 2 * self._extractor.max_bytes:
            self._extractor.reserve_bytes(self.tell())
        return self._stream.read(self._max_read_bytes if size < 0 else size)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()


def _extract_members(extractor: _Extractor, file: IO[bytes]) -> None:
    try:
        if extractor.archive_name.lower().endswith(_ZIP_SUFFIXES):
            _extract_zip(extractor, file)
        else:
            _extract_tar(extractor, file)
        extractor.create_symbolic_links()
    except (FileExistsError, NotADirectoryError):
        raise extractor.make_invalid_error("it uses one name for both a directory and a file or link") from None
    except (*_CORRUPTION_ERRORS, RuntimeError, OSError) as error:
        # Decompressors raise OSError with no errno.
        if isinstance(error, OSError) and error.errno not in (None, errno.ENAMETOOLONG, errno.EINVAL):
            raise
        detail = error.strerror if isinstance(error, OSError) and error.errno else error
        raise extractor.make_invalid_error(f"it is damaged, or not what its name says ({detail})") from None


def _extract_zip(extractor: _Extractor, file: IO[bytes]) -> None:
    with zipfile.ZipFile(_BoundedReader(file, extractor, 64 << 20)) as archive:
        members = archive.infolist()
        if len(members) > MAX_ENTRIES:
            raise extractor.make_limit_error(f"{MAX_ENTRIES:,} files and directories")
        # zipfile never yields more than a member declares.
        extractor.reserve_bytes(sum(member.file_size for member in members))
        for member in members:
            # Windows PowerShell's Compress-Archive writes backslashes.
            name = member.filename.replace("\\", "/")
            if name.endswith("/"):
                extractor.add_directory(name)
                continue
            if member.flag_bits & 1:
                raise extractor.make_invalid_error("it needs a password")
            # For other methods, zipfile does not bound a block's decompressed size. Hadoop rejects them too.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise extractor.make_invalid_error("it is compressed by a method other than deflate")
            with archive.open(member) as content:
                if stat.S_ISLNK(member.external_attr >> 16):
                    extractor.add_symbolic_link(name, os.fsdecode(content.read(4096)))
                else:
                    extractor.add_file(name, content)


def _extract_tar(extractor: _Extractor, file: IO[bytes]) -> None:
    opener = next(
        candidate for suffixes, candidate in _TAR_OPENERS.items() if extractor.archive_name.lower().endswith(suffixes)
    )
    with opener(file) as stream, tarfile.open(fileobj=_BoundedReader(stream, extractor, 2 << 20), mode="r:") as archive:
        while member := archive.next():
            # tarfile would keep every header.
            vars(archive)["members"].clear()
            if member.isdir():
                extractor.add_directory(member.name)
            elif member.issym():
                extractor.add_symbolic_link(member.name, member.linkname)
            elif member.islnk():
                extractor.add_hard_link(member.name, member.linkname)
            elif member.isfile() and member.size >= 0 and (content := archive.extractfile(member)):
                extractor.reserve_bytes(member.size)
                extractor.add_file(member.name, content)
            else:
                raise extractor.make_invalid_error(f"its member {member.name!r} is not a file, a directory or a link")
        # A checksum of the compressed stream is verified only at its end.
        stream.read(CHUNK_BYTES)
