"""A value gives the same outcome at the start of a small file and in the middle of a large one."""

import random

import pytest

from mapmill_jobs.core.errors import InvalidRequestError, JobError
from mapmill_jobs.queries.fluent.inference import sampling
from tests.queries.test_csv import PADDING, run_query

USUAL_VALUES = ["7", "1.50", "2,5", "$3.25", "4,50 €", "", "NA", "word"]
UNUSUAL_VALUES = [
    *("12E4", "-007", "+007", "00.5", "1.", "1_000", "0x1F", "1e+3", "inf", "12345678901234567", "TBD", "#REF!"),
    *("1,500", "1.500", "0.125", "0,25", "1,234.5", "1.234,5", "(21.50)", "5-", " 8 ", "$1,621.50", "£2", "9"),
]
QUERIES = [
    [],
    [{"sum": "n"}],
    [{"sum": "(double) n"}],
    [{"where": "name = 'row1'"}],
    [{"where": "n = 'TBD'"}],
    [{"max": "n"}],
]


def get_outcome(bench, content, steps, **fields):
    """Return the sorted rows, the column types and the unreadable row count, or else the error message."""
    try:
        rows = sorted(run_query(bench, content, *steps, **fields).splitlines())
    except (InvalidRequestError, JobError) as error:
        return str(error)
    summary = bench.last_outcome.summary
    return rows, [column["type"] for column in summary["columns"]], summary["unreadable"]["rows"]


@pytest.fixture
def compare_positions(query_harness, monkeypatch):
    def compare_outcomes(header, rows, unusual_row, steps, **fields):
        """Assert that the outcome is the same with `unusual_row` inside and outside the sample, and return it."""
        sampled_outcome = get_outcome(query_harness, "\n".join([header, unusual_row, *rows, ""]), steps, **fields)
        with monkeypatch.context() as patch:
            patch.setattr(sampling, "_SAMPLE_BYTES", 100)
            patch.setattr(sampling, "_MIN_SAMPLE_BYTES", 100)
            content = "\n".join([header, *rows[:20], unusual_row, *rows[20:], ""])
            assert get_outcome(query_harness, content, steps, **fields) == sampled_outcome
        return sampled_outcome

    return compare_outcomes


def generate_cases():
    generator = random.Random(16)
    for unusual_value in UNUSUAL_VALUES:
        for usual_value in ("1.50", generator.choice(USUAL_VALUES)):
            schema = generator.choice([None, None, None, "name, n:double", "name, n"])
            yield usual_value, unusual_value, generator.choice(QUERIES), generator.choice(",;"), schema


@pytest.mark.parametrize(("usual_value", "unusual_value", "steps", "delimiter", "schema"), list(generate_cases()))
def test_type_and_number_format(compare_positions, usual_value, unusual_value, steps, delimiter, schema):
    rows = [f'row{index}{delimiter}"{usual_value}"' for index in range(30)]
    compare_positions(f"name{delimiter}n", rows, f'other{delimiter}"{unusual_value}"', steps, schema=schema)


@pytest.mark.parametrize(
    ("header", "unusual_row", "steps", "expected_row"),
    [
        ("item,n,,", "oven,45,,refunded", [], "oven\t45\trefunded"),
        ("item,n,,", "oven,45,3,", [{"sum": "$2"}], "3"),
        ("item,version,,", "oven,1.10,,", [], "oven\t1.10"),
    ],
)
def test_unnamed_and_version_columns(compare_positions, header, unusual_row, steps, expected_row):
    rows, _, unreadable_count = compare_positions(
        header, [f"pen{index},{index},," for index in range(30)], unusual_row, steps
    )
    assert expected_row in rows
    assert unreadable_count == 0


def test_value_after_empty_surplus_fields_is_reported(compare_positions):
    rows = [f"pen,{index}" for index in range(30)]
    assert compare_positions("item,n", rows, "oven,45,,refunded", [{"count": "*"}]) == (["30"], ["long"], 1)


@pytest.mark.parametrize("row_count", [3, 6000])
@pytest.mark.parametrize("summary", ["Min,10\nMax,12", "Total,{total}", "Average,11", "Count,{row_count}\nMin,10"])
def test_summary_rows(query_harness, row_count, summary):
    rows = "".join(f"sensor{index:040},{10 + index % 3}\n" for index in range(row_count))
    content = f"name,n\n{rows}{summary.format(total=11 * row_count, row_count=row_count)}\n{rows}"
    with pytest.raises(JobError, match="appears to be a summary row"):
        run_query(query_harness, content, {"sum": "n"})
    assert run_query(query_harness, content, {"sum": "n"}, totals="drop") == f"{22 * row_count}\n"


@pytest.mark.parametrize("step", [{"take": 1}, {"where": "name = 'first'"}])
def test_rows_that_the_query_skips_still_decide_the_type(query_harness, step):
    assert (
        run_query(query_harness, f"name,code\nfirst,1.50\n{PADDING * 20}bolt,12E4\n{PADDING}", step) == "first\t1.50\n"
    )


def test_script_receives_the_rows_of_the_new_plan(query_harness):
    steps = {"where": "name = 'bond'"}, {"map_reduce": "cat", "schema": "name, code"}
    assert run_query(query_harness, f"name,code\n{PADDING}bond,-007\n", *steps) == "bond\t-007\n"
