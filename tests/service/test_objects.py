import hashlib
import io
import random
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote
from zipfile import ZipFile

import psutil
import pytest

from tests.service.support import (
    assert_problem,
    finish_request,
    list_paths,
    put_object,
    run_curl,
    start_request,
    submit_job,
)

# Spans several of the service's chunks, and contains bytes that a form parser would alter.
DATA = b"a=1&b=%20+\r\n\0" + random.Random(1).randbytes(2_500_000)
NAMES = ["día/日本語 😀.txt", "sales, 2024 [final].csv", "a%20b?c#d&e+f", "q\"uo'te", "back\\slash", "*"]


def test_upload_and_download_round_trip(each_http):
    stored = put_object(each_http, "a/b.bin", DATA)
    assert (stored["path"], stored["type"], stored["size"]) == ("a/b.bin", "file", len(DATA))
    assert stored["key"] == each_http.get("/me").json()["home"][1:] + "/a/b.bin"

    get_response, head_response = each_http.get("/objects/a/b.bin"), each_http.head("/objects/a/b.bin")
    assert get_response.content == DATA
    for response in (get_response, head_response):
        assert response.headers["Content-Length"] == str(len(DATA))
        assert response.headers["ETag"] == f'"{stored["etag"]}"'
        assert response.headers["X-Mapmill-Type"] == "file"
        assert "Last-Modified" in response.headers


def test_empty_file_is_stored_and_has_no_range(each_http):
    put_object(each_http, "empty", b"")
    assert each_http.get("/objects/empty").content == b""
    assert_problem(each_http.get("/objects/empty", headers={"Range": "bytes=0-"}), 416)


@pytest.mark.parametrize(
    "arguments",
    [
        ["-T", "data"],
        ["-T", "-"],
        ["-X", "PUT", "--data-binary", "@data"],
        ["-X", "PUT", "--data-binary", "@data", "-H", "Transfer-Encoding: chunked"],
    ],
)
def test_curl_uploads_intact(service, user, tmp_path, arguments):
    (tmp_path / "data").write_bytes(DATA)
    run_curl(service, user, "/objects/data", *arguments, cwd=tmp_path, input=DATA)
    assert run_curl(service, user, "/objects/data") == DATA


def test_malformed_uploads_are_rejected(http):
    assert "-T" in assert_problem(http.put("/objects/a", files={"file": b"x"}), 400)["detail"]
    assert_problem(http.put("/objects/a", content=b"x", headers={"Content-Range": "bytes 5-5/6"}), 400)
    assert_problem(http.put("/objects/a/", content=b"x"), 400)
    assert_problem(http.put("/objects/a?copy_from=b"), 400)
    assert "PUT" in assert_problem(http.post("/objects/a", content=b"x"), 405)["detail"]
    assert list_paths(http) == []


@pytest.mark.parametrize(
    ("header", "body"),
    [
        (b"Content-Length: 100", b"half"),
        (b"Transfer-Encoding: chunked", b"4\r\nhalf\r\n"),
        (b"Transfer-Encoding: chunked", b"8\r\nhalf"),
        (b"Transfer-Encoding: chunked", b"4\r\nhalf\r\nzz\r\n"),
    ],
)
def test_truncated_upload_stores_nothing(each_service, header, body):
    user = each_service.create_user()
    put_object(user.http, "old", b"whole")
    for name in (b"old", b"folder/new"):
        connection = start_request(each_service, user, b"PUT /v1/objects/" + name, header)
        connection.sendall(body)
        connection.shutdown(socket.SHUT_WR)
        status, document = finish_request(connection)
        assert (status, "was truncated" in document["detail"]) == (400, True)
    assert list_paths(user.http, recursive=True) == ["old"]
    assert user.http.get("/objects/old").content == b"whole"


def test_pipelined_requests_are_delimited_correctly(service, user):
    head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {user.token}\r\n"
    requests = [
        f"PUT /v1/objects/a {head}Content-Length: 3\r\n\r\none",
        f"PUT /v1/objects/b {head}Transfer-Encoding: chunked\r\n\r\n1\r\nt\r\n2\r\nwo\r\n0\r\n\r\n",
        f"GET /v1/objects/a {head}\r\n",
        f"PUT /v1/bucket/refused {head}Content-Length: 6\r\n\r\nunread",
    ]
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=30)
    connection.sendall("".join(requests).encode())
    with connection, connection.makefile("rb") as stream:
        responses = stream.read()
    assert re.findall(rb"HTTP/1.1 (\d+)", responses) == [b"201", b"201", b"200", b"403"]
    successful_responses, _, error_response = responses.partition(b"\r\n\r\none")
    assert b"Connection: close" in error_response
    assert b"Connection: close" not in successful_responses
    assert user.http.get("/objects/b").content == b"two"


