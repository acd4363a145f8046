"""Round-robin over users, so that the delay of a schedule does not depend on how many another user has."""

import threading
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue

# Given an owner, processes one schedule for each item, and yields whether that made progress.
OwnerPass = Callable[[str], Iterator[bool]]


class RoundRobinDispatcher:
    """Processes one schedule of each owner in turn. An owner occupies at most one of `thread_count` threads."""

    def __init__(self, list_owners: Callable[[], list[str]], run_pass: OwnerPass, thread_count: int) -> None:
        self._list_owners, self._run_pass = list_owners, run_pass
        self._lock = threading.Lock()
        # The owners in the queue or on a thread, and whether each needs another pass after the current one.
        self._needs_pass: dict[str, bool] = {}
        self._queue = SimpleQueue[Iterator[bool] | None]()
        self._error: Exception | None = None
        self._is_stopped = False
        self._threads = [
            threading.Thread(target=self._process_queue, name=run_pass.__name__, daemon=True)
            for _ in range(thread_count)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def dispatch(self) -> None:
        """Queue a pass for each owner with work. Raise the latest error of the passes since the last call."""
        if self._is_stopped:
            return
        error, self._error = self._error, None
        for owner in self._list_owners():
            with self._lock:
                if owner not in self._needs_pass:
                    self._queue.put(self._run_passes(owner))
                self._needs_pass[owner] = True
        if error:
            raise error

    def stop(self, timeout_seconds: float = 0) -> None:
        """Start no further schedule, and wait up to `timeout_seconds` for those in progress."""
        self._is_stopped = True
        deadline = time.monotonic() + timeout_seconds
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _process_queue(self) -> None:
        while (passes := self._queue.get()) and not self._is_stopped:
            if next(passes, None) is not None:
                self._queue.put(passes)

    def _run_passes(self, owner: str) -> Iterator[bool]:
        has_progressed = False
        while self._begin_pass(owner, has_progressed):
            has_progressed = False
            try:
                for result in self._run_pass(owner):
                    has_progressed |= result
                    yield result
            except Exception as error:
                self._error, has_progressed = error, False

    def _begin_pass(self, owner: str, has_progressed: bool) -> bool:
        """Return False, and unregister `owner`, if no further pass is needed."""
        with self._lock:
            if is_needed := self._needs_pass.pop(owner) or has_progressed:
                self._needs_pass[owner] = False
            return is_needed
