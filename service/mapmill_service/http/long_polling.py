"""Long polling for a job or its log. Each request holds a thread, so it ends early if its client disconnects."""

import socket
import time
from collections.abc import Iterator

from flask import request

from mapmill_jobs.database.models import Job, Log
from mapmill_service.http.request_context import get_backend, get_current_user
from mapmill_service.limits import MAX_WAIT_SECONDS

# The interval between checks for a disconnected client. It grows with the waiter count: each costs a query.
_DISCONNECT_CHECK_SECONDS = 5.0


def wait_for_job(job_id: str, seconds: float) -> Job:
    for interval_seconds in _split_into_intervals(seconds):
        if (job := get_backend().jobs.get_job(get_current_user(), job_id, interval_seconds)).done:
            break
    return job


def wait_for_log(job_id: str, cursor: int, seconds: float) -> Log:
    for interval_seconds in _split_into_intervals(seconds):
        log = get_backend().jobs.read_job_log(get_current_user(), job_id, cursor, interval_seconds)
        if log.text or log.done:
            break
    return log


def stream_log(job_id: str, cursor: int, *, follow: bool) -> Iterator[bytes]:
    # The first read does not wait, so that the client receives the headers immediately.
    log = wait_for_log(job_id, cursor, 0)
    yield log.text.encode()
    while not log.done and (not _is_client_disconnected() if follow else log.text):
        log = wait_for_log(job_id, log.next, MAX_WAIT_SECONDS if follow else 0)
        yield log.text.encode()


def _split_into_intervals(seconds: float) -> Iterator[float]:
    """Split a wait of `seconds` into shorter waits. Stop early if the client disconnects."""
    seconds = min(seconds, MAX_WAIT_SECONDS)
    deadline = time.monotonic() + seconds
    jobs = get_backend().jobs
    yield min(seconds, max(_DISCONNECT_CHECK_SECONDS, jobs.get_poll_seconds()))
    while (seconds := deadline - time.monotonic()) > 0 and not _is_client_disconnected():
        yield min(seconds, max(_DISCONNECT_CHECK_SECONDS, jobs.get_poll_seconds()))


def _is_client_disconnected() -> bool:
    """A waiting request writes nothing, so only peeking at its socket detects a disconnect."""
    connection: socket.socket | None = request.environ.get("gunicorn.socket")
    try:
        return connection is not None and not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
