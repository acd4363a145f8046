"""Report an unresponsive service long before a request times out."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Shorter delays are not reported.
SILENT_SECONDS = 3.0


class Watchdog:
    """One thread monitors all of a client's calls, and exits when there are none."""

    def __init__(self, is_alive: Callable[[], bool], on_unresponsive: Callable[[], None]) -> None:
        self._is_alive, self._on_unresponsive = is_alive, on_unresponsive
        # The start time and the expected duration of each call.
        self._calls: dict[object, tuple[float, float]] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @contextmanager
    def monitor_call(self, expected_seconds: float) -> Iterator[None]:
        call = object()
        with self._lock:
            self._calls[call] = time.monotonic(), expected_seconds
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run_monitor_loop, name="mapmill-watchdog", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                del self._calls[call]

    def _run_monitor_loop(self) -> None:
        while True:
            time.sleep(SILENT_SECONDS)
            with self._lock:
                if not (calls := dict(self._calls)):
                    self._thread = None
                    return
            cutoff_time = time.monotonic() - SILENT_SECONDS
            pending_deadlines = {
                call: start_time + expected_seconds
                for call, (start_time, expected_seconds) in calls.items()
                if start_time < cutoff_time
            }
            # A long copy or long poll also sends nothing, so only a health check distinguishes it from a hang.
            is_unresponsive = pending_deadlines and (
                min(pending_deadlines.values()) < cutoff_time or not self._is_alive()
            )
            if is_unresponsive and any(call in self._calls for call in pending_deadlines):
                self._on_unresponsive()
