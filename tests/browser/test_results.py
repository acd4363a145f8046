"""A result's table, record count and downloads."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import click_button
from tests.service.support import put_object, submit_job
from tests.support.workbooks import read_workbook


def run_script(page, language, script):
    """Return the texts of the result's headings and cells."""
    page.goto(f"/console#{language.lower()}")
    page.get_by_label(f"{language} script").fill(script)
    click_button(page, "Run")
    records = page.get_by_role("group", name="Records")
    expect(records).to_be_visible()
    return records.locator("th, td").all_text_contents()


@pytest.mark.parametrize("city", ["Paris", "Paris, Texas"])
def test_pig_store_with_a_delimiter_keeps_values_under_their_headings(page, user, city):
    put_object(user.http, "cities", f"{city}\t5\n".encode())
    script = "a = LOAD 'cities' AS (city:chararray, n:int); STORE a INTO 'out' USING PigStorage(',');"
    assert run_script(page, "Pig", script) == ["city", "n", city, "5"]


def test_hive_values_with_tabs_and_newlines_stay_in_their_cells(page):
    script = r"SELECT 'a\tb' AS s, 'c\nd' AS t, CAST(NULL AS STRING) AS u, 7 AS n"
    assert run_script(page, "Hive", script) == ["s", "t", "u", "n", "a\tb", "c\nd", "(null)", "7"]
    click_button(page, "Chart")
    expect(page.locator(".bars .point")).to_have_count(1)


def test_record_count_is_that_of_the_result(page, user):
    put_object(user.http, "orders/a", b"1\n2\n3\n4\n5\n6\n")
    script = """CREATE EXTERNAL TABLE orders (id INT) LOCATION 'orders';
        CREATE TABLE s AS SELECT * FROM orders; SELECT count(*) AS n FROM s"""
    assert run_script(page, "Hive", script) == ["n", "6"]
    expect(page.locator(".status")).to_contain_text("1 record in")


def test_output_downloads_as_its_bytes_and_as_a_workbook(page, user):
    content = b"=HYPERLINK(1)\t007\t12\n"
    put_object(user.http, "in.txt", content)
    page.goto(f"/jobs/{submit_job(user.http, input='in.txt', output='report')['id']}")
    with page.expect_download() as raw:
        page.get_by_role("link", name="Download", exact=True).click()
    assert (raw.value.suggested_filename, raw.value.path().read_bytes()) == ("report.txt", content)
    with page.expect_download() as workbook:
        click_button(page, "Download for Excel")
    assert workbook.value.suggested_filename == "report.xlsx"
    assert read_workbook(workbook.value.path().read_bytes()) == [["=HYPERLINK(1)", "007", 12]]
