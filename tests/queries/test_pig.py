import gzip

import pytest

from mapmill_jobs.core.errors import ForbiddenError, InvalidRequestError, JobError
from tests.queries.pig_cases import CASES, FILES, LOADS, STORE


@pytest.fixture
def pig(query_harness):
    for name, text in FILES.items():
        query_harness.put_file(name, text)
    return lambda script, **fields: query_harness.run_job(kind="pig", script=script, **fields)


@pytest.mark.parametrize("name", CASES)
def test_stored_output_matches_apache_pig(name, pig, query_harness):
    case = CASES[name]
    pig(LOADS + case.script + STORE.format("stored"))
    assert case.normalize_output(query_harness.read_output("stored")) == case.normalize_output(case.expected)


def test_dump_and_describe_write_output_in_order(pig, query_harness):
    script = "G = group C by city; N = foreach G generate group, count(C) as n; L = LIMIT N 3; DESCRIBE G; DUMP L"
    assert pig(LOADS + "SET default_parallel 4;" + script).splitlines() == [
        "G: {group: chararray,C: {(city: chararray,country: chararray,people: long)}}",
        "(,0)",
        "(lima,1)",
        "(paris,1)",
    ]
    assert query_harness.last_outcome.notes == ["SET default_parallel has no effect."]
    assert query_harness.last_outcome.summary["input_files"] == 1


def test_compressed_store_can_be_loaded_in_same_script(pig, query_harness):
    script = "STORE C INTO 'c.gz'; B = LOAD 'c.gz' AS (a, b, n:int); F = FILTER B BY n < 9; DUMP F;"
    assert pig(LOADS + script) == "(,zz,5)\n"
    assert gzip.decompress((query_harness.home / "c.gz/part-m-00000.gz").read_bytes()).startswith(b"paris\tfr\t")


def test_empty_relation_is_stored(pig, query_harness):
    assert pig(LOADS + "E = FILTER P BY age > 99; STORE E INTO 'none'; DUMP E;") == ""
    assert sorted(path.name for path in (query_harness.home / "none").iterdir()) == ["_SUCCESS", "part-m-00000"]
    with pytest.raises(InvalidRequestError, match="twice"):
        query_harness.validate_job(kind="pig", script=LOADS + "D = DISTINCT P; STORE D INTO 'o'; DUMP D;", output="o")


def test_parameters(pig):
    script = """%default city 'rome'
        %default most 1
        %declare file 'cities.$suffix';
        A = LOAD '$file' USING PigStorage('\\\\u0044'); -- $ignored
        B = FILTER A BY $0 == '${city}' AND $2 < $most;
        C = FOREACH B GENERATE $1, '\\$city';
        DUMP C;"""
    assert pig(script, parameters={"suffix": "csv", "most": 1000, "file": "unused"}) == "(va,$city)\n"


def test_malformed_fields_are_counted(pig, query_harness):
    pig(LOADS + "DUMP P;")
    assert query_harness.last_outcome.summary["unreadable"]["rows"] == 2


def test_multi_row_scalar_fails_with_statement_location(pig):
    with pytest.raises(JobError, match="Line 9, column 1: More than one row"):
        pig(LOADS + "R = FOREACH P GENERATE C.people;\nDUMP R;")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("B = FILTER A BY agee > 1;", "column 17: There is no column 'agee'. Did you mean 'age'?"),
        ("B = FILTER A BY $long > agee;", "column 25: There is no column 'agee'"),
        ("B = FILTER A BY age > $nope;", "column 23: The parameter 'nope' has no value"),
        ("DUMP a;", "column 6: There is no relation 'a'. Did you mean 'A'?"),
        ("B = FOREACH A GENERATE $2;", "column 24: There is no column $2"),
        ("B = FOREACH A GENERATE UPER(name);", "column 24: The function UPER is not supported. Did you mean UPPER?"),
        ("B = FOREACH A GENERATE SUBSTRING(name);", "column 24: SUBSTRING takes: text, start, end."),
        ("B = FOREACH A GENERATE SUM(age);", "column 24: A bag is needed here"),
        ("B = FOREACH A GENERATE name + 1;", "column 24: The types chararray and int are incompatible"),
        ("B = FOREACH A GENERATE (datetime) name;", "column 24: The type 'datetime' is not supported"),
        ("B = FILTER A BY name MATCHES '(?=a).*';", "column 30: In a regular expression, '(?=' is not"),
        ("B = FILTER A BY name MATCHES '\\d';", "column 30: There is no escape \\d"),
        ("B = FILTER A BY name == 'x;", "column 25: This quote is never closed"),
        ("B = LIMIT A 1 DUMP B;", "column 15: 'DUMP' is unexpected here. Is a ';'"),
        ("B = RANK A;", "column 5: 'RANK' is not supported"),
        ("B = SAMPLE A 0.1;", "column 5: 'SAMPLE' is not supported"),
        ("REGISTER udfs.jar;", "column 1: 'REGISTER' is not supported"),
        ("B = LOAD 'people.tsv' AS (m:map[]);", "column 32: '[' is not supported"),
        ("B = LOAD 'people.tsv' USING JsonLoader();", "column 23: Only PigStorage"),
        ("B = LOAD 'peple.tsv';", "column 10: The input 'peple.tsv' does not exist. Did you mean 'people.tsv'?"),
        ("STORE A INTO 'o'; STORE A INTO 'o/';", "column 32: The script already stores into this directory"),
        ("%declare now `date`", "column 14: A parameter cannot come from a command"),
    ],
)
def test_compile_error_reports_line_and_column(pig, line, message):
    with pytest.raises(InvalidRequestError) as raised:
        pig(f"A = LOAD 'people.tsv' AS (name:chararray, age:int);\n{line}\nDUMP A;", parameters={"long": "1" * 12})
    assert str(raised.value).startswith(f"Line 2, {message}")


@pytest.mark.parametrize(
    "script",
    [
        "B = FILTER P BY " + "-" + " -" * 5000 + " age > 0; DUMP B;",
        "P = UNION P, P;" * 60 + "DUMP P;",
        "P = FILTER P BY age > 0;" * 3000 + "DUMP P;",
    ],
    ids=["deep", "wide", "long"],
)
def test_oversized_script_is_rejected(pig, script):
    with pytest.raises(InvalidRequestError, match="several"):
        pig(LOADS + script)


@pytest.mark.parametrize("line", ["A = LOAD '/user/other/x';", "STORE P INTO '/user/other/x';"])
def test_paths_of_other_users_are_forbidden(pig, line):
    with pytest.raises(ForbiddenError, match="Line 8"):
        pig(LOADS + line)
