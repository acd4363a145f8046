import gzip
from urllib.parse import quote
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.browser.support import MARKUP, check_page, choose_files, click_button
from tests.service.support import list_paths, put_object


def test_files_and_directories_are_dropped_renamed_downloaded_and_deleted(page, user, tmp_path):
    name = f"{MARKUP} é #1?%2F.txt"
    (tmp_path / "tree/deep").mkdir(parents=True)
    (tmp_path / "tree/empty").mkdir()
    # A browser reads a directory 100 entries at a time.
    for number in range(101):
        (tmp_path / f"tree/deep/{number}").touch()
    (tmp_path / name).write_text(MARKUP)
    page.goto("/files")
    expect(page.get_by_text("Start with your scripts and data")).to_be_visible()

    drag_data = {"items": [], "files": [str(path) for path in tmp_path.iterdir()], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 400, "y": 300, "data": drag_data})
    expect(page.get_by_role("status")).to_have_text("Uploaded 103 files.")
    assert len(list_paths(user.http, "tree/deep")) == 101
    assert list_paths(user.http, "tree") == ["tree/deep/", "tree/empty/"]
    check_page(page)

    page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("group", name="Text")).to_have_text(MARKUP)
    check_page(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download", exact=True).click()
    assert download.value.path().read_text() == MARKUP

    click_button(page, "Rename")
    page.get_by_label("New name").fill("tree/moved.txt")
    page.keyboard.press("Enter")
    page.get_by_role("navigation", name="Path").get_by_role("link", name="tree", exact=True).click()
    for entry_name in ("deep", "empty"):
        page.get_by_label(f"Select {entry_name}").check()
    with page.expect_download() as download:
        click_button(page, "Download as zip")
    assert {f"deep/{number}" for number in range(101)} <= set(ZipFile(download.value.path()).namelist())
    click_button(page, "Delete 2 selected")
    click_button(page, "Delete")
    expect(page.get_by_role("row")).to_have_count(2)
    assert list_paths(user.http, recursive=True) == ["tree/moved.txt"]


@pytest.mark.parametrize("files_before_it", [0, 1000])
def test_an_upload_asks_before_it_replaces_a_file(page, service, user, files_before_it):
    directory = (service.home / "store" / put_object(user.http, "a.txt", b"old")["key"]).parent
    for number in range(files_before_it):
        (directory / str(number)).touch()
    page.goto("/files")
    choose_files(page, {"a.txt": b"refused"})
    click_button(page, "Cancel")
    assert user.http.get("/objects/a.txt").content == b"old"
    choose_files(page, {"a.txt": b"new"})
    click_button(page, "Replace")
    expect(page.get_by_role("status")).to_have_text("Uploaded 1 file.")
    assert user.http.get("/objects/a.txt").content == b"new"


def test_batched_upload_keeps_names_and_continues_after_rejected_file(page, user, expected_errors):
    expected_errors.add(409)
    put_object(user.http, "z/inside")
    names = ["a; b=c é.txt", "it's #1?", 'q"uote%22', "x&y+z"]
    page.goto("/files")
    choose_files(page, {name: name.encode() for name in names})
    expect(page.get_by_role("status")).to_have_text("Uploaded 4 files.")
    assert list_paths(user.http) == [*names, "z/"]

    choose_files(page, {"z": b"", names[0]: b"new"})
    click_button(page, "Replace")
    expect(page.get_by_role("alert")).to_contain_text("Uploaded 1 of 2 files.z: ")
    assert user.http.get(f"/objects/{quote(names[0])}").content == b"new"


def test_large_directory_is_paged_and_searched(page, service, user):
    directory = (service.home / "store" / put_object(user.http, "many/part-000")["key"]).parent
    for number in range(1, 250):
        (directory / f"part-{number:03}").touch()
    page.goto("/files?path=many")
    names = page.locator("td.main")
    expect(names).to_have_count(200)
    click_button(page, "Next")
    expect(names).to_have_text([f"part-{number}" for number in range(200, 250)])
    page.get_by_label("Names starting with").fill("part-12")
    expect(names).to_have_text([f"part-{number}" for number in range(120, 130)])


def test_a_compressed_csv_is_a_paged_table(page, user):
    rows = "".join(f"{'x' * 1000},{number}\r\n" for number in range(100))
    put_object(user.http, "a.csv.gz", gzip.compress(f'place,count\r\n"Oslo, ""old""\ntown",7\r\n{rows}'.encode()))
    page.goto("/files?path=a.csv.gz")
    expect(page.get_by_role("columnheader")).to_have_text(["place", "count"])
    expect(page.get_by_role("row").nth(1).locator("td")).to_have_text(['Oslo, "old"\ntown', "7"])
    click_button(page, "Next")
    expect(page.locator("td").last).to_have_text("99")
    expect(page.get_by_role("columnheader")).to_have_text(["place", "count"])
    click_button(page, "Previous")
    expect(page.locator("td").nth(1)).to_have_text("7")


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-16", "\t")])
def test_a_spreadsheets_csv_is_a_table(page, user, encoding, delimiter):
    put_object(user.http, "a.csv", f'"a, b, c"{delimiter}price\r\nTromsø{delimiter}1,5\r\n'.encode(encoding))
    page.goto("/files?path=a.csv")
    expect(page.locator("th, td")).to_have_text(["a, b, c", "price", "Tromsø", "1,5"])
    expect(page.get_by_text("not UTF-8")).to_be_hidden()


def test_non_utf8_file_shows_warning(page, user):
    put_object(user.http, "a.txt", "Tromsø\n".encode("cp1252"))
    page.goto("/files?path=a.txt")
    expect(page.get_by_text("not UTF-8")).to_be_visible()


def test_an_edit_changes_only_what_was_typed_and_never_a_newer_version(page, user, expected_errors):
    put_object(user.http, "a.py", "\ufeffif é:\r\n    one()".encode())
    page.goto("/files?path=a.py")
    click_button(page, "Edit")
    page.get_by_role("textbox", name="Text").press("Control+End")
    page.keyboard.type("\ntwo()")
    click_button(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert user.http.get("/objects/a.py").content == "\ufeffif é:\r\n    one()\r\n    two()".encode()

    put_object(user.http, "a.py", b"# caf\xe9")
    expected_errors.add(412)
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    click_button(page, "Close")
    click_button(page, "Edit")
    expect(page.get_by_role("alert")).to_contain_text("not UTF-8")
    assert user.http.get("/objects/a.py").content == b"# caf\xe9"


def test_edit_preserves_line_endings(page, user):
    put_object(user.http, "a.csv", sheet := b'name,note\r\nink,"two\nlines"\r\n')
    page.goto("/files?path=a.csv#edit")
    page.get_by_role("textbox", name="Text").press("Control+End")
    page.keyboard.type("pen,\n")
    click_button(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert user.http.get("/objects/a.csv").content == sheet + b"pen,\r\n"


def test_invalid_path_shows_error(page, expected_errors):
    expected_errors.update((400, 403, 404))
    for path, reason in {MARKUP: "There is no file", "../me": "holds '..'", "/user": "out of your"}.items():
        page.goto(f"/files?path={quote(path)}")
        expect(page.get_by_text(reason)).to_be_visible()


def test_csv_pages_show_true_rows_when_cells_span_lines(page, user):
    cell = "first\n" + "false,row\n" * 200
    put_object(user.http, "a.csv", ("id,note\n" + "".join(f'{n},"{cell}"\n' for n in range(100))).encode())
    page.goto("/files?path=a.csv")
    position = page.locator(".position")
    for button in ("Next", "Last", "Previous"):
        previous_position = position.text_content()
        click_button(page, button)
        expect(position).not_to_have_text(previous_position)
        texts = page.get_by_role("group", name="Records").locator("td").all_text_contents()
        assert all(map(str.isdigit, texts[::2]))
        assert set(texts[1::2]) == {cell}
