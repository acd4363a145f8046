"""Cancellation of the slow work that precedes a job's tasks: downloading, installing and compiling."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO

from mapmill_jobs.core.errors import CancelledError

# The maximum interval between two checks for cancellation.
CANCELLATION_POLL_SECONDS = 0.1
CHUNK_BYTES = 1 << 20

_stop_event: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


@contextmanager
def cancellation_scope(stop_event: threading.Event) -> Iterator[None]:
    token = _stop_event.set(stop_event)
    try:
        yield
    finally:
        _stop_event.reset(token)


def raise_if_cancelled() -> None:
    if (stop_event := _stop_event.get()) and stop_event.is_set():
        raise CancelledError


def copy_until_cancelled(source: IO[bytes], target: IO[bytes]) -> None:
    while chunk := source.read(CHUNK_BYTES):
        raise_if_cancelled()
        target.write(chunk)
