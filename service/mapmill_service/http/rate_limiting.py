"""Per-caller limits on the request rate and on concurrent requests."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, cast
from weakref import WeakValueDictionary

from flask import Response, after_this_request, current_app, g, request

from mapmill_jobs.database.models import User
from mapmill_service.http.problem_details import HttpError, ProblemKind
from mapmill_service.limits import (
    BURST_SECONDS,
    MAX_CONCURRENT_VALIDATIONS,
    MAX_OPEN_REQUESTS,
    MAX_TOTAL_OPEN_REQUESTS,
    MIN_OPEN_REQUESTS,
    SHARED_OPEN_REQUESTS,
)


class RateLimiter:
    """Limits each caller's request rate and number of open requests."""

    def __init__(self, requests_per_second: float) -> None:
        self._requests_per_second = requests_per_second
        self._lock = threading.Lock()
        self._open_counts = Counter[str]()
        self._total_open_count = 0
        self._validation_slots = WeakValueDictionary[str, threading.Semaphore]()
        # GCRA: the time at which each caller's past requests would have finished arriving at the allowed rate.
        self._theoretical_arrival_times: dict[str, float] = {}
        self._next_cleanup_time = 0.0

    def register_request(self, caller: str, *, is_rate_limited: bool = True) -> None:
        """Count the current request as open until its response is sent. Raise HttpError if over a limit."""
        with self._lock:
            self._check_open_requests(self._open_counts[caller])
            if is_rate_limited:
                self._consume_quota(caller, time.monotonic())
            self._open_counts[caller] += 1
            self._total_open_count += 1
        after_this_request(lambda response: _call_after_send(response, lambda: self._release_request(caller)))

    @contextmanager
    def hold_validation_slot(self, caller: str) -> Iterator[None]:
        """Wait until fewer than `MAX_CONCURRENT_VALIDATIONS` requests of `caller` are in such a block."""
        with self._lock:
            slots = self._validation_slots.setdefault(caller, threading.Semaphore(MAX_CONCURRENT_VALIDATIONS))
        with slots:
            yield

    def _check_open_requests(self, open_count: int) -> None:
        if open_count >= MAX_OPEN_REQUESTS:
            raise _build_rate_limit_error(f"You have {MAX_OPEN_REQUESTS} requests open. Wait for some to finish.", 1)
        allowed_count = max(SHARED_OPEN_REQUESTS - self._total_open_count, MIN_OPEN_REQUESTS)
        if open_count >= allowed_count or self._total_open_count >= MAX_TOTAL_OPEN_REQUESTS:
            raise _build_rate_limit_error(
                f"The service has {self._total_open_count:,} requests open, of which {open_count} are yours. "
                "Wait for some to finish.",
                1,
            )

    def _consume_quota(self, caller: str, now: float) -> None:
        if now > self._next_cleanup_time:
            self._theoretical_arrival_times = {
                name: arrival_time
                for name, arrival_time in self._theoretical_arrival_times.items()
                if arrival_time > now
            }
            self._next_cleanup_time = now + BURST_SECONDS
        next_arrival_time = max(self._theoretical_arrival_times.get(caller, now), now)
        if (excess_seconds := next_arrival_time - now - BURST_SECONDS) >= 0:
            raise _build_rate_limit_error(
                f"You sent more than {self._requests_per_second:g} requests a second. Slow down, "
                "or ask an administrator to raise MAPMILL_REQUESTS_PER_SECOND.",
                int(excess_seconds) + 1,
            )
        self._theoretical_arrival_times[caller] = next_arrival_time + 1 / self._requests_per_second

    def _release_request(self, caller: str) -> None:
        with self._lock:
            self._open_counts[caller] -= 1
            self._total_open_count -= 1
            if not self._open_counts[caller]:
                del self._open_counts[caller]


def count_request(user: User | None) -> None:
    # Unauthenticated requests are counted by IP address, so that they do not consume any user's quota.
    _get_rate_limiter().register_request(user.name if user else f"@{request.remote_addr}")


def count_page_request() -> None:
    """Pages and their scripts need no token, but an unread one holds a thread like any other response."""
    _get_rate_limiter().register_request(f"@{request.remote_addr}/pages", is_rate_limited=False)


def hold_validation_slot() -> AbstractContextManager[None]:
    """For the user of the current request. Not reentrant."""
    return _get_rate_limiter().hold_validation_slot(g.user.name)


def _get_rate_limiter() -> RateLimiter:
    return cast(RateLimiter, current_app.extensions["throttle"])


def _call_after_send(response: Response, callback: Callable[[], None]) -> Response:
    if response.direct_passthrough:
        # The server needs the file wrapper itself for sendfile, and closes only that, not the response.
        body: Any = response.response
        cleanup = ExitStack()
        cleanup.callback(callback)
        cleanup.callback(body.close)
        body.close = cleanup.close
    else:
        response.call_on_close(callback)
    return response


def _build_rate_limit_error(message: str, retry_seconds: int) -> HttpError:
    return HttpError(ProblemKind.RATE_LIMITED, message, {"Retry-After": str(retry_seconds)})