def test_client_can_read_error_after_sending_whole_rejected_upload(service, user):
    connection = start_request(service, user, b"PUT /v1/bucket/elsewhere", b"Content-Length: 30000000")
    connection.sendall(bytes(30_000_000))
    assert finish_request(connection)[0] == 403


def test_large_transfers_are_not_held_in_memory(service, http):
    def get_resident_bytes():
        processes = psutil.Process(service.process.pid).children(recursive=True)
        return sum(process.memory_info().rss for process in processes if "serve.api" in str(process.cmdline()))

    initial_bytes, samples = get_resident_bytes(), []

    def generate_chunks():
        for _ in range(20):
            yield bytes(10_000_000)
            samples.append(get_resident_bytes())

    put_object(http, "large", generate_chunks())
    with http.stream("GET", "/objects/large") as response:
        samples += [get_resident_bytes() for _ in response.iter_bytes(20_000_000)]
    assert response.num_bytes_downloaded == 200_000_000
    assert max(samples) - initial_bytes < 50_000_000
    http.delete("/objects/large")


def test_range_requests(each_http):
    etag = put_object(each_http, "data", DATA)["etag"]
    size = len(DATA)
    for byte_range, start, stop in [
        ("0-0", 0, 1),
        ("5-2000004", 5, 2_000_005),
        ("2400000-", 2_400_000, size),
        ("-10", size - 10, size),
        ("-9999999", 0, size),
        ("10-9999999", 10, size),
    ]:
        response = each_http.get("/objects/data", headers={"Range": f"bytes={byte_range}", "If-Range": f'"{etag}"'})
        assert response.status_code == 206
        assert response.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{size}"
        assert response.content == DATA[start:stop]

    out_of_range_response = each_http.get("/objects/data", headers={"Range": f"bytes={size}-"})
    assert_problem(out_of_range_response, 416, "bad-range")
    assert out_of_range_response.headers["Content-Range"] == f"bytes */{size}"
    for headers in ({"Range": "bytes=0-1", "If-Range": '"old"'}, {"Range": "bytes=0-1,5-6"}, {"Range": "x"}):
        full_response = each_http.get("/objects/data", headers=headers)
        assert (full_response.status_code, full_response.content) == (200, DATA)


def test_conditional_requests(each_http):
    first_etag = f'"{put_object(each_http, "a", b"first")["etag"]}"'
    assert each_http.get("/objects/a", headers={"If-None-Match": first_etag}).status_code == 304
    assert_problem(each_http.put("/objects/a?overwrite=false", content=b"no"), 409, "conflict")
    assert_problem(each_http.put("/objects/a", content=b"no", headers={"If-None-Match": "*"}), 412)
    assert each_http.put("/objects/a", content=b"second", headers={"If-Match": first_etag}).is_success
    assert_problem(each_http.put("/objects/a", content=b"no", headers={"If-Match": first_etag}), 412, "changed")
    assert_problem(each_http.get("/objects/a", headers={"If-Match": first_etag}), 412, "changed")
    assert each_http.get("/objects/a", headers={"If-None-Match": first_etag}).content == b"second"


def test_read_during_overwrites_returns_one_complete_version(http):
    versions = [b"a" * 300_000, b"b" * 200_000]
    put_object(http, "busy", versions[0])
    with ThreadPoolExecutor() as executor:
        writer = executor.submit(lambda: [put_object(http, "busy", version) for version in versions * 15])
        while not writer.done():
            assert http.get("/objects/busy").content in versions
    writer.result()


def test_special_characters_in_names_round_trip(each_http):
    for name in NAMES:
        assert put_object(each_http, quote(name), name.encode())["path"] == name
    assert list_paths(each_http, recursive=True) == sorted(NAMES)
    for name in NAMES:
        assert each_http.get("/objects/" + quote(name, safe="")).content == name.encode()


