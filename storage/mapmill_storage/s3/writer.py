"""Splits a stream into parts, and uploads them while the producer continues."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from mapmill_storage.errors import StoreError
from mapmill_storage.s3.bucket import Bucket
from mapmill_storage.s3.uploads import MAX_PARTS, MultipartUploads
from mapmill_storage.store import Upload

FIRST_PART_BYTES = 8 << 20
# The stream's length is unknown. Doubling this often fits 8 TiB into 10,000 parts of 4 GiB at most.
PARTS_PER_SIZE = 1000
PARTS_IN_FLIGHT = 3
# Cloudflare R2 requires all parts but the last to have one size.
R2_DOMAIN = ".r2.cloudflarestorage.com"
R2_PART_BYTES = 16 << 20


def compute_part_bytes(part_number: int) -> int:
    return FIRST_PART_BYTES << ((part_number - 1) // PARTS_PER_SIZE)


def get_fixed_part_bytes(bucket: Bucket) -> int | None:
    host = urlsplit(bucket.client.meta.endpoint_url).hostname or ""
    return bucket.part_bytes or (R2_PART_BYTES if host.endswith(R2_DOMAIN) else None)


class PartWriter:
    def __init__(self, uploads: MultipartUploads, upload: Upload, executor: ThreadPoolExecutor) -> None:
        self.upload = upload
        self._uploads = uploads
        self._executor = executor
        self._fixed_part_bytes = get_fixed_part_bytes(uploads.bucket)
        self._part = bytearray()
        self._part_number = 1
        self._size = 0
        self._in_flight: deque[Future[str]] = deque()
        self._etags: list[str] = []

    def write(self, data: bytes | bytearray | memoryview, /) -> int:
        view = memoryview(data)
        remaining = view.cast("B") if view.nbytes else b""
        while remaining:
            free_bytes = (self._fixed_part_bytes or compute_part_bytes(self._part_number)) - len(self._part)
            self._part += remaining[:free_bytes]
            if len(remaining) >= free_bytes:
                self._send_part()
            remaining = remaining[free_bytes:]
        self._size += view.nbytes
        return view.nbytes

    def finish(self) -> None:
        # An upload needs at least one part, and the last may be empty.
        if self._part or self._part_number == 1:
            self._send_part()
        self._wait_until_in_flight(0)
        self.upload = replace(self.upload, size=self._size, parts=tuple(self._etags))

    def _send_part(self) -> None:
        if self._part_number > MAX_PARTS:
            raise StoreError(
                f"{self.upload.key!r} needs more than {MAX_PARTS:,} parts, the limit of a multipart upload. "
                "Set MAPMILL_S3_PART_BYTES to a larger size."
            )
        self._wait_until_in_flight(PARTS_IN_FLIGHT - 1)
        future = self._executor.submit(self._uploads.send_part, self.upload, self._part_number, self._part)
        self._in_flight.append(future)
        self._part = bytearray()
        self._part_number += 1

    def _wait_until_in_flight(self, max_count: int) -> None:
        while len(self._in_flight) > max_count:
            self._etags.append(self._in_flight[0].result())
            self._in_flight.popleft()


@contextmanager
def write_parts(uploads: MultipartUploads, key: str) -> Iterator[PartWriter]:
    upload = uploads.begin(key)
    # The executor shuts down first, because a part that races with the abort may outlive it.
    with uploads.abort_on_error(upload), ThreadPoolExecutor(PARTS_IN_FLIGHT, "s3-write") as executor:
        writer = PartWriter(uploads, upload, executor)
        yield writer
        writer.finish()
