"""Find record boundaries in a CSV file, whose quoted cells may contain newlines."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.streaming.records.framing import CsvFraming, RecordTooLongError, read_blocks

LOOKBACK_BYTES = 1 << 20
MAX_SCANNED_BYTES = 256 << 20
# A longer record is treated as an unterminated quote.
MAX_RECORD_BYTES = 4 << 20

# Opens the text as a binary file, given the offset at which to start and the number of bytes needed.
OpenRange = Callable[[int, int], AbstractContextManager[Any]]

_FRAMING = CsvFraming()


def trim_to_records(open_range: OpenRange, start: int, page: bytes) -> bytes | None:
    """Return the complete records of `page`, which begins at the boundary `start`, or else its first record.

    Return None if that record has no end within MAX_RECORD_BYTES.
    """
    if complete_length := _FRAMING.get_complete_length(page):
        return page[:complete_length]
    with open_range(start, MAX_RECORD_BYTES) as reader:
        data: bytes = reader.read(MAX_RECORD_BYTES)
    if _FRAMING.get_complete_length(data):
        return data[: _FRAMING.find_record_ends(data)[0]]
    return data if len(data) < MAX_RECORD_BYTES else None


def find_record_start(open_range: OpenRange, offset: int) -> int | None:
    """Return the last record boundary up to `offset`, or None if there is none within MAX_RECORD_BYTES."""
    if offset > LOOKBACK_BYTES:
        with open_range(offset - LOOKBACK_BYTES, LOOKBACK_BYTES) as reader:
            window = reader.read(LOOKBACK_BYTES)
        # Parse the window as if it began outside a quoted cell, and as if inside one. A closing quote usually
        # makes both agree, and then the bytes before the window do not matter.
        window = window.lstrip(b'"')
        if_outside, if_inside = (_FRAMING.get_complete_length(prefix + window) for prefix in (b"a", b'"'))
        is_unquoted = offset > MAX_SCANNED_BYTES and b'"' not in window
        if if_outside and (if_outside == if_inside or is_unquoted):
            return offset - len(window) + if_outside - 1
    if offset > MAX_SCANNED_BYTES:
        raise InvalidRequestError(
            f"No CSV record boundary can be found in the {LOOKBACK_BYTES >> 20} MiB before byte {offset:,}. "
            "Page forward, or download the file.",
            "end",
        )
    with suppress(RecordTooLongError):
        return _scan_records(open_range, offset)
    return None


def _scan_records(open_range: OpenRange, offset: int) -> int:
    """Like `find_record_start`, by parsing from the start of the file."""
    with open_range(0, offset) as reader:
        position = 0

        def read_into_buffer(view: memoryview) -> int:
            nonlocal position
            count: int = reader.readinto(view[: offset - position])
            position += count
            return count

        block_start, last_block = 0, bytearray()
        for block in read_blocks(read_into_buffer, _FRAMING, MAX_RECORD_BYTES):
            block_start, last_block = block_start + len(last_block), block
    return block_start + _FRAMING.get_complete_length(last_block)
