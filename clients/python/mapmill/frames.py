"""Typed columns as a pandas DataFrame."""

from collections.abc import Iterable
from typing import Any

import numpy
import pandas

from mapmill.errors import RecordError
from mapmill.records import Block
from mapmill_common.schemas import Column, Schema

_DTYPES: dict[str, Any] = {"string": "str", "double": "float64", "boolean": "boolean"}


def build_dataframe(blocks: Iterable[Block], schema: Schema) -> pandas.DataFrame:
    # Converted block by block, so that the values are never all Python objects at once.
    chunks = [[_build_series([], column)] for column in schema.columns]
    for block in blocks:
        for column_chunks, values, column in zip(chunks, block, schema.columns, strict=True):
            column_chunks.append(_build_series(values, column))
    columns = map(_concatenate_series, chunks, schema.columns)
    return pandas.DataFrame(dict(enumerate(columns)), copy=False).set_axis(schema.names, axis="columns")


def _concatenate_series(chunks: "list[pandas.Series[Any]]", column: Column) -> "pandas.Series[Any]":
    values = pandas.concat(chunks, ignore_index=True)
    if column.type != "number":
        return values
    # Whether a `number` column holds only integers is known only after the last block.
    is_integer = pandas.api.types.infer_dtype(values, skipna=True) == "integer"
    return _build_series(values.tolist(), column._replace(type="long" if is_integer else "double"))


def _build_series(values: list[Any], column: Column) -> "pandas.Series[Any]":
    # An object array first: pandas would convert integers mixed with nulls to inexact floats.
    objects = numpy.fromiter(values, object, len(values))
    try:
        if column.type != "long":
            return pandas.Series(objects, dtype=_DTYPES.get(column.type, object), copy=False)
        # pandas's own conversion takes three times as long.
        nulls = pandas.isna(objects)
        objects[nulls] = 0
        return pandas.Series(pandas.arrays.IntegerArray(objects.astype("int64"), nulls), copy=False)
    except OverflowError:
        raise RecordError(
            f"{column.name!r} holds a number too large for 64 bits. Read it as a double or a string."
        ) from None
