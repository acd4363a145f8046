"""The `aggregate` reducer: each key `Function:name` says what to compute over its values."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_jobs.core.errors import Diagnosis, JobError
from mapmill_jobs.streaming.config import KeyValueJoin
from mapmill_jobs.streaming.records.arrays import (
    Ints,
    Strings,
    add_affixes,
    as_text,
    as_uint8,
    concatenate_strings,
    copy_substrings,
    get_bytes,
    get_lengths,
    get_offsets,
    join_elementwise,
    mark_changes,
    replace_invalid_utf8,
    take,
    to_bool_array,
    view_strings,
)
from mapmill_jobs.streaming.records.pairs import Pairs

# Takes each value's key index and the values, and returns the aggregated key indexes and values.
AggregationStep = Callable[[Ints, Strings], tuple[Ints, Strings]]

_COMPACT_BYTES = 8 << 20


def combine_pairs(blocks: list[Pairs], join: KeyValueJoin) -> Pairs:
    """Return fewer pairs with the same final result. `blocks` need not be sorted."""
    encoded = pa.chunked_array([pairs.extract_keys() for pairs in blocks]).dictionary_encode().combine_chunks()
    key_indexes = encoded.indices.to_numpy().astype(np.intp)
    return Pairs.from_arrays(*_apply_functions(encoded.dictionary, key_indexes, blocks, final=False), join)


def reduce_pairs(blocks: Iterable[Pairs], join: KeyValueJoin) -> Iterator[Pairs]:
    """Yield the results for sorted `blocks`. One key may span several consecutive blocks."""
    buffered: list[Pairs] = []
    buffered_bytes, limit_bytes = 0, _COMPACT_BYTES
    for pairs in blocks:
        if buffered_bytes > limit_bytes:
            if _get_key(buffered[-1], -1) == _get_key(pairs, 0):
                buffered = [combine_pairs(buffered, pairs.join)]
                buffered_bytes = len(buffered[0].data)
                limit_bytes = _COMPACT_BYTES + 2 * buffered_bytes
            else:
                yield _finalize_blocks(buffered, join)
                buffered, buffered_bytes, limit_bytes = [], 0, _COMPACT_BYTES
        buffered.append(pairs)
        buffered_bytes += len(pairs.data)
    if buffered:
        yield _finalize_blocks(buffered, join)


def _get_key(pairs: Pairs, index: int) -> bytes:
    return bytes(pairs.lines[index].as_py()[: pairs.key_lengths[index]])


def _finalize_blocks(blocks: list[Pairs], join: KeyValueJoin) -> Pairs:
    keys = concatenate_strings([pairs.extract_keys() for pairs in blocks])
    is_first = mark_changes(keys)
    return Pairs.from_arrays(
        *_apply_functions(keys.filter(is_first), np.cumsum(is_first) - 1, blocks, final=True), join
    )


def _apply_functions(keys: Strings, key_indexes: Ints, blocks: list[Pairs], *, final: bool) -> tuple[Strings, Strings]:
    """`key_indexes` maps each pair to one of `keys`. If `final`, the keys' function prefixes are removed."""
    values = concatenate_strings([pairs.extract_values() for pairs in blocks])

    results, prefix_lengths = [], np.zeros(len(keys), np.int32)
    while not prefix_lengths.all():
        prefix, function = _parse_function(keys[int(prefix_lengths.argmin())].as_py())
        has_prefix = to_bool_array(pc.starts_with(keys, prefix))
        prefix_lengths[has_prefix] = len(prefix)
        step = function.finish if final else function.combine
        if has_prefix.all():
            results.append(step(key_indexes, values))
        else:
            rows = np.flatnonzero(has_prefix[key_indexes])
            results.append(step(key_indexes[rows], take(values, rows)))
    if final:
        keys = copy_substrings(keys, prefix_lengths, get_lengths(keys))
    key_indexes = np.concatenate([numbers for numbers, _ in results])
    values = concatenate_strings([values for _, values in results])
    if np.array_equal(key_indexes, np.arange(len(keys))):
        return keys, values
    order = np.argsort(key_indexes, kind="stable")
    return take(keys, key_indexes[order]), take(values, order)


