import errno
import gzip
import io
import math
import random
import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill_jobs.core.errors import JobError
from mapmill_jobs.queries.executor import input_files
from mapmill_jobs.queries.executor.session import SessionState, SessionTask
from mapmill_jobs.queries.plan import (
    Column,
    JsonLinesFormat,
    ParquetFormat,
    Plan,
    ReadStep,
    ScriptStep,
    SqlStep,
    TextFormat,
    WriteStep,
)
from mapmill_jobs.queries.sql_quoting import quote_literal
from mapmill_storage import ObjectChangedError
from tests.support import sandboxes

HIVE_FORMAT = TextFormat(null="\\N")
COLUMNS = [Column("a"), Column("n", "text_to_long({})")]


def read_table(bench, content, format=HIVE_FORMAT, name="data.txt", columns=COLUMNS):
    read = ReadStep("t", [bench.put_file(name, content)], format, columns)
    return bench.run_job(Plan([read, WriteStep("FROM t", format=TextFormat("|", null="~"))])).splitlines()


@pytest.mark.parametrize("name", ["data.txt", "data.gz"])
def test_text_is_read_as_hadoop_reads_it(query_harness, name):
    data = b'\xef\xbb\xbfa\t1\r\n\n"b\t\\N\rc\t3\textra\tmore\nshort\nbad\xff\t4\n\t\nlast\t5'
    rows = read_table(query_harness, gzip.compress(data) if name.endswith("gz") else data, name=name)
    assert rows == ["a|1", "|~", '"b|~', "c|3", "short|~", "bad\ufffd|4", "|~", "last|5"]
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 1
    assert "'bad\ufffd\\t4' has bytes that are not UTF-8" in query_harness.last_outcome.log_text


def test_malformed_fields_are_null_and_reported(query_harness):
    assert read_table(query_harness, "a\t1\nb\tx\nc\t1.5\nd\t0x1F\n") == ["a|1", "b|~", "c|~", "d|~"]
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 3
    assert "In 'data.txt', the row 'b\\tx' has a field 2 that is not of its type" in query_harness.last_outcome.log_text


def test_header_lines_and_constants_apply_per_file(query_harness):
    files = [
        query_harness.put_file("1", "h\n\nx\t1\n"),
        query_harness.put_file("2", ""),
        query_harness.put_file("3", "h\nh\ny\t2\n"),
    ]
    read = ReadStep("t", files, replace(HIVE_FORMAT, skip_lines=2), COLUMNS, {Column("day"): ["mon", "tue", "it's"]})
    assert query_harness.run_job(Plan([read, WriteStep("FROM t")])) == "x\t1\tmon\ny\t2\tit's\n"


def test_line_may_exceed_duckdb_default_max_line_size(query_harness):
    assert read_table(query_harness, "x" * 9_000_000 + "\t1\nb\t2\n") == ["x" * 9_000_000 + "|1", "b|2"]


def test_json_lines(query_harness):
    lines = '{"a": "x", "n": 1}\n\n{"A": {"b": [1]}, "N": "2"}\n{"a": \n[1]\n{}\n'
    assert read_table(query_harness, lines, JsonLinesFormat()) == ["x|1", '{"b":[1]}|2', "~|~"]
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 2


def test_parquet_by_column_name(query_harness):
    pq.write_table(pa.table({"N": [1, None], "other": [0, 0]}), data := io.BytesIO())
    assert read_table(query_harness, data.getvalue(), ParquetFormat(), columns=[Column("a"), Column("n")]) == [
        "~|1",
        "~|~",
    ]
    with pytest.raises(JobError, match=r"'?data\.txt"):
        read_table(query_harness, "not parquet, though long enough to be", ParquetFormat())