def test_url_accepts_raw_utf8_and_rejects_other_encodings(service, user):
    status, stored = finish_request(start_request(service, user, "PUT /v1/objects/año/àÅ".encode()))
    assert (status, stored["path"]) == (201, "año/àÅ")
    status, page = finish_request(start_request(service, user, "GET /v1/objects?folder=año".encode()))
    assert [item["path"] for item in page["items"]] == ["año/àÅ"]
    for url in ("/objects/a%F1o", "/objects/a%00b", "/objects/a%0Ab", "/objects/" + "x" * 2000):
        assert_problem(user.http.put(url), 400, "invalid")


def test_equivalent_paths_resolve_to_same_object(service, user):
    key = put_object(user.http, "a/b", b"same")["key"]
    for url in (f"/bucket/{key}", f"/objects//{key}", f"/objects/%2F{key}", f"/objects/hdfs:///{key}"):
        assert user.http.get(url).content == b"same"
    shared = user.http.put(f"/bucket/shared/{user.name}", content=b"ours").json()
    assert shared["path"] == f"/shared/{user.name}"
    assert service.http.get("/objects/" + shared["path"]).content == b"ours"
    assert user.http.delete("/bucket/" + shared["key"]).status_code == 204


def test_an_object_is_never_active_content(http):
    http.put("/objects/x%22;.html", content=b"<script>", headers={"Content-Type": "text/html"})
    headers = http.get("/objects/x%22;.html").headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"] == "attachment; filename*=UTF-8''x%22%3B.html"
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in headers["Content-Security-Policy"]


def test_listing_by_level_and_in_pages(each_http):
    for path in ("out/a", "out/sub/b", "out2/c", "top"):
        put_object(each_http, path)
    assert each_http.put("/objects/out/empty/").json()["type"] == "folder"
    assert list_paths(each_http) == ["out/", "out2/", "top"]
    assert list_paths(each_http, "out") == list_paths(each_http, "out/") == ["out/a", "out/empty/", "out/sub/"]
    assert list_paths(each_http, "top") == ["top"]
    assert list_paths(each_http, "out/empty") == []
    assert each_http.get("/objects/out").json() == each_http.get("/objects/?folder=out").json()
    assert assert_problem(each_http.get("/objects?folder=ou"), 404, "not-found")["field"] == "folder"
    assert assert_problem(each_http.get("/objects?cursor=!"), 400)["field"] == "cursor"
    assert "'recursive'" in assert_problem(each_http.get("/objects?recursve=true"), 400)["detail"]

    pages, cursor = [], ""
    while cursor is not None:
        page = each_http.get("/objects", params={"recursive": True, "limit": 2, "cursor": cursor}).json()
        pages.append([item["path"] for item in page["items"]])
        cursor = page["next"]
    assert pages == [["out/a", "out/empty/"], ["out/sub/b", "out2/c"], ["top"]]


def test_info_and_checksums(each_http):
    stored = put_object(each_http, "d/f", DATA)
    assert each_http.get("/objects/d/f?info=true").json()["etag"] == stored["etag"]
    assert "sha256" not in stored
    assert each_http.get("/objects/?info=true").json()["type"] == "folder"
    listed = each_http.get("/objects?folder=d&checksum=true").json()["items"][0]
    assert listed["sha256"] == hashlib.sha256(DATA).hexdigest()
    assert each_http.get("/objects/d/f?info=true&checksum=true").json()["sha256"] == listed["sha256"]


def test_root_listing_hides_private_directory(each_service):
    admin = each_service.http
    admin.post("/jobs", data={"mapper": "cat"}, files={"input": ("a", b"a\n")}).raise_for_status()
    put_object(admin, "/!first")
    put_object(admin, "last")
    assert list_paths(admin, "/.mapmill")
    for recursive in (False, True):
        listed = list_paths(admin, "/", recursive=recursive)
        assert listed[0] == "/!first"
        assert len(listed) > 1
        assert not [path for path in listed if ".mapmill" in path]


def test_name_cannot_be_both_file_and_directory(each_http):
    put_object(each_http, "folder/file")
    for path in ("folder", "folder/file/below", "folder/file/", "/shared"):
        assert_problem(each_http.put(f"/objects/{path}"), 409, "conflict")


def test_delete_files_and_directories(each_http):
    for path in ("out/a", "out/sub/b", "out2/c"):
        put_object(each_http, path)
    assert assert_problem(each_http.delete("/objects/out"), 409)["field"] == "recursive"
    assert each_http.delete("/objects/out?recursive=true").status_code == 204
    assert list_paths(each_http, recursive=True) == ["out2/c"]
    assert each_http.delete("/objects/out2/c").status_code == 204
    assert each_http.delete("/objects/out2/").status_code == 204
    assert_problem(each_http.delete("/objects/out2"), 404)


