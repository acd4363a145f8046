"""Batch operations over HTTP."""

import io
import socket
from zipfile import ZipFile

import httpx
import pytest

from tests.service.support import assert_problem, finish_request, list_paths, put_object, start_request, submit_job


def build_form(*names):
    return [("files", (name, name.encode())) for name in names]


def read_zip_members(response):
    archive = ZipFile(io.BytesIO(response.raise_for_status().content))
    return [(name, archive.read(name)) for name in archive.namelist()]


def test_batch_upload_and_zip_download_round_trip(each_http):
    stored = each_http.post("/objects?folder=top/d", files=build_form("é.txt", "sub/b"))
    assert [item["path"] for item in stored.json()["items"]] == ["top/d/é.txt", "top/d/sub/b"]
    each_http.put("/objects/top/d/empty/")
    each_http.put("/objects/top/large", content=(large := bytes(range(256)) * 10_000))

    assert read_zip_members(each_http.post("/zip", data={"paths": ["top/large", "top/d"]})) == [
        ("large", large),
        ("d/empty/", b""),
        ("d/sub/b", b"sub/b"),
        ("d/é.txt", "é.txt".encode()),
    ]
    overlapping_paths = ["top/d/empty", "top/d/sub", "top/d/sub/b"]
    assert read_zip_members(each_http.post("/zip", json={"paths": overlapping_paths})) == [
        ("empty/", b""),
        ("sub/b", b"sub/b"),
    ]


@pytest.mark.parametrize(
    ("name", "status"),
    [("/user/admin/x", 403), ("../x", 400), ("./a", 400), ("a/b", 400), ("b/", 400), ("/shared", 409)],
)
def test_one_invalid_name_rejects_whole_batch(each_http, name, status):
    assert each_http.post("/objects", files=build_form("a", name)).status_code == status
    assert list_paths(each_http) == []


@pytest.mark.parametrize("length", [b"Content-Length: 1000", b"Content-Length: %d"])
def test_truncated_form_stores_no_file(each_service, length):
    user = each_service.create_user()
    body = b'--b\r\nContent-Disposition: form-data; name="files"; filename="%s"\r\n\r\nx\r\n'
    body = body % b"a" + body % b"b"
    headers = b"Content-Type: multipart/form-data; boundary=b", length.replace(b"%d", b"%d" % len(body))
    connection = start_request(each_service, user, b"POST /v1/objects", *headers)
    connection.sendall(body)
    connection.shutdown(socket.SHUT_WR)
    assert finish_request(connection)[0] == 400
    assert list_paths(user.http) == []


def test_upload_to_forbidden_directory_is_rejected_before_body_is_read(service, user):
    headers = b"Content-Type: multipart/form-data; boundary=b", b"Content-Length: 1000000000"
    connection = start_request(service, user, b"POST /v1/objects?folder=/user/admin", *headers)
    connection.shutdown(socket.SHUT_WR)
    assert finish_request(connection)[0] == 403


def test_batch_cannot_write_to_reserved_output(http):
    job = submit_job(http, wait=0, mapper="sleep 60", output="d/out")
    assert_problem(http.post("/objects", files=build_form("d/a", "d/out/b")), 409)
    assert_problem(http.post("/copy", json={"files": ["line.txt"], "target": "d/out"}), 409)
    assert http.post("/objects", files=build_form("d/b", "d/out2")).status_code == 201
    http.post(f"/jobs/{job['id']}/cancel")
    assert list_paths(http, "d") == ["d/b", "d/out2"]


def test_batch_upload_honors_overwrite_false(http):
    http.put("/objects/a", content=b"old")
    assert http.post("/objects?overwrite=false", files=build_form("new", "a")).status_code == 409
    assert list_paths(http) == ["a"]
    assert http.get("/objects/a").text == "old"


@pytest.mark.parametrize("name", ["folder", "file/a"])
def test_batch_upload_with_name_conflict_changes_nothing(each_http, name):
    each_http.post("/objects", files=build_form("file", "folder/a", "other"))
    expected_listing = each_http.get("/objects?recursive=true").json()
    assert_problem(each_http.post("/objects", files=build_form("new/a", "other", name)), 409)
    assert each_http.get("/objects?recursive=true").json() == expected_listing


