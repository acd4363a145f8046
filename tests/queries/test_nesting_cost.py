"""The cost of a query grows with its text, not exponentially with its nesting."""

import pytest

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.sandbox import Limits

DEPTH = 25
PIG_LOAD = "R = LOAD 'two' AS (x:double);"
HIVE_TABLE = "CREATE EXTERNAL TABLE t0 (x DOUBLE) LOCATION 'two';"
TWO_ROWS = "1.0\n2.0\n"

pytestmark = pytest.mark.timeout(120)


@pytest.fixture(autouse=True)
def limited_bench(query_harness):
    query_harness.put_file("two/data", "1\n2\n")
    query_harness.limits = Limits(seconds=20, memory_bytes=2 << 30)


def nest_template(template, innermost="x", depth=DEPTH):
    for _ in range(depth):
        innermost = template.replace("@", innermost)
    return innermost


# Each is the identity on 1 and 2.
RELATIONAL_TEMPLATES = [
    "ROUND_TO(@, 2)",
    "2 / (2 / (@))",
    "(double) ROUND(@)",
    "(double) (chararray) (@)",
    "(@ > 1 ? 2.0 : 1.0)",
    "(@ IN (2, x + 5) ? 2.0 : 1.0)",
    "CASE @ WHEN 1 THEN 1.0 WHEN 2 THEN 2.0 END",
    "CASE ROUND_TO(ROUND_TO(SQRT(x), 2), 2) WHEN 0 THEN 0.0 ELSE @ END",
    "(double) SUBSTRING((chararray) (@), 0, 3)",
]


@pytest.mark.parametrize(
    "template", [*RELATIONAL_TEMPLATES, "AVG(TOBAG(@))", "(double) STRSPLIT((chararray) (@), ',').$0"]
)
def test_nested_pig_expression(query_harness, template):
    script = f"{PIG_LOAD} R = FOREACH R GENERATE {nest_template(template)}; STORE R INTO 'result';"
    query_harness.run_job(kind="pig", script=script)
    assert query_harness.read_output("result") == TWO_ROWS


@pytest.mark.parametrize("template", RELATIONAL_TEMPLATES)
def test_nested_fluent_expression(query_harness, template):
    output = query_harness.run_job(
        kind="query", input=["two"], schema="x:double", steps=[{"select": nest_template(template)}]
    )
    assert list(map(float, output.split())) == [1, 2]


@pytest.mark.parametrize(
    "template",
    [
        "round(@, 2)",
        "2 / (@)",
        "pmod(@, 3)",
        "nullif(@, 0)",
        "greatest(@, sqrt(round(round(x))))",
        "CAST(CAST(@ AS STRING) AS DOUBLE)",
        "if(@ IN (2, x + 5), 2D, 1D)",
        "CASE @ WHEN 1 THEN 1D WHEN 2 THEN 2D END",
        "map('k', @)['k']",
        "if(array_contains(array(2D), @), 2D, 1D)",
        "abs(concat_ws('', @))",
    ],
)
def test_nested_hive_expression(query_harness, template):
    # The parser rejects deeper nesting of a template that has two levels itself.
    assert (
        query_harness.run_job(kind="hive", script=f"{HIVE_TABLE} SELECT {nest_template(template, depth=16)} FROM t0")
        == TWO_ROWS
    )


@pytest.mark.parametrize(
    "statements",
    [
        "B = R; J = JOIN R BY x, B BY x; R = FOREACH J GENERATE $0 AS x;" * DEPTH,
        "U = UNION R, R; R = DISTINCT U;" * DEPTH,
        "G = GROUP R ALL; M = FOREACH G GENERATE MAX(R.x) AS top; R = FILTER R BY x <= M.top;" * DEPTH,
        "R = FOREACH R { a = x;" + "a = (a + a) / 2;" * DEPTH + "GENERATE a; }",
    ],
    ids=["join", "union", "scalar", "alias"],
)
def test_pig_statements_that_use_previous_relation_twice(query_harness, statements):
    script = f"{PIG_LOAD} {statements} R = ORDER R BY $0; DUMP R;"
    assert query_harness.run_job(kind="pig", script=script) == "(1.0)\n(2.0)\n"


@pytest.mark.parametrize(
    "query", ["SELECT a.x FROM @ a JOIN @ b ON a.x = b.x", "SELECT x FROM @ WHERE x IN (SELECT x FROM @)"]
)
@pytest.mark.parametrize("kind", ["common_table", "view"])
def test_hive_relations_that_use_previous_relation_twice(query_harness, query, kind):
    queries = {f"t{index + 1}": query.replace("@", f"t{index}") for index in range(DEPTH)}
    if kind == "view":
        definitions = "".join(f"CREATE VIEW {name} AS {text};" for name, text in queries.items())
    else:
        definitions = "WITH " + ", ".join(f"{name} AS ({text})" for name, text in queries.items())
    script = f"{HIVE_TABLE} {definitions} SELECT * FROM t{DEPTH} ORDER BY x"
    assert query_harness.run_job(kind="hive", script=script) == TWO_ROWS


def test_hive_inserts_that_read_their_table_twice(query_harness):
    insert = "INSERT OVERWRITE TABLE u SELECT a.x FROM u a JOIN u b ON a.x = b.x;"
    script = f"{HIVE_TABLE} CREATE TEMPORARY TABLE u AS SELECT * FROM t0; {insert * DEPTH} SELECT * FROM u"
    assert query_harness.run_job(kind="hive", script=script) == TWO_ROWS


@pytest.mark.parametrize(
    ("kind", "script", "template", "expected"),
    [
        ("hive", "SELECT {}", "array(@)", nest_template("[@]", "1", 8)),
        ("hive", "SELECT {}", "map(1, @)", nest_template("{1:@}", "1", 8)),
        (
            "pig",
            PIG_LOAD + "R = LIMIT R 1; R = FOREACH R GENERATE {}; DUMP R;",
            "TOBAG(@)",
            f"({nest_template('{(@)}', '1', 8)})",
        ),
    ],
    ids=["array", "map", "bag"],
)
def test_type_nesting_is_limited(query_harness, kind, script, template, expected):
    assert query_harness.run_job(kind=kind, script=script.format(nest_template(template, "1", 8))) == f"{expected}\n"
    with pytest.raises(InvalidRequestError, match="at most 8 levels"):
        query_harness.validate_job(kind=kind, script=script.format(nest_template(template, "1", 9)))


def test_deeply_nested_json_column_is_read(query_harness):
    query_harness.put_file("json/data", document := nest_template('{"a":@}', "[1]", 8))
    column_type = nest_template("STRUCT<a:MAP<STRING,@>>", "STRUCT<a:ARRAY<INT>>", 3)
    script = f"CREATE EXTERNAL TABLE j (a {column_type}) STORED AS JSONFILE LOCATION 'json'; SELECT a FROM j"
    assert query_harness.run_job(kind="hive", script=script) == f"{document[5:-1]}\n"


def test_type_width_is_limited(query_harness):
    with pytest.raises(InvalidRequestError, match="at most 4,096 fields"):
        query_harness.validate_job(
            kind="pig", script=PIG_LOAD + "R = FOREACH R GENERATE TOTUPLE($0, $0, $0, $0);" * DEPTH
        )
