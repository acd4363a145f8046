"""Wakes threads in every process on the same database. A notification is a hint: watchers also poll."""

import logging
import os
import secrets
import socket
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

# The topics. A job's id is also a topic, sent when the job finishes.
QUEUED = "queued"
CANCELLED = "cancelled"
COMMITTED = "committed"
WORKFLOW = "workflow"
SCHEDULED = "scheduled"
CHANNEL = "mapmill"

# Linux may queue as few as this many datagrams for one socket.
_MIN_SOCKET_QUEUE_LENGTH = 10
_PING_SECONDS = 5


def get_log_topic(job_id: str) -> str:
    return "log:" + job_id


class Notifier(ABC):
    """One thread listens for the whole process, so a watcher costs no connection."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watchers: dict[str, set[threading.Event]] = {}
        self._listener: threading.Thread | None = None
        self._closed = threading.Event()
        self.watcher_count = 0

    @contextmanager
    def watch(self, *topics: str) -> Iterator[threading.Event]:
        """Yield an event for `topics`. Clear it before querying the database, and wait for it afterwards."""
        event = threading.Event()
        with self._lock:
            if self._listener is None:
                self._listener = threading.Thread(target=self._listen_with_retry, name="signals", daemon=True)
                self._listener.start()
            self.watcher_count += 1
            for topic in topics:
                self._watchers.setdefault(topic, set()).add(event)
        try:
            yield event
        finally:
            with self._lock:
                self.watcher_count -= 1
                for topic in topics:
                    self._watchers[topic].remove(event)
                    if not self._watchers[topic]:
                        del self._watchers[topic]

    def close(self) -> None:
        self._closed.set()

    @abstractmethod
    def _listen(self) -> None:
        """Listen until closed. Wake all watchers at the start, to cover notifications sent earlier."""

    def _listen_with_retry(self) -> None:
        has_warned = False
        while not self._closed.is_set():
            try:
                self._listen()
            except Exception as error:
                if not has_warned and not self._closed.is_set():
                    log.warning("Cannot listen for signals, so polling until that works again: %s", error)
                has_warned = True
                self._closed.wait(0.5)

    def _wake_watchers(self, topics: Iterable[str] | None = None) -> None:
        with self._lock:
            for topic in self._watchers if topics is None else topics:
                for event in self._watchers.get(topic, ()):
                    event.set()


class SocketNotifier(Notifier):
    """For SQLite: each listening process has a datagram socket in a directory beside the database."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._directory = directory
        self._name = secrets.token_hex(6)

    def send(self, topics: Sequence[str]) -> None:
        with suppress(OSError), self._open_short_path() as directory, _create_datagram_socket() as sender:
            for name in os.listdir(directory):  # noqa: PTH208 - only the names are needed
                if not name.startswith("."):
                    try:
                        sender.sendto(" ".join(topics).encode(), socket.MSG_DONTWAIT, f"{directory}/{name}")
                    except ConnectionRefusedError:
                        (self._directory / name).unlink(missing_ok=True)
                    except OSError:
                        pass

    def close(self) -> None:
        super().close()
        if self._listener:
            self.send([])
            self._listener.join(1)

    def _listen(self) -> None:
        self._directory.mkdir(mode=0o700, exist_ok=True)
        with _create_datagram_socket() as receiver:
            # Senders delete a socket that refuses a connection, so it gets its final name only once bound.
            with self._open_short_path() as directory:
                receiver.bind(f"{directory}/.{self._name}")
            path = (self._directory / f".{self._name}").rename(self._directory / self._name)
            try:
                self._wake_watchers()
                while not self._closed.is_set():
                    messages = [receiver.recv(1024)]
                    with suppress(BlockingIOError):
                        while len(messages) < _MIN_SOCKET_QUEUE_LENGTH:
                            messages.append(receiver.recv(1024, socket.MSG_DONTWAIT))
                    may_have_overflowed = len(messages) == _MIN_SOCKET_QUEUE_LENGTH
                    self._wake_watchers(None if may_have_overflowed else b" ".join(messages).decode().split())
            finally:
                path.unlink(missing_ok=True)

    @contextmanager
    def _open_short_path(self) -> Iterator[str]:
        """A socket address is limited to about 100 bytes. On Linux, /proc gives any directory a short path."""
        descriptor = os.open(self._directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{descriptor}" if sys.platform == "linux" else str(self._directory)
        finally:
            os.close(descriptor)


class PostgresNotifier(Notifier):
    """Receives what transactions send with NOTIFY."""

    def __init__(self, connect: Callable[[], Any]) -> None:
        super().__init__()
        self._connect = connect

    def _listen(self) -> None:
        with closing(self._connect()) as connection:
            connection.execute(f"LISTEN {CHANNEL}")
            self._wake_watchers()
            last_ping_time = time.monotonic()
            while not self._closed.is_set():
                for notification in connection.notifies(timeout=0.5):
                    self._wake_watchers(notification.payload.split())
                # A connection that only listens can die without any error.
                if time.monotonic() - last_ping_time > _PING_SECONDS:
                    connection.execute("SELECT 1")
                    last_ping_time = time.monotonic()


def _create_datagram_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
