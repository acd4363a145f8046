"""Finding the service, keeping tokens safe, and surviving a bad network."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import pytest

from mapmill import Client, Conflict, LocalError, NotFound, ServiceError, Unauthorized, Unreachable
from mapmill.transport import _create_pool
from tests.support.command_line import read_directory_files, write_files
from tests.support.relay import Relay
from tests.support.waiting import wait_until

BIG = os.urandom(5 << 20)


@pytest.fixture
def relay(service):
    with Relay(service.port) as running:
        yield running


@pytest.fixture
def relayed(relay, sdk_user, workdir):
    with Client(relay.url, sdk_user.token) as client:
        yield client


def test_the_services_own_machine_needs_no_configuration(service, monkeypatch):
    monkeypatch.setenv("MAPMILL_HOME", str(service.home))
    assert Client().users.me()["name"] == "admin"
    assert Client(service.url + "/v1/").users.me()["name"] == "admin"
    assert repr(Client()) == f"Client({service.url!r})"


def test_the_homes_token_goes_to_no_other_address(service, relay, monkeypatch):
    monkeypatch.setenv("MAPMILL_HOME", str(service.home))
    monkeypatch.setenv("MAPMILL_URL", relay.url)
    with pytest.raises(Unauthorized, match=f"mapmill login {relay.url}"):
        Client().users.me()
    assert [headers["Authorization"] for _, _, headers in relay.calls] == [None]


def test_a_proxy_is_not_used_for_this_machine(service, relay, monkeypatch):
    monkeypatch.setenv("http_proxy", relay.url)
    monkeypatch.setenv("no_proxy", "")
    assert Client(service.url, service.token).users.me()["name"] == "admin"
    assert relay.calls == []


def test_the_proxy_is_chosen_for_another_machine_unless_that_is_exempt(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://me:p%40ss@127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", "near.invalid")
    # A pool connects to nothing until it is used.
    assert _create_pool("https://near.invalid").proxy is None
    assert _create_pool("https://far.invalid").proxy_headers == {"proxy-authorization": "Basic bWU6cEBzcw=="}


def test_a_redirect_is_not_followed(relay, relayed):
    relay.faults = [307]
    with pytest.raises(ServiceError):
        relayed.users.me()
    assert len(relay.calls) == 1


@pytest.mark.parametrize("url", ["localhost:8470", "ftp://x", "http://x:port", "http://me:secret@x"])
def test_invalid_url_is_rejected(url):
    with pytest.raises(LocalError, match="address") as raised:
        Client(url, "token")
    assert "secret" not in str(raised.value)


def test_connection_error_explains_how_to_start_the_service(monkeypatch):
    monkeypatch.setattr("mapmill.transport._FIRST_CONTACT_SECONDS", 0.1)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match=r"refused.*mapmill serve"):
            Client(f"http://127.0.0.1:{unlistening.getsockname()[1]}", "token").users.me()


def test_long_retries_are_announced_once_and_brief_ones_are_not(relay, relayed, caplog, monkeypatch):
    relay.faults = [503]
    relayed.users.me()
    assert not caplog.messages

    monkeypatch.setattr("mapmill.watchdog.SILENT_SECONDS", 0.5)
    relay.faults = [503] * 5
    relayed.users.me()
    assert caplog.messages == ["Not now. Trying again for up to 60 s."]


@pytest.mark.parametrize("call", [lambda client: client.users.me(), lambda client: client.objects.copy("a", "b")])
def test_a_hung_service_is_announced_long_before_the_timeout(relay, caplog, monkeypatch, call):
    monkeypatch.setattr("mapmill.watchdog.SILENT_SECONDS", 0.05)
    relay.faults = ["hang"] * 1000
    with ThreadPoolExecutor(1) as thread:
        calling = thread.submit(call, Client(relay.url, "token"))
        wait_until(lambda: caplog.messages)
        assert not calling.done()
        relay.faults = [400] * 1000
        relay.closing.set()
    assert caplog.messages[0] == f"{relay.url} is not responding. Still waiting; Ctrl-C cancels."


def test_long_wait_on_healthy_service_logs_no_warning(relay, relayed, caplog, monkeypatch):
    monkeypatch.setattr("mapmill.watchdog.SILENT_SECONDS", 1)
    job = relayed.submit(kind="shell", command="sleep 600")
    wait_until(lambda: job.refresh(wait=2.5) and any("health" in path for _, path, _ in relay.calls))
    job.cancel()
    assert not caplog.messages


def test_a_silent_service_times_out(relay):
    relay.faults = ["hang"] * 10
    with pytest.raises(Unreachable, match="timed out"):
        Client(relay.url, "token", timeout=0.1).users.me()


def test_submit_with_lost_response_creates_one_job(relay, relayed):
    write_files(".", {"in": "x\n"})
    relay.faults = ["drop", 503, 429, "cut"]

    job = relayed.submit(input=Path("in"), mapper="cat")

    assert [method for method, _, _ in relay.calls] == ["POST"] * 5
    assert [listed.id for listed in relayed.jobs()] == [job.id]
    assert job.read() == b"x\t\n"


def test_non_idempotent_request_is_not_retried(relay, relayed):
    relayed.objects.write("a", "x")
    relay.faults = ["drop"]
    with pytest.raises(Unreachable, match="may have taken effect"):
        relayed.objects.move("a", "b")
    assert len(relay.calls) == 2


def test_truncated_download_is_resumed(relay, relayed):
    relayed.objects.write("big", BIG)
    relay.faults = ["cut", "cut"]
    assert relayed.objects.read("big") == BIG
    assert relay.calls[-1][2]["Range"]


def test_a_file_replaced_during_a_download_leaves_the_local_file_as_it_was(relay, relayed, sdk, workdir):
    sdk.objects.write("big", BIG)
    write_files(".", {"big": "old"})
    relay.faults = [None, "cut"]
    with pytest.raises(Conflict):
        relayed.download("big", overwrite=True, on_progress=lambda *_: sdk.objects.write("big", BIG[::-1]))
    assert read_directory_files(workdir) == {"big": b"old"}


def test_truncated_output_raises(relay, relayed):
    relayed.objects.write("in", "a\t1\nb\t2\n")
    job = relayed.submit(input="in", mapper="cat").wait()
    relay.faults = ["cut"]
    with pytest.raises(Unreachable, match="was interrupted"):
        list(job.records("key, n:long"))


def test_the_token_of_one_service_is_not_sent_to_another(relay, service, cli, sdk_user, monkeypatch):
    monkeypatch.setenv("MAPMILL_URL", service.url)
    monkeypatch.setenv("MAPMILL_TOKEN", sdk_user.token)
    assert Client(f"{service.url}/v1/").users.me()["name"] == sdk_user.name
    with pytest.raises(Unauthorized, match="no token"):
        Client(relay.url).users.me()
    cli("login", relay.url, input="typed\n", status=1)
    assert [headers["Authorization"] for _, _, headers in relay.calls] == [None, "Bearer typed"]


def test_pages_are_fetched_only_as_needed(relay, relayed):
    item = {"path": "a", "key": "a", "size": 0, "etag": ""}
    relay.faults = [{"items": [item] * 2, "next": "more"}, {"items": [item], "next": None}]
    listing = relayed.objects.list()
    assert (len(list(islice(listing, 2))), len(relay.calls)) == (2, 1)
    assert (len(list(listing)), len(relay.calls)) == (1, 2)
    assert relay.calls[1][1].endswith("cursor=more")


def test_schedule_and_runs_are_created_once_despite_lost_responses(relay, relayed):
    relayed.objects.write("in", "x\n")
    relay.faults = ["drop", None] * 3
    made = relayed.schedules.create({"input": "in", "mapper": "cat"}, cron="@yearly")
    relayed.schedules.run(made["id"])
    relayed.schedules.backfill(made["id"], "2020-01-01", "2020-01-01", again=True)
    assert [schedule["id"] for schedule in relayed.schedules.list()] == [made["id"]]
    assert [run["trigger"] for run in relayed.schedules.runs(made["id"])] == ["backfill", "manual"]


def test_small_files_are_batched(relay, relayed, workdir):
    files = {f'{n % 3}/é"{n}\\': bytes([n % 256]) * n for n in range(210)} | {"1/large": BIG}
    write_files("up", files)
    relayed.upload("up")
    relayed.download("up", "down")
    assert read_directory_files(workdir / "down") == files
    assert len(relay.calls) < 15


def test_failed_batch_falls_back_to_single_downloads(relay, relayed):
    for name in "abc":
        relayed.objects.write(f"d/{name}", name)
    listed = list(relayed.objects.list("d"))

    def read_object():
        return (b"".join(chunks) for _, chunks in relayed.objects.contents(listed))

    relay.faults = ["cut"]
    assert list(read_object()) == [b"a", b"b", b"c"]
    relayed.objects.delete("d/b")
    reading = read_object()
    assert next(reading) == b"a"
    with pytest.raises(NotFound, match="d/b"):
        next(reading)
    relayed.objects.write("d/b/inside", "not b")
    with pytest.raises(Conflict, match="is a directory"):
        list(read_object())
