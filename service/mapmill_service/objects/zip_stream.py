"""Stream many files as one zip archive, the format that every version of PowerShell can read."""

import re
from collections.abc import Iterator, Mapping
from typing import IO, cast
from zipfile import ZipFile, ZipInfo

from mapmill_service.limits import CHUNK_BYTES
from mapmill_storage import ObjectInfo, Store

# The range of timestamps that the zip format can represent.
_MIN_TIMESTAMP, _MAX_TIMESTAMP = (1980, 1, 1, 0, 0, 0), (2107, 1, 1, 0, 0, 0)
# Anything that would escape the extraction directory: a root, a drive or `..`, with either slash.
_PATH_TRAVERSAL = re.compile(r"^[/\\]|(?<=^[A-Za-z]):|(?<![^/\\])\s*\.\.\s*(?![^/\\])")


class _Buffer:
    def __init__(self) -> None:
        self.data = bytearray()

    def write(self, data: bytes) -> int:
        self.data += data
        return len(data)

    def flush(self) -> None:
        pass

    def drain_bytes(self) -> bytes:
        content, self.data = bytes(self.data), bytearray()
        return content


def stream_zip(store: Store, entries: Mapping[str, ObjectInfo]) -> Iterator[bytes]:
    """Yield an uncompressed archive. Raises if a file is replaced meanwhile, which aborts the response."""
    buffer = _Buffer()
    with ZipFile(cast(IO[bytes], buffer), "w") as archive:
        for stored_name, entry in entries.items():
            name = _PATH_TRAVERSAL.sub("_", stored_name)
            if len(buffer.data) >= CHUNK_BYTES:
                yield buffer.drain_bytes()
            if entry.is_directory:
                archive.mkdir(name, 0o755)
                continue
            member = ZipInfo(
                name,
                min(max(entry.modified.timetuple()[:6], _MIN_TIMESTAMP), _MAX_TIMESTAMP)
                if entry.modified
                else _MIN_TIMESTAMP,
            )
            member.file_size, member.external_attr = entry.size, 0o100644 << 16
            with (
                store.open(entry.key, end=entry.size, etag=entry.etag) as file,
                archive.open(member, "w") as member_file,
            ):
                while chunk := file.read(CHUNK_BYTES):
                    member_file.write(chunk)
                    if len(buffer.data) >= CHUNK_BYTES:
                        yield buffer.drain_bytes()
    yield buffer.drain_bytes()
