"""The executor's count of the rows in which a cast turns text into null."""

import pytest

from mapmill_jobs.core.source_location import SourceLocation
from mapmill_jobs.queries.cast_counting import CastCounter
from mapmill_jobs.queries.plan import Column, Plan, ReadStep, ScriptStep, TextFormat, WriteStep

ROWS = "1\t2\nx\ty\n\t \n4\tit's\nx\t5\n"


def build_sum_steps(bench, content, source):
    counter = CastCounter()
    left, right = (counter.watch_cast(f"text_to_long({name})", name, "long") for name in "ab")
    read = ReadStep("t", [bench.put_file("rows", content)], TextFormat(), [Column("a"), Column("b")])
    select = f"SELECT sum({left}), max({left}), sum({right}) FROM t"
    return [read, counter.build_check(source, SourceLocation(3, 0))], select


@pytest.mark.parametrize("repeat_count", [1, 100_000])
def test_each_row_with_a_failed_cast_counts_once(query_harness, repeat_count):
    steps, select = build_sum_steps(query_harness, ROWS * repeat_count, "t")
    assert query_harness.run_job(Plan([*steps, WriteStep(select)])) == f"{5 * repeat_count}\t4\t{7 * repeat_count}\n"
    assert query_harness.last_outcome.summary["unreadable"] == {
        "rows": 3 * repeat_count,
        "examples": [
            "Line 3: the value 'it's' cannot be cast to long, and is read as null.",
            "Line 3: the value 'x' cannot be cast to long, and is read as null.",
        ],
    }


def test_check_does_not_run_on_clean_data(query_harness):
    steps, select = build_sum_steps(query_harness, "1\t2\n\t \n", "missing_table")
    assert query_harness.run_job(Plan([*steps, WriteStep(select)])) == "1\t1\t2\n"
    assert query_harness.last_outcome.summary["unreadable"] == {"rows": 0, "examples": []}


def test_check_without_source_reports_the_first_value(query_harness):
    steps, select = build_sum_steps(query_harness, "x\t1\nx\t2\n", None)
    query_harness.run_job(Plan([*steps, WriteStep(select)]))
    assert query_harness.last_outcome.summary["unreadable"] == {
        "rows": 1,
        "examples": ["Line 3: the value 'x' cannot be cast to long, and is read as null."],
    }


def test_cast_evaluated_before_and_after_a_script_counts_once(query_harness):
    steps, select = build_sum_steps(query_harness, ROWS, "t")
    script = ScriptStep({"mapper": "cat", "reducers": 0}, select, ReadStep("piped", [], TextFormat(), [Column("a")]))
    assert query_harness.run_job(Plan([*steps, script, WriteStep(select)])) == "5\t4\t7\n"
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 3
