"""The job routes that are used after a submit."""

import io
import tarfile

import pytest

from tests.service.support import assert_problem, put_object, submit_job
from tests.support.waiting import wait_until

TEXT = {"Accept": "text/plain"}
JSON = {"Accept": "application/json"}
FAILING_COMMAND = "sh -c 'echo out of chéese >&2; exit 3'"


@pytest.fixture
def running_job_url(http):
    """The URL of a job that logs a line, then runs until it is cancelled."""
    job = submit_job(http, wait=0, mapper="sh -c 'echo bégun >&2; sleep 120'")
    yield f"/jobs/{job['id']}"
    http.post(f"/jobs/{job['id']}/cancel")


def test_job_fields_are_readable_as_plain_text(http):
    fields = {"input": put_object(http, "in")["path"], "mapper": "cat", "output": "año"}
    job_id = http.post("/jobs?field=id", data=fields).text.removesuffix("\n")
    assert http.get(f"/jobs/{job_id}?wait=60", headers=TEXT).text == "succeeded\n"
    for field, text in {"output": "año", "done": "true", "progress.maps": "1", "error.message": ""}.items():
        assert http.get(f"/jobs/{job_id}", params={"field": field}).text == text + "\n"

    assert "'state'" in assert_problem(http.post("/jobs?field=stat", data=fields), 400)["detail"]
    assert len(http.get("/jobs").json()["items"]) == 1


def test_wait_timeout_returns_unfinished_job(http, running_job_url):
    response = http.get(f"{running_job_url}?wait=0.2")
    assert (response.status_code, response.json()["done"]) == (200, False)
    assert response.elapsed.total_seconds() >= 0.2
    for wait in ("-1", "nan", "soon"):
        assert assert_problem(http.get(f"{running_job_url}?wait={wait}"), 400)["field"] == "wait"
    assert_problem(http.get(f"{running_job_url}/output"), 409)


@pytest.mark.parametrize("compress", [None, "gzip"])
def test_output_concatenates_parts_in_order(each_http, compress):
    for number in range(3):
        put_object(each_http, f"in/{number}", f"{number}\té\n".encode())
    job = submit_job(each_http, input="in", reducers=0, compress=compress)
    response = each_http.get(f"/jobs/{job['id']}/output")
    assert response.text == "0\té\n1\té\n2\té\n"
    assert response.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert response.headers["X-Content-Type-Options"] == "nosniff"

    each_http.delete(f"/objects/{job['output']}?recursive=true")
    assert_problem(each_http.get(f"/jobs/{job['id']}/output"), 409)


def test_failure_appears_in_job_log_output_tasks_and_replay(each_http):
    job = submit_job(each_http, mapper=FAILING_COMMAND, attempts=2)
    url = f"/jobs/{job['id']}"
    assert job["state"] == "failed"
    assert "out of chéese" in job["error"]["stderr"]
    assert "out of chéese" in each_http.get(f"{url}/logs").text
    assert job["error"]["message"] in assert_problem(each_http.get(f"{url}/output"), 409)["detail"]

    first = each_http.get(f"{url}/tasks?limit=1").json()
    second = each_http.get(f"{url}/tasks", params={"cursor": first["next"]}).json()
    attempts = [(task["id"], task["attempt"], task["state"]) for task in first["items"] + second["items"]]
    assert attempts == [("map-00000", 1, "failed"), ("map-00000", 2, "failed")]

    with tarfile.open(fileobj=io.BytesIO(each_http.get(f"{url}/replay").content)) as replay:
        assert any(name.endswith("replay.sh") for name in replay.getnames())


def test_a_log_can_be_followed_until_the_job_ends(http, running_job_url):
    with http.stream("GET", f"{running_job_url}/logs?follow=true") as response:
        lines = response.iter_lines()
        assert any("bégun" in line for line in lines)
        assert not http.get(running_job_url).json()["done"]
        assert http.post(f"{running_job_url}/cancel?wait=30").json()["state"] == "cancelled"
        assert not any("bégun" in line for line in lines)


def test_log_can_be_read_by_cursor(http, running_job_url):
    pages = [{"text": "", "next": 0}]

    def read_next_page():
        parameters = {"cursor": pages[-1]["next"], "wait": 30}
        pages.append(http.get(f"{running_job_url}/logs", params=parameters, headers=JSON).json())
        return pages[-1]

    wait_until(lambda: "bégun" in read_next_page()["text"])
    assert not pages[-1]["done"]
    http.post(f"{running_job_url}/cancel")
    wait_until(lambda: read_next_page()["done"])
    assert assert_problem(http.get(f"{running_job_url}/logs?cursor=999999"), 400)["field"] == "cursor"
    assert "".join(page["text"] for page in pages) == http.get(f"{running_job_url}/logs").text


def test_a_rerun_is_a_new_job_and_may_change_fields(http):
    job = submit_job(http, output="out")
    url = f"/jobs/{job['id']}/rerun?wait=60"
    assert_problem(http.post(url), 409, "output-exists")
    rerun_response = http.post(url, data={"overwrite": "true"})
    assert (rerun_response.status_code, rerun_response.json()["state"]) == (202, "succeeded")
    assert rerun_response.json()["id"] != job["id"]


def test_lists_are_filtered_and_paged(each_http):
    submit_job(each_http, name="one")
    failed = submit_job(each_http, name="two", mapper=FAILING_COMMAND, attempts=1)
    submit_job(each_http, name="twö")

    def list_names(**parameters):
        page = each_http.get("/jobs", params=parameters).raise_for_status().json()
        return [job["name"] for job in page["items"]]

    assert list_names() == list_names(state=["failed", "succeeded"]) == ["twö", "two", "one"]
    assert list_names(state="failed") == list_names(state="failed,queued") == ["two"]
    assert list_names(name="tw") == list_names(since=failed["created_at"]) == ["twö", "two"]
    assert list_names(kind="hive") == []
    assert list_names(cursor=each_http.get("/jobs?limit=2").json()["next"]) == ["one"]
    for field, value in {"state": "finished", "cursor": "x", "limit": "0", "name": "\0"}.items():
        assert assert_problem(each_http.get("/jobs", params={field: value}), 400)["field"] == field