def test_tables_persist_across_script_and_intermediate_files_are_deleted(query_harness):
    steps = [
        SqlStep("CREATE TABLE kept AS SELECT range AS n, 'k' AS a FROM range(3)"),
        ScriptStep(
            {"mapper": "tr k K", "reducers": 0}, "SELECT a, n FROM kept", ReadStep("t", [], HIVE_FORMAT, COLUMNS)
        ),
        WriteStep("SELECT t.a, kept.a, n FROM t JOIN kept USING (n) ORDER BY n"),
    ]
    assert query_harness.run_job(Plan(steps)) == "K\tk\t0\nK\tk\t1\nK\tk\t2\n"
    assert [name for name, _ in query_harness.last_outcome.tasks] == ["01.sql", "02.map-00000", "03.sql"]
    assert not list(query_harness.store.list(query_harness.paths.get_private_directory("7")))


def test_partitions_are_written_as_directories(query_harness):
    rows = "SELECT range, if(range < 2, 'a/b', 'c') AS day FROM range(3)"
    query_harness.run_job(Plan([WriteStep(rows, query_harness.paths.to_key("t"), partition_by=["day"])]))
    assert (query_harness.read_output("t/day=a%2Fb"), query_harness.read_output("t/day=c")) == ("0\n1\n", "2\n")


@pytest.mark.parametrize(
    "statement",
    [
        "FROM read_text('{other}')",
        "COPY (SELECT 1) TO '{other}'",
        "LOAD '{other}'",
        "SET enable_external_access = true",
        "SET memory_limit = '1TB'",
    ],
)
def test_sql_cannot_access_other_files_or_settings(query_harness, statement):
    query_harness.put_file("other.txt", "private")
    with pytest.raises(JobError, match=r"disabled|locked"):
        query_harness.run_job(Plan([SqlStep(statement.format(other=query_harness.home / "other.txt"))]))
    assert (query_harness.home / "other.txt").read_text() == "private"


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "none"])
def test_duckdb_runs_in_each_sandbox(query_harness, tmp_path, kind):
    query_harness.sandbox = sandboxes.SandboxHarness(kind, tmp_path).sandbox
    assert read_table(query_harness, "a\t1\n") == ["a|1"]


def test_literal_is_quoted(query_harness):
    text = "it's;\n.print x\r\0"
    assert query_harness.run_job(Plan([WriteStep(f"SELECT {quote_literal(text)}")])) == text + "\n"


def test_sort_larger_than_memory_spills(query_harness):
    query_harness.limits = replace(query_harness.limits, memory_bytes=160 << 20)
    rows = "SELECT range AS n, range::VARCHAR || repeat('x', 200) AS a FROM range(1000000) ORDER BY -n"
    assert query_harness.run_job(Plan([WriteStep(f"SELECT n, length(a) FROM ({rows} OFFSET 999999)")])) == "0\t201\n"
    with pytest.raises(JobError, match="memory_bytes"):
        query_harness.run_job(
            Plan([WriteStep("SELECT length(string_agg(repeat('x', 1000) || range)) FROM range(1000000)")])
        )


@pytest.mark.parametrize("across_disks", [False, True])
def test_clean_file_is_linked_and_read_at_planned_version(query_harness, tmp_path, monkeypatch, across_disks):
    def raise_cross_device_error(*_):
        raise OSError(errno.EXDEV, "another disk")

    if across_disks:
        monkeypatch.setattr(Path, "hardlink_to", raise_cross_device_error)
        monkeypatch.setattr(input_files, "_MIN_SYMLINK_BYTES", 0)
    read = ReadStep("t", [query_harness.put_file("data", "a\t1\n")], HIVE_FORMAT, COLUMNS)
    environment = (query_harness.store, query_harness.paths, query_harness.host, tmp_path)
    state = SessionTask([read, WriteStep("FROM t", "out")], SessionState(), *environment, shares_database=True)(
        lambda event: None
    )
    assert state.files[0].path.samefile(query_harness.home / "data")

    query_harness.put_file("data", "b\t2\nc\t3\n")
    next_session = SessionTask([WriteStep("FROM t", "out")], state, *environment, shares_database=True)
    if across_disks:
        with pytest.raises(ObjectChangedError):
            next_session(lambda event: None)
    else:
        assert [written.row_count for written in next_session(lambda event: None).write_results] == [1, 1]


