"""A job's progress follows what its scripts have read."""

import pytest

from tests.service.support import put_object, submit_job
from tests.support.waiting import wait_until

# 200,000 bytes, which all fit in the script's stdin pipe.
INPUT = b"key\tvalue\n" * 20_000


def get_reading_command(byte_count):
    return f"sh -c 'head -c {byte_count} >/dev/null; sleep 600'"


@pytest.mark.parametrize(
    ("fields", "expected_fraction"),
    [
        ({"mapper": get_reading_command(50_000), "reducers": 0}, 0.25),
        ({"mapper": get_reading_command(200_000), "reducers": 0}, 0.99),
        ({"mapper": "cat", "reducer": get_reading_command(50_000)}, 0.625),
        ({"kind": "shell", "command": get_reading_command(100_000)}, 0.45),
    ],
    ids=["mapper", "mapper after its last read", "reducer", "shell"],
)
def test_progress_counts_only_consumed_input(service, fields, expected_fraction):
    http = service.create_user().http
    put_object(http, "input.txt", INPUT)
    job_id = http.post("/jobs", json={"input": "input.txt", **fields}).raise_for_status().json()["id"]
    try:
        wait_until(lambda: http.get(f"/jobs/{job_id}").json()["progress"]["fraction"] >= expected_fraction)
        assert http.get(f"/jobs/{job_id}").json()["progress"]["fraction"] == expected_fraction
    finally:
        http.post(f"/jobs/{job_id}/cancel")


def test_slow_javascript_mapper_does_not_read_ahead(service):
    http = service.create_user().http
    put_object(http, "input.txt", INPUT)
    put_object(http, "slow.js", b"function map(key, value) { for (;;); }")
    job_id = submit_job(http, wait=0, mapper="slow.js", input="input.txt", reducers=0)["id"]
    try:
        assert wait_until(lambda: http.get(f"/jobs/{job_id}").json()["progress"]["fraction"]) < 0.05
    finally:
        http.post(f"/jobs/{job_id}/cancel")


def test_progress_is_complete_after_success(service):
    assert submit_job(service.create_user().http)["progress"]["fraction"] == 1
