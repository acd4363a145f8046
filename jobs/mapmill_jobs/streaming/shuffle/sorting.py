"""Sorts byte strings: NumPy sorts their leading bits as integers, and Arrow breaks the ties."""

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from mapmill_jobs.streaming.records.arrays import (
    Ints,
    Strings,
    as_uint8,
    get_bytes,
    get_offsets,
    mark_changes,
    take,
    take_prefetched,
)

_MAX_PREFIX_BYTES = 32
_PREFIX_MASKS = np.array([(1 << 64) - (1 << (64 - 8 * count)) for count in range(9)], np.uint64)


def search_sorted(sorted_keys: Strings, targets: Strings, side: str = "left") -> Ints:
    return np.asarray(pc.search_sorted(sorted_keys, targets, side=side)).astype(np.int64)


def argsort(keys: Strings) -> tuple[Ints, Ints]:
    """Return the stable order by unsigned bytes, and where in that order each distinct key starts."""
    position_bits = len(keys).bit_length()
    prefixes, is_complete = _pack_varying_bits(keys, 64 - position_bits)
    # Each key's index is stored in the low bits, so that it moves with the key.
    prefixes <<= position_bits
    prefixes |= np.arange(len(keys), dtype=np.uint64)
    prefixes.sort()
    order = (prefixes & ((1 << position_bits) - 1)).view(np.int64)
    prefixes >>= position_bits

    is_first = np.ones(len(keys) + 1, np.bool_)
    is_first[1:-1] = prefixes[1:] != prefixes[:-1]
    if not is_complete:
        _break_ties(keys, order, is_first)
    return order, np.flatnonzero(is_first[:-1])


def _break_ties(keys: Strings, order: Ints, is_first: NDArray[np.bool_]) -> None:
    tied = np.flatnonzero(~(is_first[:-1] & is_first[1:]))
    tied_keys, is_tie_start = take_prefetched(keys, order[tied]), is_first[tied]
    # Most ties are between equal keys, which are in order already.
    if (differs := mark_changes(tied_keys) & ~is_tie_start).any():
        ties = np.cumsum(is_tie_start)
        mixed = np.flatnonzero(np.isin(ties, ties[differs], kind="table"))
        indexes, mixed_keys = tied[mixed], take(tied_keys, mixed)
        tie_order = np.asarray(pc.array_sort_indices(mixed_keys))
        order[indexes], is_first[indexes] = (order[indexes][tie_order], mark_changes(take(mixed_keys, tie_order)))


def _pack_varying_bits(keys: Strings, free_bits: int) -> tuple[NDArray[np.uint64], bool]:
    """Pack each key's leading bits, omitting those that all keys share, such as a digit's high nibble.

    Also return whether every key fit in `free_bits`, so that equal bits imply equal keys.
    """
    offsets = get_offsets(keys)
    padded = np.append(as_uint8(get_bytes(keys)), np.zeros(_MAX_PREFIX_BYTES, np.uint8))
    starts, lengths = offsets[:-1].astype(np.intp), np.diff(offsets)
    max_length = int(lengths.max(initial=0))
    packed, buffer = np.zeros(len(keys), np.uint64), np.empty(len(keys), np.uint64)
    for offset in range(0, min(_MAX_PREFIX_BYTES, max_length), 8):
        words = np.ndarray(len(padded) - 7 - offset, ">u8", padded, offset, strides=1)[starts].astype(np.uint64)
        # Past its end, a key is zero-padded, and does not affect which bits vary.
        mask = _PREFIX_MASKS.take(lengths - offset, mode="clip")
        words &= mask
        mask ^= words
        varying = int(np.bitwise_or.reduce(words) & np.bitwise_or.reduce(mask))
        for shift in range(56, -1, -8):
            width = (varying >> shift & 255).bit_length()
            if kept_bits := min(width, free_bits):
                np.right_shift(words, shift + width - kept_bits, out=buffer)
                buffer &= (1 << kept_bits) - 1
                packed <<= kept_bits
                packed |= buffer
                free_bits -= kept_bits
            if not free_bits:
                return packed, False
    if max_length > _MAX_PREFIX_BYTES or max_length.bit_length() > free_bits:
        return packed, False
    packed <<= max_length.bit_length()
    packed |= lengths.astype(np.uint64)
    return packed, True
