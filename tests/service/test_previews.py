import csv
import gzip
import io

import pytest

from mapmill_service.objects.previews import MAX_SKIPPED_BYTES, PAGE_BYTES
from tests.service.support import assert_problem, list_paths, put_object, submit_job

LINES = "".join(f"{number}\tnaïve €{'x' * (number % 50)}\n" for number in range(4000))
ONE_LONG_LINE = "a\n" + "€" * PAGE_BYTES + "\nlast, with no line end"


def get_preview(http, path, **parameters):
    return http.get("/preview", params={"path": path, **parameters}).raise_for_status().json()


def read_pages(http, name, text):
    """Return the pages read forward, and those read backward."""
    forward = [get_preview(http, name)]
    while forward[-1]["next"]:
        forward.append(get_preview(http, name, start=forward[-1]["next"]))
    backward = [get_preview(http, name, end=len(text.encode()))]
    while backward[0]["start"]:
        backward.insert(0, get_preview(http, name, end=backward[0]["start"]))
    return forward, backward


@pytest.mark.parametrize("text", [LINES, ONE_LONG_LINE], ids=["lines", "one long line"])
@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_pages_concatenate_to_file_in_either_direction(each_http, name, text):
    put_object(each_http, name, gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    for pages in read_pages(each_http, name, text):
        assert len(pages) > 2
        assert "".join(page["text"] for page in pages) == text
        assert text == ONE_LONG_LINE or all(page["text"].endswith("\n") for page in pages)


CSV_TEXTS = {
    "multiline cells": "".join(f'{n},"é\n{n},""x""\n{"y" * (n % 90)}"\r\n' for n in range(4000)),
    # Every quote follows a delimiter or a line end, so no part of the file shows which ones open a cell.
    "ambiguous quotes": "".join(f'{n},"{"x" * 99}\n{n},b\n"\n' for n in range(11_000)),
    "stray quotes": "".join(f'{n},5" pipe,"a\n{"x" * 99}"\n' for n in range(11_000)),
    "cells longer than a page": ('1,"' + "a,b\n" * PAGE_BYTES + '"\n') * 3 + '2,"' + "c\n" * PAGE_BYTES + '"',
    "carriage returns": "".join(f'{n},"a\n{"x" * 50}"\r' for n in range(4000)),
}


def parse_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("text", CSV_TEXTS.values(), ids=CSV_TEXTS)
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_csv_pages_hold_whole_records_in_either_direction(http, name, text):
    csv.field_size_limit(1 << 20)
    put_object(http, name, gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    for pages in read_pages(http, name, text):
        assert len(pages) > 2
        assert "".join(page["text"] for page in pages) == text
        assert [row for page in pages for row in parse_csv(page["text"])] == parse_csv(text)


def test_csv_with_an_unclosed_quote_is_paged_by_lines(http):
    put_object(http, "a.csv", b'"' + b"a,b\n" * 3_000_000)
    assert get_preview(http, "a.csv")["next"] == PAGE_BYTES - 3
    assert set(get_preview(http, "a.csv", end=12_000_001)["text"].splitlines()) == {"a,b"}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_utf16_is_decoded_and_end_extends_page(http, name, encoding):
    data = f"\ufeff{LINES}".encode(encoding)
    put_object(http, name, gzip.compress(data) if name.endswith(".gz") else data)
    first = get_preview(http, name)
    rest = get_preview(http, name, start=first["next"], end=1 << 30)
    assert (first["text"] + rest["text"], rest["next"]) == (LINES, None)
    assert_problem(http.get("/preview", params={"path": name, "start": 9, "end": 9}), 400)


def test_last_page_of_huge_file_is_read_by_range(service, user):
    with (service.home / "store" / put_object(user.http, "huge.txt")["key"]).open("r+b") as file:
        file.seek(5 << 30)
        file.write(b"\nthe end\n")
    first = get_preview(user.http, "huge.txt")
    assert (first["text"], first["size"]) == ("x\n", (5 << 30) + 9)
    assert get_preview(user.http, "huge.txt", start=first["next"])["binary"]
    assert get_preview(user.http, "huge.txt", end=first["size"])["text"] == "the end\n"


def test_a_script_is_highlighted_and_data_is_not(http):
    for name in ("a.py", "a.txt"):
        put_object(http, name, b"import sys\r\n# why")
    assert get_preview(http, "a.py", highlight=True)["spans"] == [
        ["keyword", "import"],
        ["", " sys\r\n"],
        ["comment", "# why"],
    ]
    assert get_preview(http, "a.txt", highlight=True)["spans"] is None


def test_invalid_preview_requests_are_rejected(http):
    put_object(http, "folder/broken.gz", b"not gzip at all")
    assert "complete gzip" in assert_problem(http.get("/preview?path=folder/broken.gz"), 400)["detail"]
    out_of_range_response = http.get(f"/preview?path=folder/broken.gz&start={MAX_SKIPPED_BYTES + 1}")
    assert "256 MiB" in assert_problem(out_of_range_response, 400)["detail"]
    assert "is a directory" in assert_problem(http.get("/preview?path=folder"), 400)["detail"]
    assert_problem(http.get("/preview?path=absent"), 404)
    assert_problem(http.get("/preview?path=/user/admin/a"), 403)


def test_listing_filters_by_prefix(each_http):
    for name in (".hidden", "a", "b", "b.txt", "ba/1", "c"):
        put_object(each_http, name)
    assert list_paths(each_http, prefix="b") == ["b", "b.txt", "ba/"]
    assert list_paths(each_http, prefix="ba") == ["ba/"]
    assert list_paths(each_http, prefix=".") == [".hidden"]
    assert list_paths(each_http, prefix="d") == list_paths(each_http, prefix="..") == []
    cursor = each_http.get("/objects?prefix=b&limit=1").json()["next"]
    assert list_paths(each_http, prefix="b", cursor=cursor) == ["b.txt", "ba/"]
    assert_problem(each_http.get("/objects?prefix=../other"), 400)


def test_negative_cursor_returns_log_tail(http):
    job = submit_job(http, mapper="sh -c 'seq 500 >&2'")
    url = f"/jobs/{job['id']}/logs"
    full_log = http.get(url).text
    tail = http.get(url, params={"cursor": -40}, headers={"Accept": "application/json"}).json()
    assert tail == {
        "text": "[map-00000] 499\n[map-00000] 500\n",
        "start": len(full_log) - 32,
        "next": len(full_log),
        "done": True,
    }
    assert http.get(url, params={"cursor": -(10**9)}).text == full_log
