"""Unpublished uploads of a directory store."""

import os
import re
import secrets
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import FileIO
from pathlib import Path

from mapmill_storage.directory import disk
from mapmill_storage.guards import make_upload_lost_error
from mapmill_storage.store import Upload

WRITE_BACK_BYTES = 4 << 20
_UPLOAD_ID = re.compile(r"[0-9a-f]{32}")


class FileWriter:
    def __init__(self, upload: Upload, file: FileIO) -> None:
        self.upload = upload
        self._file = file
        self._written_bytes = 0
        self._written_back_bytes = 0

    def write(self, data: bytes | bytearray | memoryview, /) -> int:
        view = memoryview(data)
        remaining = view.cast("B") if view.nbytes else b""
        with disk.translate_os_errors("write", self.upload.key):
            while remaining:
                remaining = remaining[self._file.write(remaining) :]
        self._written_bytes += view.nbytes
        if (dirty_bytes := self._written_bytes - self._written_back_bytes) >= WRITE_BACK_BYTES:
            # Whole pages only: the next write would block on a page that is being written back.
            dirty_bytes -= dirty_bytes % WRITE_BACK_BYTES
            disk.start_write_back(self._file.fileno(), self._written_back_bytes, dirty_bytes)
            self._written_back_bytes += dirty_bytes
        return view.nbytes

    def finish(self, sync: bool) -> None:
        descriptor = self._file.fileno()
        with disk.translate_os_errors("write", self.upload.key):
            # Inodes are reused and the kernel's file times are coarse. An exact time keeps ETags distinct.
            now = time.time_ns()
            os.utime(descriptor, ns=(now, now))
            os.fsync(descriptor) if sync else disk.start_write_back(descriptor, 0, 0)
            info = disk.make_object_info(self.upload.key, os.fstat(descriptor))
        self.upload = replace(self.upload, size=info.size, parts=(info.etag,))


@dataclass(frozen=True)
class StagingArea:
    directory: Path

    def get_path(self, upload: Upload) -> Path:
        if not _UPLOAD_ID.fullmatch(upload.id):
            raise make_upload_lost_error(upload.key)
        return self.directory / upload.id

    @contextmanager
    def write(self, key: str, *, sync: bool = True) -> Iterator[FileWriter]:
        """With `sync`, a clean exit syncs the file's content, but not its entry in the staging directory."""
        upload = Upload(key, secrets.token_hex(16))
        with disk.translate_os_errors("write", key):
            disk.sync_directories(*disk.create_directories(self.directory))
            file = FileIO(self.get_path(upload), "x")
        with file, self.discard_on_error(upload):
            writer = FileWriter(upload, file)
            yield writer
            writer.finish(sync)

    def sync(self, upload: Upload) -> None:
        """Sync an upload that was written with `sync=False`."""
        with disk.translate_os_errors("write", upload.key), FileIO(self.get_path(upload)) as file:
            os.fsync(file.fileno())

    @contextmanager
    def discard_on_error(self, upload: Upload) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(OSError):
                self.get_path(upload).unlink()
            raise

    def sweep(self, older_than_seconds: float, keep_ids: Container[str]) -> int:
        cutoff = time.time() - older_than_seconds
        discarded_count = 0
        for path in self.directory.glob("*"):
            with suppress(FileNotFoundError):
                if _UPLOAD_ID.fullmatch(path.name) and path.name not in keep_ids and path.stat().st_mtime <= cutoff:
                    path.unlink()
                    discarded_count += 1
        return discarded_count
