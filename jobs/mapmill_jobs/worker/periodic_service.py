"""A background thread that calls one function at an interval."""

import logging
import threading
from collections.abc import Callable

from mapmill_jobs.core.errors import DatabaseUnavailableError
from mapmill_storage import StoreError

log = logging.getLogger(__name__)


class PeriodicService:
    """Calls `action` every `interval_seconds`, and whenever `wakeup` is set."""

    def __init__(
        self, action: Callable[[], None], interval_seconds: float, wakeup: threading.Event | None = None
    ) -> None:
        self._action = action
        self._interval_seconds = interval_seconds
        self._wakeup = wakeup or threading.Event()
        self._is_stopped = False
        self._thread = threading.Thread(target=self._run_loop, name=action.__name__.strip("_"), daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Make no further call. The current one may still be running."""
        self._is_stopped = True
        self._wakeup.set()

    def join(self, timeout_seconds: float) -> None:
        self._thread.join(timeout_seconds)

    def _run_loop(self) -> None:
        is_failing = False
        while not self._is_stopped:
            try:
                self._action()
                is_failing = False
            except Exception as error:
                # Only the first of consecutive errors is logged.
                if not is_failing:
                    is_outage = isinstance(error, DatabaseUnavailableError | StoreError)
                    extra = {"step": self._thread.name}
                    log.error("Trying again: %s", error, exc_info=not is_outage, extra=extra)
                is_failing = True
            self._wakeup.wait(self._interval_seconds)
            self._wakeup.clear()
