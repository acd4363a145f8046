"""A job's output as an .xlsx file, read back with an independent library."""

import io
from zipfile import ZipFile

import pytest

from tests.service.support import assert_problem, put_object, submit_job
from tests.support.workbooks import read_workbook

TEXTS = [
    "=HYPERLINK(1)",
    "{=1+1}",
    "+1",
    "@SUM(A1)",
    "007",
    "00.5",
    "1234567890123456",
    "12345678901234567890.12",
    "12E3",
    "1e-999",
    "2024-03-01",
    "TRUE",
    "NULL",
    " 5",
    "http://localhost/",
    '"quoted',
    "<r><t>markup</t></r>",
    "_x0041_ & \x01 é 😀",
    "x" * 32_767,
]
NUMBERS = ["0", "-12", "21.50", "123456789012345", "0.3333333333333333", "1.5E10", "1e-05"]


def get_workbook(http, job):
    return http.get(f"/jobs/{job['id']}/output?format=xlsx")


def read_rows(response):
    assert response.status_code == 200, response.text
    return read_workbook(response.content)


def copy_to_output(http, content):
    put_object(http, "input.txt", content)
    return submit_job(http, input="input.txt", reducers=0, output="report")


def run_script(http, kind, script):
    return http.post("/jobs?wait=60", json={"kind": kind, "script": script}).raise_for_status().json()


def test_text_stays_text_and_numbers_become_numbers(http):
    content = "".join(f"key\t{field}\n" for field in TEXTS + NUMBERS).encode()
    job = copy_to_output(http, content)
    response = get_workbook(http, job)
    assert read_rows(response) == [["key", value] for value in [*TEXTS, *map(float, NUMBERS)]]
    assert b"<f" not in ZipFile(io.BytesIO(response.content)).read("xl/worksheets/sheet1.xml")
    assert response.headers["Content-Disposition"].endswith("report.xlsx")
    assert http.get(f"/jobs/{job['id']}/output").content == content


@pytest.mark.parametrize("text", ["plain", "a\tb\nc"])
def test_query_columns_give_the_header_and_the_types(http, text):
    script = f"SELECT {text!r} AS s, '12' AS code, CAST(NULL AS INT) AS gap, 12 AS n, 9007199254740993 AS id"
    assert read_rows(get_workbook(http, run_script(http, "hive", script))) == [
        ["s", "code", "gap", "n", "id"],
        [text, "12", "", 12, "9007199254740993"],
    ]


def test_pig_output_is_split_by_its_own_syntax(http):
    load = "a = LOAD 'cities' AS (city:chararray, n:int); "
    put_object(http, "cities", b"Paris\t5\n")
    for statement in ("DUMP a;", "STORE a INTO 'out' USING PigStorage(',');"):
        job = run_script(http, "pig", load + statement)
        assert read_rows(get_workbook(http, job)) == [["city", "n"], ["Paris", 5]]
    put_object(http, "cities", b"Paris, Texas\t5\n")
    job = run_script(http, "pig", load + "DUMP a;")
    assert "Use STORE" in assert_problem(get_workbook(http, job), 409)["detail"]


@pytest.mark.parametrize(
    ("content", "status", "expected_text"),
    [
        (b"a\n" * 1_048_577, 413, "1,048,576 rows"),
        (b"a\t" * 16_384 + b"a\n", 413, "16,384 columns"),
        (b"a\n" + "😀".encode() * 16_384 + b"\n", 413, "32,767 characters in a cell of row 2"),
        ((b"\t" * 10_000 + b"\n") * 1000, 413, "10,000,000 cells"),
        (b"a\ncaf\xe9\n", 409, "Line 2 of the output is not UTF-8"),
    ],
    ids=["rows", "columns", "cell length", "cells", "encoding"],
)
def test_output_that_a_workbook_cannot_hold_is_rejected(http, content, status, expected_text):
    assert expected_text in assert_problem(get_workbook(http, copy_to_output(http, content)), status)["detail"]


def test_workbook_of_another_users_job_is_not_found(http, service):
    assert_problem(get_workbook(service.create_user().http, submit_job(http)), 404)
