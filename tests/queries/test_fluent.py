import pytest

from mapmill_jobs.core.errors import InvalidRequestError

SALES = "north\tpen\t3\t1.5\nsouth\tink\t7\t0.25\nnorth\tink\t4\t2.0\neast\tpen\t\t4.0\n"
SCHEMA = " region ,item, units : long,price:double"


@pytest.fixture
def query(query_harness):
    query_harness.put_file("sales/part-00000", SALES)

    def run_query(*steps, schema=SCHEMA):
        text = query_harness.run_job(kind="query", input="sales", schema=schema, steps=list(steps))
        return [line.replace("\t", " ") for line in text.splitlines()]

    return run_query


@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        ([{"take": 1}], ["north pen 3 1.5"]),
        ([{"order_by": "Units  DESC"}, {"select": "$2"}], ["7", "4", "3", ""]),
        ([{"order_by": ["item", "$3 desc"]}, {"take": 3}, {"select": "price"}], ["2.0", "0.25", "4.0"]),
        (
            [{"where": 'units > 3 && item == "ink"'}, {"select": "units / 2, units * price AS worth"}],
            ["3.5 1.75", "2 8.0"],
        ),
        (
            [
                {"where": "region LIKE '%th' AND NOT units BETWEEN 4 AND 7 OR units IS NULL"},
                {"select": "upper(region)"},
            ],
            ["NORTH", "EAST"],
        ),
        (
            [{"select": "units * 2000000000, substring(item, 0, 1), round_to(price, 0)"}, {"take": 1}],
            ["6000000000 p 2.0"],
        ),
        ([{"group_by": "region"}, {"sum": "units"}, {"count": "*"}], ["east  1", "north 7 2", "south 7 1"]),
        ([{"group_by": "item"}, {"sum": "units"}, {"order_by": "units DESC"}], ["ink 11", "pen 3"]),
        ([{"group_by": "item"}, {"avg": "price"}, {"where": "avg_price > 2"}, {"select": "item"}], ["pen"]),
        ([{"group_by": "item"}, {"max": "price"}, {"order_by": "sum(units)"}], ["pen 4.0", "ink 2.0"]),
        ([{"group_by": "item"}, {"count": ""}, {"order_by": "count DESC, item"}, {"take": 1}], ["ink 2"]),
        ([{"group_by": "item"}, {"select": "sum(units * price) AS worth, item"}], ["9.75 ink", "4.5 pen"]),
        ([{"group_by": "region"}, {"sum": "units"}, {"group_by": "units"}, {"count": "*"}], [" 1", "7 2"]),
        ([{"min": "item, units"}, {"count": "units"}], ["ink 3 3"]),
        ([{"where": "units > 99"}, {"select": "count(*), max(units)"}], ["0 "]),
        ([{"select": "item"}, {"distinct": True}], ["ink", "pen"]),
        ([{"order_by": "units DESC"}, {"take": 2}, {"sum": "price"}], ["2.25"]),
        (
            [
                {"select": "item, units"},
                {"map_reduce": "tr a-z A-Z", "schema": "what, n:long"},
                {"group_by": "what"},
                {"sum": "n"},
            ],
            ["INK 11", "PEN 3"],
        ),
    ],
)
def test_steps(query, steps, rows):
    assert query(*steps) == rows


def test_job_output_needs_no_schema(query, query_harness):
    assert query({"order_by": "$3 DESC"}, {"take": 1}, schema=None) == ["east pen  4"]
    assert [column["type"] for column in query_harness.last_outcome.summary["columns"]] == [
        "string",
        "string",
        "number",
        "number",
    ]


def test_plain_text_is_one_column(query_harness):
    query_harness.put_file("book", 'Well, "she said\n\nand so, then, on\tit\nwent\n')
    assert query_harness.run_job(kind="query", input="book", steps=[{"where": "line != 'went'"}]) == (
        'Well, "she said\n\nand so, then, on\tit\n'
    )


def test_json_lines_by_name(query_harness):
    query_harness.put_file("events.jsonl", '{"user": "a", "ms": 5}\n{"ms": 7, "user": "a"}\n')
    steps = [{"group_by": "user"}, {"sum": "ms"}]
    assert query_harness.run_job(kind="query", input="events.jsonl", schema="ms:long, user", steps=steps) == "a\t12\n"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"take": 1}, {"order_by": "item, unit DESC"}], r"Step 2 \(order_by\), column 7: .* Did you mean 'units'\?"),
        ([{"where": "units >"}], r"Step 1 \(where\), column 7: The text ends too soon"),
        ([{"where": "units"}], "A condition is needed"),
        ([{"where": "item > 3"}], "'item' is text: give it a type in the schema"),
        ([{"sum": "item"}], "'item' is text"),
        ([{"group_by": "item"}, {"select": "item, price"}], "column 7: 'price' is not in group_by"),
        ([{"where": "sum(units) > 1"}], "sum is an aggregate"),
        ([{"order_by": "'units'"}], "Cannot sort by a constant"),
        ([{"select": "read_text('x')"}], "The function read_text is not supported"),
        ([{"select": "item; SELECT 1"}], "column 5: ';' is unexpected here"),
        ([{"orderBy": "item"}], "there is no step 'orderBy'"),
        ([{"take": 1, "select": "item"}], "each step is one operation"),
        ([{"map_reduce": "cat", "schema": "a:lung"}], "There is no type 'lung'"),
        ([{"map_reduce": "missing.py"}], r"Step 1 \(map_reduce\).*missing\.py"),
    ],
)
def test_invalid_steps_are_rejected(query, steps, message):
    with pytest.raises(InvalidRequestError, match=message):
        query(*steps)


def test_missing_input_error_has_no_step_location(query_harness):
    with pytest.raises(InvalidRequestError, match=r"^The input 'gutenburg' does not exist") as raised:
        query_harness.run_job(kind="query", input="gutenburg", steps=[{"map_reduce": "cat"}])
    assert raised.value.field == "input"
