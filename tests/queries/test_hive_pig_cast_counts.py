"""In Hive and Pig a failed cast gives null, and its row is counted in `summary.unreadable`."""

import pytest

HIVE_TABLE = "CREATE EXTERNAL TABLE t (s STRING) LOCATION 'values';"


@pytest.fixture(autouse=True)
def values(query_harness):
    query_harness.put_file("values/data", "1\nx\n\n3\ny\n")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("SELECT CAST(s AS INT), CAST(s AS DOUBLE) FROM t LIMIT 2", "1\t1.0\nNULL\tNULL\n"),
        ("SELECT sum(s) FROM t", "4.0\n"),
        ("SELECT s FROM t WHERE s > 2", "3\n"),
        ("SELECT CAST(s AS INT), count(*) FROM t GROUP BY CAST(s AS INT)", "NULL\t3\n1\t1\n3\t1\n"),
        ("SELECT DISTINCT CAST(s AS INT) FROM t ORDER BY CAST(s AS INT)", "NULL\n1\n3\n"),
        ("SELECT s FROM t JOIN (SELECT 3 AS n) u ON s = n", "3\n"),
        ("CREATE TEMPORARY TABLE u (n INT); INSERT INTO u SELECT s FROM t; SELECT sum(n) FROM u", "4\n"),
        ("SELECT sum(n) FROM (SELECT TRANSFORM (s) USING 'cat' AS (n INT) FROM t) u", "4\n"),
        (
            "CREATE EXTERNAL TABLE u (n INT) ROW FORMAT SERDE 'RegexSerDe' "
            "WITH SERDEPROPERTIES ('input.regex' = '(.*)') LOCATION 'values'; SELECT sum(n) FROM u",
            "4\n",
        ),
    ],
)
def test_hive_counts_failed_casts(query_harness, script, expected):
    assert query_harness.run_job(kind="hive", script=HIVE_TABLE + script) == expected
    unreadable = query_harness.last_outcome.summary["unreadable"]
    assert unreadable["rows"] == 2
    assert "the value 'x' cannot be cast to" in unreadable["examples"][0]


def test_hive_counts_decimal_overflow(query_harness):
    script = "SELECT CAST(n AS DECIMAL(2, 1)) FROM (SELECT explode(array(1, 100)) AS n) t"
    assert query_harness.run_job(kind="hive", script=script) == "1.0\nNULL\n"
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 1


def test_hive_reports_a_failed_cast_of_an_aggregate(query_harness):
    assert query_harness.run_job(kind="hive", script=HIVE_TABLE + "SELECT CAST(max(s) AS INT) FROM t") == "NULL\n"
    assert "the value 'y'" in query_harness.last_outcome.summary["unreadable"]["examples"][0]


def test_hive_does_not_count_rows_that_a_filter_removes(query_harness):
    assert (
        query_harness.run_job(kind="hive", script=HIVE_TABLE + "SELECT sum(s) FROM t WHERE s RLIKE '[0-9]'") == "4.0\n"
    )
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 0


def test_join_on_a_cast_pairs_only_matching_rows(query_harness):
    query_harness.put_file("values/more", "".join(f"{number}\n" for number in range(10, 200_010)))
    script = "SELECT count(*) FROM t a JOIN t b ON CAST(a.s AS INT) = CAST(b.s AS INT)"
    assert query_harness.run_job(kind="hive", script=HIVE_TABLE + script) == "200002\n"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("R = FOREACH T GENERATE (int) s;", "(1)\n()\n()\n(3)\n()\n"),
        ("R = FOREACH T GENERATE (int) TRIM(s);", "(1)\n()\n()\n(3)\n()\n"),
        ("R = FOREACH T GENERATE s AS n:int;", "(1)\n()\n()\n(3)\n()\n"),
        ("R = FILTER T BY s > 2;", "(3)\n"),
        ("N = LOAD 'values'; R = FILTER N BY ABS($0) > 2;", "(3)\n"),
        ("G = GROUP T ALL; R = FOREACH G GENERATE SUM(T.s);", "(4.0)\n"),
        ("STORE T INTO 'o'; L = LOAD 'o' AS (n:int); R = FILTER L BY n > 2;", "(3)\n"),
    ],
)
def test_pig_counts_failed_casts(query_harness, script, expected):
    assert query_harness.run_job(kind="pig", script=f"T = LOAD 'values' AS (s); {script} DUMP R;") == expected
    unreadable = query_harness.last_outcome.summary["unreadable"]
    assert unreadable["rows"] == 2
    assert "the value 'x' cannot be cast to" in unreadable["examples"][0]
