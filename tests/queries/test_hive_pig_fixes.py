"""Applying the fix that a Hive or Pig error suggests makes the job succeed."""

import re

import pytest

from mapmill_jobs.core.errors import JobError, RequestError

HIVE_TABLE = "CREATE EXTERNAL TABLE t (s STRING, n INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION 'in';"
PIG_LOAD = "A = LOAD 'in' USING PigStorage(',') AS (s:chararray, n:int); N = LOAD 'in' USING PigStorage(',');"
MULTI_DELIMITER = (
    "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.MultiDelimitSerDe' WITH SERDEPROPERTIES ('field.delim' = '||')"
)
DELIMITED = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','"
CSV_PROPERTIES = "WITH SERDEPROPERTIES ('separatorChar' = ',')"
SELECT_U = "; SELECT * FROM u"

# A script with `«wrong→fixed»` parts, the expected hint, and the output of the fixed script.
HIVE_CASES = [
    (f"CREATE TABLE u (s STRING, n INT) «→{DELIMITED}» LOCATION 'in'{SELECT_U}", DELIMITED, "7\t2\n"),
    (
        "CREATE TABLE u (s STRING, n INT) ROW FORMAT SERDE 'OpenCSVSerde' "
        f"«WITH SERDEPROPERTIES ('separatorChar' = '|')→{CSV_PROPERTIES}» LOCATION 'in'{SELECT_U}",
        CSV_PROPERTIES,
        "7\t2\n",
    ),
    (
        f"CREATE TABLE u «ROW FORMAT DELIMITED FIELDS TERMINATED BY '||'→{MULTI_DELIMITER}» "
        f"AS SELECT * FROM t{SELECT_U}",
        MULTI_DELIMITER,
        "7\t2\n",
    ),
    (f"CREATE TABLE u «→STORED AS PARQUET» AS SELECT 'a\\nb' AS s{SELECT_U}", "STORED AS PARQUET", "a\nb\n"),
    (f"CREATE TABLE u AS SELECT «NULL→CAST(NULL AS STRING)» AS s{SELECT_U}", "CAST(NULL AS STRING)", "NULL\n"),
    (
        f"CREATE TABLE u «→STORED AS PARQUET» AS SELECT {'array(' * 7}1{')' * 7} AS a; SELECT size(a) FROM u",
        "Store it as Parquet",
        "1\n",
    ),
    (f"SELECT «a→a[0]» FROM (SELECT {'array(' * 9}1{')' * 9} AS a) u", "inner fields", f"{'[' * 8}1{']' * 8}\n"),
    ("CREATE TABLE «→IF NOT EXISTS» t (n INT); SELECT n FROM t", "write IF NOT EXISTS", "2\n"),
    ("DROP «VIEW→TABLE» t; SELECT 1", "Use DROP TABLE", "1\n"),
    ("CREATE DATABASE d; CREATE TABLE d.u (n INT); DROP DATABASE d «→CASCADE»; SELECT 1", "add CASCADE", "1\n"),
    ("INSERT OVERWRITE «LOCAL→» DIRECTORY 'd' SELECT 1; SELECT 1", "Leave out LOCAL", "1\n"),
    (f"CREATE TABLE u (s STRING); LOAD DATA «LOCAL→» INPATH 'in' INTO TABLE u{SELECT_U}", "leave out LOCAL", "7,2\n"),
    (r"SELECT split('a|b', '«|→\\|»')", r"write a literal | as \\|", '["a","b"]\n'),
    ("SELECT «1 | 2 & 3→1 | (2 & 3)»", "Add parentheses", "3\n"),
    ("SELECT «s→CAST(s AS INT)» DIV 2 FROM t", "Use CAST", "3\n"),
    ("SELECT «size→length»(s) FROM t", "use length", "1\n"),
    ("SELECT «→t.»n FROM t JOIN t u", "Put its table's name before it", "2\n"),
    ("SELECT rank() «→OVER (ORDER BY n)» FROM t", "add OVER", "1\n"),
    ("SELECT «lenght→length»(s) FROM t", "Did you mean 'length'", "1\n"),
]
PIG_CASES = [
    ("R = LOAD 'in' «→USING PigStorage(',')» AS (a, b);", "USING PigStorage(',')", "(7,2)\n"),
    ("R = FOREACH A GENERATE «→(double)» s + 1;", "cast it: (double) s", "(8.0)\n"),
    ("R = FOREACH A GENERATE UPPER(«→(chararray)» n);", "(chararray) x", "(2)\n"),
    ("R = FOREACH N GENERATE SIZE(«*→TOTUPLE(*)»);", "Write TOTUPLE(*)", "(2)\n"),
    ("G = GROUP A ALL; R = FOREACH G GENERATE MAX(A«→.s»);", "as in A.s", "(7)\n"),
    ("«→G = GROUP A ALL;» R = FOREACH «A→G» GENERATE SUM(«→A.»n);", "GROUP the rows first", "(2)\n"),
    ("«→B = A;» R = JOIN A BY n, «A→B» BY n;", "as in B = A", "(7,2,7,2)\n"),
    (
        "B = LOAD 'in' USING PigStorage(',') «→AS (a, b)»; R = JOIN A BY s LEFT, B BY $0;",
        "Give each a schema with AS",
        "(7,2,7,2)\n",
    ),
    (r"R = FILTER A BY s MATCHES '«\d→\\d»';", r"twice: \\d", "(7,2)\n"),
    ("R = FOREACH A GENERATE 10000000000000000000«→.0»;", "Add .0", "(1.0E19)\n"),
    ("STORE A INTO 'o.«bz2→gz»'; R = A;", "End the name in .gz", "(7,2)\n"),
]


@pytest.mark.parametrize(
    ("kind", "script", "hint", "expected"),
    [pytest.param("hive", HIVE_TABLE + script, *rest, id=script[:40]) for script, *rest in HIVE_CASES]
    + [pytest.param("pig", f"{PIG_LOAD} {script} DUMP R;", *rest, id=script[:40]) for script, *rest in PIG_CASES],
)
def test_fix_makes_the_script_succeed(query_harness, kind, script, hint, expected):
    query_harness.put_file("in/data", "7,2\n")
    wrong, fixed = (re.sub("«(.*?)→(.*?)»", group, script) for group in (r"\1", r"\2"))
    with pytest.raises((RequestError, JobError)) as failure:
        query_harness.run_job(kind=kind, script=wrong)
    fix = failure.value.diagnosis.fix if isinstance(failure.value, JobError) else None
    assert hint in (fix or str(failure.value))
    assert query_harness.run_job(kind=kind, script=fixed) == expected


def test_load_data_succeeds_after_saving_as_utf8(query_harness):
    script = "CREATE TABLE t (name STRING); LOAD DATA INPATH 'names' INTO TABLE t; SELECT * FROM t"
    query_harness.put_file("names", "Zoë\n".encode("cp1252"))
    with pytest.raises(JobError) as failure:
        query_harness.run_job(kind="hive", script=script)
    assert failure.value.diagnosis.fix == "Save it as UTF-8."
    query_harness.put_file("names", "Zoë\n")
    assert query_harness.run_job(kind="hive", script=script) == "Zoë\n"
