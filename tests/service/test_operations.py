"""Health, metrics, logs and limits."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from mapmill_service.limits import BURST_SECONDS, MAX_OPEN_REQUESTS
from tests.service.support import assert_problem, finish_request, list_paths, put_object, start_request, submit_job
from tests.support.service import Service
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def limited_service(tmp_path_factory):
    env = {"MAPMILL_REQUESTS_PER_SECOND": 1, "MAPMILL_MAX_UPLOAD_BYTES": 1000}
    with Service(tmp_path_factory.mktemp("strict") / "home", env, arguments=["--no-worker"]) as service:
        yield service


def read_metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(sample.value for sample in samples if (sample.name, sample.labels) == (name, labels))


def test_health_and_readiness_need_no_token(each_service):
    for url in ("/health", "/v1/health", "/v1/health?ready=true"):
        assert each_service.create_client().get(each_service.url + url).json()["status"] == "ok"


def test_broken_store_fails_readiness_but_not_liveness(tmp_path):
    store = tmp_path / "store"
    with Service(tmp_path / "home", {"MAPMILL_STORAGE_URL": store}, arguments=["--no-worker"]) as service:
        store.rename(tmp_path / "gone")
        store.write_text("a file is in the way")
        assert service.create_client().get("/health").is_success
        response = service.create_client().get("/health?ready=true")
        assert str(tmp_path) not in assert_problem(response, 503, "unavailable")["detail"]
        assert response.headers["Retry-After"]


def test_metrics_count_requests_and_jobs(http):
    def read_counts():
        requests = read_metric(http, "mapmill_http_requests_total", operation="submit_job", status="202")
        return requests, read_metric(http, "mapmill_jobs", state="succeeded")

    requests, jobs = read_counts()
    submit_job(http)
    assert read_counts()[0] == requests + 1
    assert read_counts()[1] > jobs
    assert read_metric(http, "mapmill_workers") == 1


def test_runtimes_lists_python_and_sandbox(http):
    document = http.get("/runtimes").json()
    assert any(".py" in runtime["extensions"] and runtime["installed"] for runtime in document["items"])
    assert document["sandbox"]


def test_request_log_has_user_and_job_and_escapes_control_characters(service, user):
    user.http.headers["X-Request-Id"] = f"trace-{user.name}"
    job = submit_job(user.http, wait=0, secrets={"KEY": "hunter2"})
    rejection = user.http.get("/objects/a%0Afake line%1B[2J")
    assert rejection.json()["request_id"] == rejection.headers["X-Request-Id"] == f"trace-{user.name}"

    log = service.log.read_text()
    entries = [json.loads(line) for line in log.splitlines() if f"trace-{user.name}" in line]
    assert [(entry["user"], entry["status"]) for entry in entries] == [(user.name, s) for s in (201, 202, 404)]
    assert entries[1]["job"] == job["id"]
    for text in ("\x1b", "\nfake line", "hunter2", user.token, service.token):
        assert text not in log
    assert " " not in user.http.get("/me", headers={"X-Request-Id": "a b"}).headers["X-Request-Id"]


def test_errors_outside_the_routes_are_problem_documents_too(service, user):
    assert "/v1" in assert_problem(user.http.get(f"{service.url}/v2/jobs"), 404)["detail"]
    assert assert_problem(response := user.http.delete("/jobs"), 405, "method-not-allowed")
    assert response.headers["Allow"] == "GET, HEAD, POST"
    assert_problem(user.http.get("/objects/" + "x" * 10_000), 400)
    status, document = finish_request(start_request(service, user, b"GET /v1/objects/a b"))
    assert (status, document["type"]) == (400, "urn:mapmill:problem:invalid")


def test_upload_over_size_limit_is_rejected(limited_service):
    http = limited_service.create_user().http
    put_object(http, "fits", bytes(1000))
    for content in (bytes(1001), iter([bytes(600)] * 2)):
        rejection = assert_problem(http.put("/objects/large", content=content), 413, "too-large")
        assert "MAPMILL_MAX_UPLOAD_BYTES" in rejection["detail"]
    assert_problem(http.post("/jobs", data={"mapper": "cat"}, files={"input": bytes(1001)}), 413)
    assert list_paths(http) == ["fits"]


def test_rate_limit_is_per_caller(limited_service):
    user, other_user = limited_service.create_user(), limited_service.create_user()
    for flooding_client, expected_status in ((user.http, 200), (limited_service.create_client("wrong"), 401)):
        assert {flooding_client.get("/me").status_code for _ in range(BURST_SECONDS)} == {expected_status}
        rejection = wait_until(
            lambda: (last_response := flooding_client.get("/me")).status_code == 429 and last_response  # noqa: B023
        )
        assert_problem(rejection, 429, "rate-limited")
        assert int(rejection.headers["Retry-After"]) >= 1
        assert other_user.http.get("/me").is_success


def test_long_polls_and_stalled_uploads_do_not_block_other_requests(service, user):
    job = submit_job(user.http, wait=0, mapper="sleep 120")
    line = f"GET /v1/jobs/{job['id']}?wait=90".encode()
    uploads = [start_request(service, user, b"PUT /v1/objects/%d" % n, b"Content-Length: 2") for n in range(8)]
    waiting_connections = [start_request(service, user, line) for _ in range(MAX_OPEN_REQUESTS - len(uploads) - 1)]
    assert user.http.get(f"/jobs/{job['id']}").is_success

    def is_over_the_limit():
        waiting_connections.append(start_request(service, user, line))
        return user.http.get("/me").status_code == 429

    wait_until(is_over_the_limit)
    assert service.http.post(f"/jobs/{job['id']}/cancel").is_success
    responses = [finish_request(connection) for connection in waiting_connections]
    assert [job["state"] for status, job in responses if status == 200].count("cancelled") >= 200
    for connection in uploads:
        connection.sendall(b"ok")
        assert finish_request(connection)[0] == 201
    assert user.http.get("/me").is_success
