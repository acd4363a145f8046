"""Assigns each key to the same reducer as Hadoop does."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapmill_jobs.streaming.config import ShuffleConfig
from mapmill_jobs.streaming.records.arrays import (
    LF,
    Ints,
    Strings,
    add_affixes,
    as_text,
    get_bytes,
    get_offsets,
    join_elementwise,
    replace_invalid_utf8,
)
from mapmill_jobs.streaming.shuffle.key_fields import KeyFields

Hashes = NDArray[np.uint32]

_HASH_MODULUS = 1 << 32
_INVERSE_OF_31 = pow(31, -1, _HASH_MODULUS)
_CHUNK_BITS = 16
_CHUNK_SIZE = 1 << _CHUNK_BITS


def compute_partitions(fields: KeyFields, config: ShuffleConfig) -> Ints:
    hashes, reducers = _hash_keys(fields, config) & np.uint32(0x7FFFFFFF), np.uint32(config.reducers)
    # NumPy vectorizes integer division, but not the remainder.
    return hashes - hashes // reducers * reducers


def _hash_keys(fields: KeyFields, config: ShuffleConfig) -> Hashes:
    keys = fields.keys
    if config.partitioner == "offset":
        return np.asarray(as_text(keys).cast(pa.int64())).astype(np.uint32)
    if config.partitioner == "hash":
        return _hash_bytes(keys, seed=1)
    keys = replace_invalid_utf8(keys)
    if config.partition_by:
        fields = fields if keys is fields.keys else KeyFields(keys, config.field_separator)
        return _hash_bytes(join_elementwise(*(fields.get_ranges(spec)[0] for spec in config.partition_by)), seed=0)
    units = np.frombuffer(str(get_bytes(add_affixes(keys, suffix=b"\n")), "utf-8").encode("utf-16-le"), "<u2")
    ends = np.flatnonzero(units == LF)
    return _hash_units(units[units != LF], np.append(0, ends - np.arange(len(ends))), seed=0)


def _hash_bytes(keys: Strings, seed: int) -> Hashes:
    # Java's bytes are signed.
    return _hash_units(np.frombuffer(get_bytes(keys), np.int8), get_offsets(keys), seed)


def _hash_units(units: NDArray[Any], offsets: Ints, seed: int) -> Hashes:
    """h = 31·h + unit over each range, in 32 bits.

    31 has an inverse modulo 2³², so one running sum of unit[i]·31⁻ⁱ serves all the ranges.
    """
    sums = np.zeros(len(offsets), np.uint32)
    total = np.uint32(0)
    bounds = np.searchsorted(offsets, np.arange(0, len(units) + _CHUNK_SIZE, _CHUNK_SIZE), side="right")
    for chunk_index, base in enumerate(range(0, len(units), _CHUNK_SIZE)):
        chunk = units[base : base + _CHUNK_SIZE]
        prefix_sums = np.cumsum(
            chunk.astype(np.uint32) * _get_power_table(_INVERSE_OF_31)[: len(chunk)], dtype=np.uint32
        )
        chunk_range = slice(bounds[chunk_index], bounds[chunk_index + 1])
        range_sums = (
            prefix_sums[np.append(offsets[chunk_range] - base - 1, -1)]
            * np.uint32(pow(_INVERSE_OF_31, base, _HASH_MODULUS))
            + total
        )
        sums[chunk_range], total = range_sums[:-1], range_sums[-1]
    hashes: Hashes = np.diff(sums) * np.uint32(_INVERSE_OF_31) * _compute_powers_of_31(offsets[1:])
    return hashes + _compute_powers_of_31(np.diff(offsets)) if seed else hashes


def _compute_powers_of_31(exponents: Ints) -> Hashes:
    high = _get_power_table(pow(31, _CHUNK_SIZE, _HASH_MODULUS))
    powers: Hashes = _get_power_table(31).take(exponents & (_CHUNK_SIZE - 1)) * high.take(exponents >> _CHUNK_BITS)
    return powers


@cache
def _get_power_table(base: int) -> Hashes:
    factors = np.full(_CHUNK_SIZE, base, np.uint32)
    factors[0] = 1
    return np.cumprod(factors, dtype=np.uint32)
