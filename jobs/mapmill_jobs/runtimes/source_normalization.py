"""Normalizes scripts that were saved with CRLF, with a byte order mark, or in UTF-16."""

import codecs
import os
import posixpath
from pathlib import Path

from mapmill_common.commands import get_base_name
from mapmill_common.compression import is_utf16

# A larger script is run as it is, unread.
MAX_SOURCE_BYTES = 4 << 20


def find_shipped_file(files_directory: Path, word: str) -> str | None:
    """Return the shipped file that `word` of a command refers to: by its path, else by its base name."""
    for name in (word, word.replace("\\", "/"), get_base_name(word)):
        name = posixpath.normpath(name)
        # Unlike Path.is_file, this accepts a path of any length.
        if name.split("/")[0] not in ("", "..") and os.path.isfile(files_directory / name):  # noqa: PTH113
            return name
    return None


def normalize_source(files_directory: Path, name: str) -> bytes | None:
    """Rewrite a script with LF line endings and no byte order mark, and return it, or None if it is not text."""
    path = files_directory / name
    if path.stat().st_size > MAX_SOURCE_BYTES:
        return None
    source = original = path.read_bytes()
    if is_utf16(source):
        source = source.decode("utf-16", "replace").encode()
    if b"\0" in source:
        return None
    source = source.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    if source != original:
        replace_script(files_directory, name, source)
    return source


def replace_script(files_directory: Path, name: str, source: bytes) -> None:
    # Create a new file, because the old one may be a link from an archive.
    path = files_directory / name
    path.unlink()
    path.write_bytes(source)
    path.chmod(0o755)


def read_source_line(files_directory: Path, name: str, line_number: int) -> str | None:
    with (files_directory / name).open("rb") as file:
        lines = file.read(MAX_SOURCE_BYTES).split(b"\n")
    return lines[line_number - 1].decode(errors="replace").strip()[:500] if 0 < line_number <= len(lines) else None
