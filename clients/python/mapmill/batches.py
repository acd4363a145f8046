"""Group small files into batches, since the overhead of a request exceeds the time to transfer one."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

MAX_SMALL_FILE_BYTES = 256 << 10
MAX_BATCH_BYTES = 4 << 20
MAX_BATCH_FILES = 200


class _Sized(Protocol):
    @property
    def size(self) -> int: ...


File = TypeVar("File", bound=_Sized)


def split_into_batches(files: Iterable[File]) -> Iterator[list[File]]:
    """Yield batches in order. A file over `MAX_SMALL_FILE_BYTES` gets its own batch."""
    batch: list[File] = []
    batch_bytes = 0
    for file in files:
        weight = file.size if file.size <= MAX_SMALL_FILE_BYTES else MAX_BATCH_BYTES + 1
        if batch and (batch_bytes + weight > MAX_BATCH_BYTES or len(batch) == MAX_BATCH_FILES):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(file)
        batch_bytes += weight
    if batch:
        yield batch