def test_doubles_print_as_in_java(query_harness):
    texts = ["0.0", "1.5", "0.001", "9.0E-4", "-1.25E-7", "9999999.0", "1.0E7", "1.2345678912E10", "1.0E22", "NaN"]
    rows = "SELECT java_text(x::DOUBLE)"
    assert query_harness.run_job(Plan([WriteStep(f"{rows} FROM unnest({texts}) AS t(x)")])).split() == texts


@pytest.mark.parametrize(("last_row", "unreadable"), [("", 0), ("a,x\n", 1)])
def test_large_input_gives_same_result_with_unreadable_row(query_harness, last_row, unreadable):
    query_harness.put_file("small", "1\n")
    query_harness.put_file("large", "a,1\nb,2\n" * 200_000 + last_row)
    script = """S = LOAD 'small'; STORE S INTO 'first';
        L = LOAD 'large' USING PigStorage(',') AS (k:chararray, n:long); G = GROUP L BY k;
        R = FOREACH G GENERATE group, SUM(L.n); STORE R INTO 'second';"""

    query_harness.run_job(kind="pig", script=script)

    assert (query_harness.read_output("first"), query_harness.read_output("second")) == (
        "1\n",
        "a\t200000\nb\t400000\n",
    )
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == unreadable


def test_unreadable_rows_are_counted_once_across_sessions(query_harness):
    reads = [
        ReadStep(name, [query_harness.put_file(name, f"{name}\t1\n{name}\tx\n")], HIVE_FORMAT, COLUMNS) for name in "tu"
    ]
    steps = [
        *reads,
        SqlStep("CREATE TABLE kept AS FROM t"),
        ScriptStep({"mapper": "cat", "reducers": 0}, "FROM t", ReadStep("piped", [], HIVE_FORMAT, COLUMNS)),
        WriteStep("SELECT count(*), sum(n) FROM (FROM kept UNION ALL FROM piped UNION ALL FROM t UNION ALL FROM u)"),
    ]
    assert query_harness.run_job(Plan(steps)) == "8\t4\n"
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 2


@pytest.mark.parametrize(
    "script",
    [
        "CREATE EXTERNAL TABLE t (k INT, x DOUBLE) LOCATION 'in'; SELECT k, sum(x) FROM t GROUP BY k",
        r"""T = LOAD 'in' USING PigStorage('\\u0001') AS (k:int, x:double); G = GROUP T BY k;
        R = FOREACH G GENERATE group, SUM(T.x); DUMP R;""",
    ],
    ids=["hive", "pig"],
)
def test_parallel_sum_is_exact(query_harness, script):
    generator = random.Random(1)
    groups = [[value] for value in (1700000000.123456, -0.30000000000000004, 1.2345678901234567e-20, 5e-324)]
    groups += [[1e16, 0.1, -1e16], [1e300, 2e300], [1.0, math.inf]]
    groups += [[generator.uniform(-1e6, 1e6) for _ in range(60_000)]]
    query_harness.put_file(
        "in/f", "".join(f"{k}\1{x!r}\n" for k, values in enumerate(groups) for x in values).replace("inf", "Infinity")
    )
    rows = query_harness.run_job(kind="pig" if "LOAD" in script else "hive", script=script)
    assert [float(value) for value in re.findall(r"[\t,]([^)\n]+)", rows)] == [math.fsum(values) for values in groups]


def test_standard_deviation_of_large_input_keeps_precision(query_harness):
    query_harness.put_file("in/f", "0\1 0\n" * 250_000 + "1\1 0\n1\1 2.4691357802469134\n")
    script = "CREATE EXTERNAL TABLE t (k INT, x DOUBLE) LOCATION 'in'; SELECT std(x) FROM t WHERE k = 1"
    assert query_harness.run_job(kind="hive", script=script) == "1.2345678901234567\n"