def _parse_function(key: bytes) -> tuple[bytes, "_Function"]:
    name, colon, _ = key.partition(b":")
    if not colon or name.lower() not in _FUNCTION_BY_LOWERCASE_NAME:
        raise _create_error(
            f"the key {_format_excerpt(key)} does not start with a function",
            f"Start each key with one of {_FUNCTION_NAMES}, and a colon.",
        )
    return name + colon, _FUNCTION_BY_LOWERCASE_NAME[name.lower()]


def _group_by(columns: dict[str, Any], by: list[str], function: str | None) -> list[Any]:
    """Return the `by` columns, followed by `function` applied to the column `value`."""
    table = pa.table(columns).group_by(by, use_threads=False).aggregate([("value", function)] if function else [])
    return [table[name].combine_chunks() for name in [*by, *([f"value_{function}"] if function else [])]]


def _format_numbers(numbers: Any) -> Strings:
    return pa.array(numbers).cast(pa.string()).view(pa.binary())


def _aggregate_longs(function: np.ufunc, initial: int, key_indexes: Ints, values: Strings) -> tuple[Ints, Strings]:
    keys = np.flatnonzero(np.bincount(key_indexes))
    results = np.full(keys[-1] + 1, initial, np.int64)
    function.at(results, key_indexes, _parse_longs(values).to_numpy())
    return keys, _format_numbers(results[keys])


def _sum_doubles(key_indexes: Ints, values: Strings, *, final: bool) -> tuple[Ints, Strings]:
    keys = np.flatnonzero(np.bincount(key_indexes))
    sums = np.bincount(key_indexes, _parse_doubles(values).to_numpy())[keys]
    return keys, _format_java_doubles(sums) if final or not np.isfinite(sums).all() else _format_numbers(sums)


def _aggregate_strings(function: str, key_indexes: Ints, values: Strings) -> tuple[Ints, Strings]:
    keys, results = _group_by(
        {"key": key_indexes, "value": _swap_utf16_order(replace_invalid_utf8(values))}, ["key"], function
    )
    return keys.to_numpy(), _swap_utf16_order(results)


def _swap_utf16_order(texts: Strings) -> Strings:
    """UTF-16 sorts U+E000 to U+FFFF last. Swapping their lead bytes with unused ones does so in UTF-8."""
    swapped = bytes(get_bytes(texts)).translate(bytes.maketrans(b"\xee\xef\xfe\xff", b"\xfe\xff\xee\xef"))
    return view_strings(as_uint8(swapped), get_offsets(texts))


def _count_unique(key_indexes: Ints, values: Strings, *, final: bool) -> tuple[Ints, Strings]:
    keys, items = _group_by({"key": key_indexes, "item": values}, ["key", "item"], None)
    if not final:
        return keys.to_numpy(), items
    distinct, counts = np.unique(keys.to_numpy(), return_counts=True)
    return distinct, _format_numbers(counts)