def test_protected_directories_cannot_be_deleted_or_moved(service, user):
    put_object(user.http, "kept")
    for path in ("", "/", "/user", f"/user/{user.name}", "/shared/", "/.mapmill", "hdfs:///"):
        assert_problem(service.http.delete(f"/objects/{path}?recursive=true"), 403)
        assert_problem(service.http.post("/move", json={"source": path or ".", "target": "t"}), 403)
    assert_problem(user.http.delete("/objects/?recursive=true"), 403)
    assert list_paths(user.http) == ["kept"]


def test_move_and_copy_files_and_directories(each_http):
    put_object(each_http, "d/one", b"1")
    put_object(each_http, "d/sub/two", b"2")
    assert each_http.post("/copy", json={"source": "d", "target": "e"}).json()["path"] == "e/"
    assert each_http.post("/move", data={"source": "d/one", "target": "uno"}).json()["size"] == 1
    assert each_http.post("/move", json={"source": "d", "target": "f/g"}).is_success
    assert list_paths(each_http, recursive=True) == ["e/one", "e/sub/two", "f/g/sub/two", "uno"]

    for action in ("/move", "/copy"):
        assert assert_problem(each_http.post(action, json={"source": "no", "target": "x"}), 404)["field"] == "source"
        for source, target in [("uno", "e/sub/two"), ("f", "e")]:
            assert (
                "overwrite"
                in assert_problem(each_http.post(action, json={"source": source, "target": target}), 409)["detail"]
            )
        for source, target in [("uno", "e"), ("e", "uno"), ("e", "e/sub/x"), ("uno", "uno"), ("e/sub", "e")]:
            assert_problem(each_http.post(action, json={"source": source, "target": target} | {"overwrite": True}), 409)
    assert list_paths(each_http, recursive=True) == ["e/one", "e/sub/two", "f/g/sub/two", "uno"]

    each_http.post("/move", json={"source": "uno", "target": "e/sub/two", "overwrite": True})
    assert each_http.get("/objects/e/sub/two").content == b"1"


def test_merge_rejects_stale_parts_but_resumes_interrupted_move(http):
    for path in ("old/o/part-00000", "old/o/part-00001", "left/o/part-00001"):
        put_object(http, path, b"old")
    put_object(http, "new/o/part-00000", b"newer")

    for action in ("/copy", "/move"):
        rejected = http.post(action, json={"source": "new", "target": "old", "overwrite": True})
        assert "'old/o/part-00001'" in assert_problem(rejected, 409)["detail"]
    assert http.get("/objects/old/o/part-00000").content == b"old"
    assert http.post("/move", json={"source": "left", "target": "old", "overwrite": True}).is_success


def test_write_to_reserved_output_is_rejected(http):
    job = submit_job(http, wait=0, mapper="sleep 60", output="reports/out")
    for path in ("reports/out/part-00000", "reports/out", "reports"):
        assert_problem(http.put(f"/objects/{path}"), 409)
    put_object(http, "reports/out2")
    http.post(f"/jobs/{job['id']}/cancel?wait=30")


def test_listing_never_shows_partial_commit(each_http):
    def commit_output(reducers):
        assert submit_job(each_http, output="out", reducers=reducers, overwrite=True)["state"] == "succeeded"

    commit_output(2)
    with ThreadPoolExecutor() as executor:
        committer = executor.submit(lambda: [commit_output(reducers) for reducers in (8, 2)])
        while not committer.done():
            listed = list_paths(each_http, "out")
            assert (listed[0], len(listed) - 1) in [("out/_SUCCESS", 2), ("out/_SUCCESS", 8)]
            if (zip_response := each_http.post("/zip", json={"paths": ["out"]})).status_code != 412:
                assert len(ZipFile(io.BytesIO(zip_response.content)).namelist()) - 1 in (2, 8)
    committer.result()


def test_response_with_unread_request_body_sends_connection_close(service):
    http = service.create_user().http
    rejected = http.put("/bucket/user/admin/x", content=b"x" * 3_000_000)
    stored = http.put("/objects/x", content=b"x" * 3_000_000)

    assert (rejected.status_code, rejected.headers["Connection"]) == (403, "close")
    assert (stored.status_code, stored.headers["Connection"]) == (201, "keep-alive")
