import re
from pathlib import Path

import pytest

from mapmill_jobs.queries.hive.selects.function_calls import FUNCTION_NAMES
from tests.queries.hive_cases import EXPRESSIONS, FILES, QUERIES, TABLES


@pytest.mark.parametrize("case", EXPRESSIONS, ids=lambda case: case.sql[:40])
def test_expression_matches_hive(query_harness, case):
    assert query_harness.run_job(kind="hive", script=f"SELECT {case.sql}") == case.expected


def test_large_parallel_joins_give_exact_result(query_harness):
    query_harness.put_file("big/f", "".join(f"{n}\x01{n % 7}\x01{n / 10}\n" for n in range(150_000)))
    script = """CREATE EXTERNAL TABLE big (n INT, k INT, x DOUBLE) LOCATION 'big';
        SELECT a.k, count(*), sum(b.x), max(r) FROM big a, (
          SELECT *, row_number() OVER (PARTITION BY k ORDER BY k) AS r FROM big) b
        WHERE a.n = b.n + 7 AND EXISTS (SELECT 1 FROM big c WHERE c.n = a.n) GROUP BY a.k"""
    sizes = [len(range(k + 7, 150_000, 7)) for k in range(7)]
    expected = [(k, size, sum(range(k, 150_000 - 7, 7)) / 10, size) for k, size in enumerate(sizes)]
    rows = [line.split("\t") for line in query_harness.run_job(kind="hive", script=script).splitlines()]
    assert [tuple(map(float, row)) for row in rows] == expected


@pytest.mark.parametrize("case", QUERIES, ids=lambda case: case.sql[:60])
def test_query_matches_hive(query_harness, case):
    for name, text in FILES.items():
        query_harness.put_file(name, text)
    assert query_harness.run_job(kind="hive", script=TABLES + case.sql) == case.expected


def test_manual_lists_exactly_the_supported_functions():
    manual = (Path(__file__).parents[2] / "docs/hive.md").read_text()
    table = manual[manual.index("| Conditions |") :].partition("\n\n")[0]
    assert sorted(" ".join(re.findall(r"`(.*?)`", table)).split()) == FUNCTION_NAMES
