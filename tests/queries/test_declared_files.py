"""Hive and Pig with wrong delimiters, short rows, BOMs and different line endings."""

import pytest

from mapmill_jobs.core.errors import JobError

TABLE = "CREATE TEMPORARY EXTERNAL TABLE t (city STRING, n INT) {} LOCATION 'in';\nSELECT city, n FROM t"
LOAD = "A = LOAD 'in' {} AS (city, n:int);\nDUMP A;"
QUOTED = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' {}"


@pytest.mark.parametrize(
    ("kind", "script", "content"),
    [
        ("hive", TABLE, "rome,1\n"),
        ("hive", TABLE, "rome\t1\n"),
        ("hive", TABLE.format(QUOTED), "rome\x011\n"),
        ("hive", TABLE.format(QUOTED), "rome;1\n"),
        ("pig", LOAD, "rome,1\n"),
        ("pig", LOAD, "rome\x011\n"),
    ],
)
def test_wrong_delimiter_error_suggests_working_clause(query_harness, kind, script, content):
    query_harness.put_file("in/rows", content)
    with pytest.raises(JobError, match="'in/rows' is read as 2 fields") as failure:
        query_harness.run_job(kind=kind, script=script.format(""))
    clause = failure.value.diagnosis.fix.removeprefix("Declare it ").removesuffix(".")
    assert query_harness.run_job(kind=kind, script=script.format(clause)) in ("rome\t1\n", "(rome,1)\n")


def test_rows_may_lack_fields(query_harness):
    query_harness.put_file("in/short", "rome\n")
    assert query_harness.run_job(kind="pig", script=LOAD.format("")) == "(rome,)\n"
    query_harness.put_file("in/short", "rome, italy\n")
    query_harness.put_file("in/whole", "oslo\t2\n")
    assert query_harness.run_job(kind="pig", script=LOAD.format("")) == "(rome, italy,)\n(oslo,2)\n"


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_comment_ends_at_any_line_ending(query_harness, line_end):
    def run_script(kind, script):
        return query_harness.run_job(kind=kind, script="\ufeff" + script.replace("\n", line_end))

    query_harness.put_file("in/rows", "rome\t1\noslo\t2\n")
    assert run_script("hive", "SELECT 1 -- and\n + 1") == "2\n"
    assert run_script("pig", "%default n 1\nA = LOAD 'in'; -- all\nB = LIMIT A $n;\nDUMP B;") == "(rome,1)\n"


def test_lines_not_matching_regex_serde_are_counted(query_harness):
    query_harness.put_file("in/rows", "rome{}1\nother\n")
    serde = r"ROW FORMAT SERDE 'RegexSerDe' WITH SERDEPROPERTIES ('input.regex' = '(\\w+)[{}]+(\\d)')"
    assert query_harness.run_job(kind="hive", script=TABLE.format(serde)) == "rome\t1\nNULL\tNULL\n"
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 1
