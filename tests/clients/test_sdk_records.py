"""Lines of output as records, and as a DataFrame."""

import io
import math

import pandas
import pytest

from mapmill import RecordError
from mapmill.frames import build_dataframe
from mapmill.records import read_blocks
from mapmill_common.schemas import Column, Schema


def split_blocks(text, schema, separator="\t"):
    return read_blocks(io.BytesIO(text.encode()), schema, separator, "utf-8", "it")


def parse_records(text, schema, separator="\t"):
    for block in split_blocks(text, Schema.parse(schema), separator):
        yield from zip(*block, strict=True)


@pytest.mark.parametrize(
    ("schema", "text", "separator", "expected"),
    [
        ("line", "no tab\t\n\t\n\n", "\t", [("no tab",), ("",), ("",)]),
        ("key, value", "no tab\t", "\t", [("no tab", "")]),
        ("(a: chararray, n: INT)", " a \t  -7", "\t", [(" a ", -7)]),
        ("a, n:long, x:double", "a,\\N,.5\t\nNULL,NULL,inf\t\n", ",", [("a", None, 0.5), ("NULL", None, math.inf)]),
        ("a, b, n:long", "\t\t", "\t", [("", "", None)]),
        ("a, ok:boolean", "a\tTRUE\t\nb\t0\nc\t\t\n", "\t", [("a", True), ("b", False), ("c", None)]),
        ("a, b", "a:::b:\nc::d::\n", "::", [("a", ":b:"), ("c", "d")]),
        ("a, b", "\n\t\na\tb\n\n  \t\n\nc\td\n ", "\t", [("a", "b"), ("c", "d")]),
        ("a, b", "\ufeffa\tb\r\n\r\n\ufeffc\td\r\n", "\t", [("a", "b"), ("c", "d")]),
        ("a, n:long", "\t\n", "\t", []),
        ("a, n:long", "", "\t", []),
    ],
)
def test_records_and_a_frame_hold_the_same_values(schema, text, separator, expected):
    assert list(parse_records(text, schema, separator)) == expected
    frame = build_dataframe(split_blocks(text, Schema.parse(schema), separator), Schema.parse(schema))
    assert [
        tuple(None if pandas.isna(value) else value for value in row) for row in frame.itertuples(index=False)
    ] == expected


@pytest.mark.parametrize(
    ("schema", "text", "message"),
    [
        ("a, n:long", "a\t1\t2\nb\n", "Line 1 .* has 3 fields"),
        ("a, b, c", "a\tb\tc\na\tb", "Line 2 .* has 2 fields"),
        ("a, n:long", "a\t1\na\t2024_01", "Line 2 of it: '2024_01' is not a long"),
        ("a, n:long", "a\t1.5", "is not a long"),
        ("a, n:long", "a\t0x10", "is not a long"),
        ("a, x:double", "a\t1,5", "is not a double"),
        ("a, ok:boolean", "a\tyes", "is not a boolean"),
        ("a, n:lung", "", "no type 'lung'"),
        ("a, a", "", "twice"),
        ("a b", "", "not a column"),
    ],
)
def test_a_schema_never_guesses(schema, text, message):
    with pytest.raises(ValueError, match=message):
        list(parse_records(text, schema))


def test_late_error_names_its_line_after_earlier_records():
    rows = []
    with pytest.raises(RecordError, match="Line 50002 of it: 'x' is not a long"):
        rows.extend(parse_records("\n" + "a\t1\n" * 50_000 + "b\tx", "word, count:long"))
    assert rows == [("a", 1)] * 50_000


@pytest.mark.parametrize(("last", "dtype"), [(2**53 + 1, "Int64"), (1.5, "float64")])
def test_a_querys_number_gets_its_type_from_all_the_blocks(last, dtype):
    schema = Schema((Column("n", "number"),))
    column = build_dataframe(split_blocks("\n" + "1\n" * 50_000 + str(last), schema), schema)["n"]
    assert (str(column.dtype), len(column), column.iloc[-1].item()) == (dtype, 50_002, last)


@pytest.mark.parametrize("number", [2**63, -(2**63) - 1, 10**20])
def test_long_outside_dataframe_range_is_rejected(number):
    schema = Schema.parse("n:long")
    with pytest.raises(RecordError, match="too large for 64 bits"):
        build_dataframe(split_blocks(f"1\n{number}\n", schema), schema)
