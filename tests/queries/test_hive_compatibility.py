"""Hive's behaviour where no recorded query covers it: CSV escapes, nanoseconds, NULL ordering and script output."""

import io

import pyarrow.parquet
import pytest

from mapmill_jobs.core.errors import JobError
from mapmill_jobs.queries.executor.escapes import Unescaper, needs_fallback_escape
from mapmill_jobs.queries.plan import TextFormat

CSV_TABLE = "CREATE EXTERNAL TABLE t (s STRING, n STRING) ROW FORMAT SERDE 'OpenCSVSerde' {} LOCATION 'csv';"
BACKSLASH = r"WITH SERDEPROPERTIES ('escapeChar' = '\\')"
VALUES = ["C:\\temp\\", 'a\\",b', "x,\\\\y\\", 'two\nlines \\"', '"']
TIMESTAMP = "2030-05-06 07:08:09.987654321"


@pytest.fixture
def hive(query_harness):
    return lambda script: query_harness.run_job(kind="hive", script=script)


@pytest.mark.parametrize(
    ("properties", "stored"),
    [
        ("", 'C:\\temp\\,1\n"a\\"",b",1\n"x,\\\\y\\",1\n"two\nlines \\""",1\n"""",1\n'),
        (BACKSLASH, 'C:\\temp\\,1\n"a\\\\\\",b",1\n"x,\\\\\\\\y\\\\",1\n"two\nlines \\\\\\"",1\n"\\"",1\n'),
    ],
    ids=["default", "backslash"],
)
def test_csv_written_by_insert_reads_back(query_harness, hive, properties, stored):
    rows = ", ".join(f"({value!r}, '1')" for value in VALUES)
    hive(CSV_TABLE.format(properties) + f"INSERT INTO t VALUES {rows}")
    assert query_harness.read_output("csv") == stored
    assert hive(CSV_TABLE.format(properties) + "SELECT s FROM t") == "".join(f"{value}\n" for value in VALUES)


def test_explicit_backslash_escape_also_accepts_doubled_quotes(query_harness, hive):
    query_harness.put_file("csv/a", '"a ""b"", c","d\\\\e"\n')
    assert hive(CSV_TABLE.format(BACKSLASH) + "SELECT * FROM t") == 'a "b", c\td\\e\n'


def test_escaped_quote_is_found_at_the_end_of_a_large_file(query_harness, hive):
    query_harness.put_file("csv/a", '"a\\\\b",1\r\n' * 300_000 + '"3\\" pipe",2')
    script = CSV_TABLE.format("") + "SELECT s, count(*) FROM t GROUP BY s"
    assert hive(script) == '3" pipe\t1\na\\b\t300000\n'


def test_quoted_field_may_span_blocks():
    text = TextFormat(",", quote='"', escape="\\", fallback_escape="\\")
    assert not needs_fallback_escape([b'1,"a\n', b'b,\\"",\n', b'c",2\n'], text)
    blocks = [b'1,"a\n', b'b,\\"\n', b'c",2\n']
    assert needs_fallback_escape(blocks, text)
    assert b"".join(map(Unescaper(text).rewrite_block, blocks)) == b'1,"a\nb,""\nc",2\n'


def test_unclosed_quote_fails_and_the_fix_works(query_harness, hive):
    query_harness.put_file("csv/a", '"3\\" pipe",1\n"C:\\",2\n')
    with pytest.raises(JobError, match="never closed") as failure:
        hive(CSV_TABLE.format("") + "SELECT * FROM t")
    assert "write \\ before each quote and each \\" in failure.value.diagnosis.fix
    query_harness.put_file("csv/a", '"3\\" pipe",1\n"C:\\\\",2\n')
    assert hive(CSV_TABLE.format("") + "SELECT * FROM t") == '3" pipe\t1\nC:\\\t2\n'


@pytest.mark.parametrize("file_format", ["TEXTFILE", "JSONFILE"])
def test_nanoseconds_are_stored_and_compared(hive, file_format):
    table = f"CREATE EXTERNAL TABLE t (at TIMESTAMP) STORED AS {file_format} LOCATION 't';"
    hive(f"{table} INSERT INTO t VALUES ('{TIMESTAMP}'), ('{TIMESTAMP[:-1]}0')")
    assert hive(f"{table} SELECT count(DISTINCT at), max(at) FROM t") == f"2\t{TIMESTAMP}\n"


def test_parquet_nanoseconds_are_read(query_harness, hive):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"at": pyarrow.array([TIMESTAMP]).cast("timestamp[ns]")}), file)
    query_harness.put_file("t/a.parquet", file.getvalue())
    table = "CREATE EXTERNAL TABLE t (at TIMESTAMP) STORED AS PARQUET LOCATION 't';"
    assert hive(f"{table} SELECT * FROM t") == f"{TIMESTAMP}\n"


def test_writing_nanoseconds_to_parquet_fails_and_the_fix_works(query_harness, hive):
    table = "CREATE EXTERNAL TABLE t (at ARRAY<TIMESTAMP>) STORED AS PARQUET LOCATION 't';"
    with pytest.raises(JobError, match=r"nanoseconds.*CAST\(substr\(x, 1, 26\) AS TIMESTAMP\)"):
        hive(f"{table} INSERT INTO t SELECT array(TIMESTAMP '{TIMESTAMP}')")
    hive(f"{table} INSERT INTO t SELECT array(CAST(substr(TIMESTAMP '{TIMESTAMP}', 1, 26) AS TIMESTAMP))")
    assert hive(f"{table} SELECT at[0] FROM t") == f"{TIMESTAMP[:26]}\n"
    schema = pyarrow.parquet.read_schema(query_harness.home / "t/part-r-00000.parquet")
    assert schema.field("at").type.value_type == pyarrow.timestamp("us")


@pytest.mark.parametrize(
    ("setting", "expected"), [("false", "NULL\t1\t2\t1\n1\t2\t1\t2\n"), ("true", "1\t1\t2\t2\nNULL\t2\t1\t1\n")]
)
def test_default_null_order_follows_the_setting(hive, setting, expected):
    script = f"""CREATE VIEW v AS SELECT n, rank() OVER (ORDER BY n), rank() OVER (ORDER BY n DESC),
          rank() OVER (ORDER BY n NULLS FIRST) FROM (SELECT explode(array(1, NULL)) AS n) t;
        SET hive.default.nulls.last={setting}; SELECT * FROM v ORDER BY n"""
    assert hive(script) == expected


def test_transform_output_without_tab_has_null_value(hive):
    assert hive("SELECT TRANSFORM (s) USING 'cat' FROM (SELECT explode(array('a', 'b\\t')) AS s) t") == (
        "a\tNULL\nb\t\n"
    )
