"""Vectorized operations on byte strings. Arrow stores them, and NumPy computes their offsets."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# A pyarrow.BinaryArray without nulls.
Strings: TypeAlias = Any
Ints: TypeAlias = NDArray[np.integer[Any]]
Block: TypeAlias = bytes | bytearray | memoryview

LF, CR = 10, 13
_SAMPLE_SIZE = 4096
_CACHE_BYTES = 16 << 20


def as_uint8(data: Block) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)


def view_strings(data: Any, offsets: Ints) -> Strings:
    """Return a view of `data`, divided at `offsets`."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def get_offsets(array: Strings) -> Ints:
    """Return where each string starts in `get_bytes(array)`, followed by where the last one ends."""
    offsets = _get_raw_offsets(array)
    return offsets - offsets[0] if offsets[0] else offsets


def get_bytes(array: Strings) -> memoryview:
    offsets = _get_raw_offsets(array)
    return memoryview(array.buffers()[2] or b"").cast("B")[offsets[0] : offsets[-1]]


def get_lengths(array: Strings) -> Ints:
    return np.diff(_get_raw_offsets(array))


def _get_raw_offsets(array: Strings) -> Ints:
    if not len(array):
        return np.zeros(1, np.int32)
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


def copy_ranges(data: Block, starts: Ints, ends: Ints) -> Strings:
    """Copy the ranges from `starts` to `ends`, which must be ascending and must not overlap."""
    edges = np.empty(2 * len(starts) + 1, np.int32)
    edges[:-1:2], edges[1::2], edges[-1] = starts, ends, len(data)
    return take(view_strings(data, edges), np.arange(0, 2 * len(starts), 2, dtype=np.int32))


def copy_substrings(array: Strings, starts: Ints | int, ends: Ints) -> Strings:
    """Return the bytes from `starts` to `ends` of each string, clipped to its length."""
    offsets = get_offsets(array)
    first = np.minimum(offsets[:-1] + starts, offsets[1:])
    return copy_ranges(get_bytes(array), first, np.clip(offsets[:-1] + ends, first, offsets[1:]))


def take(array: Strings, indexes: Ints) -> Strings:
    return pc.take(array, indexes, boundscheck=False)


def take_prefetched(array: Strings, indexes: Ints) -> Strings:
    """`take` for a permutation of most of `array`. A sequential read first loads it into the CPU cache."""
    if len(data := as_uint8(get_bytes(array))) < _CACHE_BYTES:
        data.max(initial=0), _get_raw_offsets(array).max()
    return take(array, indexes)


def join_elementwise(*parts: Strings | bytes, separator: bytes = b"") -> Strings:
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, separator)


def add_affixes(array: Strings, prefix: bytes = b"", suffix: bytes = b"") -> Strings:
    """Several times as fast as `join_elementwise`."""
    for position, text in ((0, prefix), (np.iinfo(np.int32).max, suffix)):
        array = pc.binary_replace_slice(array, position, position, text) if text else array
    return array


def mark_changes(array: Strings) -> NDArray[np.bool_]:
    """Return whether each string differs from the previous one."""
    return np.append(True, to_bool_array(pc.not_equal(array[1:], array[:-1])))[: len(array)]


def concatenate_strings(arrays: Sequence[Strings]) -> Strings:
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


def has_many_duplicates(array: Strings) -> bool:
    """Estimate from the collisions in a sample whether a string occurs about five times or more."""
    if len(array) < _SAMPLE_SIZE:
        return False  # Sorting so few strings is faster than sampling them.
    indexes = np.unique(np.random.default_rng(0).integers(len(array), size=_SAMPLE_SIZE))
    duplicate_count = len(indexes) - len(take(array, indexes).unique())
    return duplicate_count > 2 * len(indexes) ** 2 // len(array) or duplicate_count > len(indexes) // 8


def encode_big_endian(numbers: Ints, width: int) -> Strings:
    """Encode unsigned `numbers` as strings of `width` bytes that sort in numeric order."""
    offsets = np.arange(0, (len(numbers) + 1) * width, width, dtype=np.int32)
    return view_strings(numbers.astype(f">u{width}").view(np.uint8), offsets)


def as_text(array: Strings) -> Any:
    """For Arrow's ASCII functions, which accept only text but leave non-ASCII bytes unchanged."""
    return array.view(pa.string())


def to_bool_array(array: Any) -> NDArray[np.bool_]:
    return np.asarray(array.to_numpy(zero_copy_only=False))


def find_true_indexes(mask: NDArray[np.bool_]) -> Ints:
    """Pad `mask` to avoid NumPy's sparse algorithm (density up to 1/10), which is slower above about 1/16."""
    count = np.count_nonzero(mask)
    if len(mask) // 16 < count <= len(mask) // 10:
        mask = np.append(mask, np.ones(len(mask) // 20, np.bool_))
    return np.flatnonzero(mask)[:count]


def count_lines(data: Block) -> int:
    return int(np.count_nonzero(as_uint8(data) == LF))


def is_utf8(array: Strings) -> bool:
    try:
        array.cast(pa.string())
    except pa.ArrowInvalid:
        return False
    return True


def replace_invalid_utf8(array: Strings) -> Strings:
    """Replace invalid UTF-8 with U+FFFD, as Java's decoder does."""
    if not is_utf8(array):
        # Java treats an encoded surrogate as one invalid character, and Python as three.
        without_surrogates = pc.replace_substring_regex(array, r"\xed[\xa0-\xbf][\x80-\xbf]?", b"\xff")
        text = bytes(get_bytes(add_affixes(without_surrogates, suffix=b"\n"))).decode(errors="replace").encode()
        ends = np.flatnonzero(as_uint8(text) == LF)
        return copy_ranges(text, np.append(0, ends[:-1] + 1), ends)
    return array


class FieldIndex:
    """The offsets of the fields in each string. Field indexes start at 0."""

    def __init__(self, array: Strings, separator: bytes) -> None:
        split = pc.split_pattern(array, separator)
        list_offsets = split.offsets.to_numpy()
        self._first_field_indexes, self._get_raw_offsets, self._separator_length = (
            list_offsets[:-1],
            get_offsets(split.values),
            len(separator),
        )
        self.counts: Ints = np.diff(list_offsets)

    def get_starts(self, field_index: int) -> Ints:
        """The offset is past the end of a string that has no such field."""
        if not field_index:
            return np.zeros_like(self.counts)
        present = np.minimum(field_index, self.counts)
        starts: Ints = (
            self._get_raw_offsets.take(self._first_field_indexes + present)
            - self._get_raw_offsets.take(self._first_field_indexes)
            + present * self._separator_length
        )
        return starts

    def get_ends(self, field_index: int) -> Ints:
        """The offset is the end of a string that has no such field."""
        return self.get_starts(field_index + 1) - self._separator_length