def _compute_histogram(key_indexes: Ints, values: Strings, *, final: bool) -> tuple[Ints, Strings]:
    weighted = pc.if_else(pc.match_substring(values, b"\t"), values, add_affixes(values, suffix=b"\t1"))
    split = pc.split_pattern(weighted, b"\t", max_splits=1, reverse=True)
    columns = {"key": key_indexes, "item": pc.list_element(split, 0), "value": _parse_longs(pc.list_element(split, 1))}
    keys, items, weights = _group_by(columns, ["key", "item"], "sum")
    if not final:
        return keys.to_numpy(), join_elementwise(items, _format_numbers(weights), separator=b"\t")

    order = np.lexsort((weights.to_numpy(), keys.to_numpy()))
    counts = weights.to_numpy()[order]
    distinct, first_indexes, groups, sizes = np.unique(keys.to_numpy()[order], True, True, True)
    means = np.add.reduceat(counts, first_indexes) / sizes
    deviations = np.sqrt(np.bincount(groups, (counts - means[groups]) ** 2) / sizes)
    integer_statistics = (
        sizes,
        counts[first_indexes],
        counts[first_indexes + sizes // 2],
        counts[first_indexes + sizes - 1],
    )
    return distinct, join_elementwise(
        *map(_format_numbers, integer_statistics),
        _format_java_doubles(means),
        _format_java_doubles(deviations),
        separator=b"\t",
    )


def _parse_longs(values: Strings) -> Any:
    texts = as_text(values)
    if pc.all(pc.ascii_is_decimal(texts)).as_py():
        return _cast_values(texts, pa.int64(), "a 64-bit integer")
    _check_pattern(values, r"^[+-]?[0-9]+$", "an integer")
    return _cast_values(pc.ascii_ltrim(texts, "+"), pa.int64(), "a 64-bit integer")


def _parse_doubles(values: Strings) -> Any:
    """Parse as Java does: `1.5f` and `Infinity` are numbers, and `inf` and `nan` are not."""
    texts = pc.ascii_trim_whitespace(as_text(values))
    if as_uint8(get_bytes(texts)).max(initial=0) > ord("9"):
        _check_pattern(texts.view(pa.binary()), r"^[+-]?(NaN|Infinity|[0-9.]+([eE][+-]?[0-9]+)?[dDfF]?)$", "a number")
        texts = pc.ascii_rtrim(texts, "dDfF")
    return _cast_values(texts, pa.float64(), "a number")


def _check_pattern(values: Strings, pattern: str, expected: str) -> None:
    is_valid = to_bool_array(pc.match_substring_regex(values, pattern))
    if not is_valid.all():
        raise _create_value_error(values[int(np.argmin(is_valid))].as_py(), expected)


def _cast_values(texts: Any, arrow_type: Any, expected: str) -> Any:
    try:
        return texts.cast(arrow_type)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        if len(texts) == 1:
            raise _create_value_error(texts.view(pa.binary())[0].as_py(), expected) from None
    # Bisect: one of the halves raises an error that names the invalid value.
    return [_cast_values(half, arrow_type, expected) for half in (texts[: len(texts) // 2], texts[len(texts) // 2 :])]


def _format_java_doubles(numbers: Any) -> Strings:
    distinct, positions = np.unique(numbers, return_inverse=True)
    return take(pa.array(map(_format_java_double, distinct.tolist()), pa.string()).view(pa.binary()), positions)


def _format_java_double(number: float) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else str(number).replace("inf", "Infinity")
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    mantissa, exponent = f"{Decimal(repr(number)).normalize():E}".split("E")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}E{int(exponent)}"


def _format_excerpt(data: bytes) -> str:
    return repr(data[:200].decode(errors="replace"))


def _create_value_error(value: bytes, expected: str) -> JobError:
    return _create_error(
        f"the value {_format_excerpt(value)} is not {expected}",
        "Have the mapper write the bare number, without spaces.",
    )


def _create_error(cause: str, fix: str) -> JobError:
    return JobError(Diagnosis(message=f"The aggregate reducer failed: {cause}.", fix=fix))


@dataclass(frozen=True)
class _Function:
    combine: AggregationStep
    finish: AggregationStep


def _create_single_step_function(step: AggregationStep) -> _Function:
    return _Function(step, step)


def _create_two_step_function(step: Callable[..., tuple[Ints, Strings]]) -> _Function:
    return _Function(partial(step, final=False), partial(step, final=True))


_FUNCTION_BY_NAME = {
    "LongValueSum": _create_single_step_function(partial(_aggregate_longs, np.add, 0)),
    "LongValueMax": _create_single_step_function(partial(_aggregate_longs, np.maximum, -(1 << 63))),
    "LongValueMin": _create_single_step_function(partial(_aggregate_longs, np.minimum, (1 << 63) - 1)),
    "StringValueMax": _create_single_step_function(partial(_aggregate_strings, "max")),
    "StringValueMin": _create_single_step_function(partial(_aggregate_strings, "min")),
    "DoubleValueSum": _create_two_step_function(_sum_doubles),
    "UniqValueCount": _create_two_step_function(_count_unique),
    "ValueHistogram": _create_two_step_function(_compute_histogram),
}
_FUNCTION_BY_LOWERCASE_NAME = {name.lower().encode(): function for name, function in _FUNCTION_BY_NAME.items()}
_FUNCTION_NAMES = ", ".join(_FUNCTION_BY_NAME)
