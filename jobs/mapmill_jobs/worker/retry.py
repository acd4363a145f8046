"""Retries the database and store operations of a job attempt during an outage."""

import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from mapmill_jobs.core.errors import CancelledError, DatabaseUnavailableError
from mapmill_storage import StoreUnavailableError

T = TypeVar("T")

_MAX_BACKOFF_SECONDS = 2.0


class Retrier:
    def __init__(self, stop_event: threading.Event, log: logging.LoggerAdapter[logging.Logger]) -> None:
        self._stop_event, self._log = stop_event, log

    def __call__(self, operation: Callable[[], T], *extra_error_types: type[Exception]) -> T:
        """Retry `operation` without limit on transient errors, until `stop_event` is set."""
        retryable_errors: tuple[type[Exception], ...] = (
            DatabaseUnavailableError,
            StoreUnavailableError,
            *extra_error_types,
        )
        backoff_seconds = 0.05
        while True:
            try:
                return operation()
            except retryable_errors as error:
                self._log.warning("Trying again: %s", error)
            if self._stop_event.wait(backoff_seconds):
                raise CancelledError
            backoff_seconds = min(backoff_seconds * 2, _MAX_BACKOFF_SECONDS)