@pytest.mark.parametrize("route", ["/move", "/copy"])
@pytest.mark.parametrize("conflicting_path", ["folder", "to/here"])
def test_name_conflict_is_detected_before_any_file_is_replaced(http, route, conflicting_path):
    http.post("/objects", files=build_form("a", "folder", "to/a", "to/here", "to/folder/x"))
    assert_problem(http.post(route, json={"files": ["a", conflicting_path], "target": "to", "overwrite": True}), 409)
    assert http.get("/objects/to/a").text == "to/a"


@pytest.mark.parametrize(("path", "status"), [("/user/admin", 403), ("/", 403), ("absent", 404)])
def test_zip_rejects_unreadable_path(http, path, status):
    put_object(http, "a")
    assert http.post("/zip", json={"paths": ["a", path]}).status_code == status


def test_batch_delete_with_invalid_path_deletes_nothing(each_http):
    each_http.post("/objects", files=build_form("a", "b", "d/c"))
    for invalid_path, status in [("d", 409), ("absent", 404), ("/user/admin/x", 403), (".", 409)]:
        assert each_http.post("/delete", json={"paths": ["a", invalid_path]}).status_code == status
    assert each_http.post("/delete", json={"paths": ["a", "b"]}).status_code == 204
    assert [item["path"] for item in each_http.get("/objects?recursive=true").json()["items"]] == ["d/c"]


@pytest.mark.parametrize(("route", "remaining_paths"), [("/move", []), ("/copy", ["a", "d/b"])])
def test_batch_copy_or_move_with_invalid_path_changes_nothing(each_http, route, remaining_paths):
    each_http.post("/objects", files=build_form("a", "d/b", "e/a", "to/b"))
    for invalid_path, status in [("d", 409), ("absent", 404), ("e/a", 400), ("d/b", 409)]:
        assert_problem(each_http.post(route, json={"files": ["a", invalid_path], "target": "to"}), status)
    assert list_paths(each_http, "to") == ["to/b"]

    response = each_http.post(route, json={"files": ["a", "d/b"], "target": "to", "overwrite": True})
    assert response.json()["path"] == "to/"
    files = [path for path in list_paths(each_http, recursive=True) if not path.endswith("/")]
    assert files == [*remaining_paths, "e/a", "to/a", "to/b"]
    assert each_http.get("/objects/to/b").text == "d/b"


def test_zip_member_names_have_no_path_traversal(service, user):
    put_object(user.http, "C:%5Cx")
    put_object(user.http, "%5Cx")
    put_object(user.http, "a..b:c")
    # The API rejects such a name, but other tools write to the store too.
    (home,) = service.home.glob(f"*/user/{user.name}")
    (home / "..\\..\\x").touch()
    names = [name for name, _ in read_zip_members(user.http.post("/zip", json={"paths": list_paths(user.http)}))]
    assert names == ["_\\_\\x", "C_\\x", "_x", "a..b:c"]


def test_zip_and_copy_check_etags(each_http):
    listed = each_http.post("/objects", files=build_form("a", "b")).json()["items"]
    versions = {"paths": ["a", "b"], "etags": [item["etag"] for item in listed]}
    assert len(read_zip_members(each_http.post("/zip", json=versions))) == 2
    put_object(each_http, "b", b"new")
    assert "'b' has changed" in assert_problem(each_http.post("/zip", json=versions), 412)["detail"]
    assert_problem(each_http.post("/zip", json=versions | {"etags": ["one"]}), 400)
    assert_problem(each_http.post("/copy", json={"files": ["a", "b"], "etags": versions["etags"], "target": "c"}), 412)


def test_zip_stream_aborts_if_file_is_replaced(each_http):
    # Larger than the socket buffers.
    put_object(each_http, "d/a", bytes(20 << 20))
    put_object(each_http, "d/b", b"old")
    with each_http.stream("POST", "/zip", json={"paths": ["d"]}) as response:
        put_object(each_http, "d/b", b"newer")
        with pytest.raises(httpx.TransportError):
            response.read()
    each_http.delete("/objects/d/a")
