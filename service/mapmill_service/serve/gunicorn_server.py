"""gunicorn, configured for long polling, large transfers and non-ASCII URLs.

Some of this overrides gunicorn's internals, which is why its major version is pinned.
"""

import logging
import math
import resource
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import gunicorn.util
from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.http.body import ChunkedReader
from gunicorn.http.message import Request
from gunicorn.http.parser import RequestParser
from gunicorn.workers.gthread import ThreadWorker

from mapmill_service.http.problem_details import MEDIA_TYPE, ProblemKind
from mapmill_service.limits import MAX_TOTAL_OPEN_REQUESTS

# Created on demand. The extra threads serve `/health`, and reject the requests that are over a limit.
MAX_THREADS = MAX_TOTAL_OPEN_REQUESTS + 100
MAX_CONNECTIONS = 2 * MAX_THREADS
# A client that sends nothing for this long in the middle of a request is disconnected.
RECEIVE_TIMEOUT_SECONDS = 300
LINGER_SECONDS = 5

_OPTIONS = {
    # A single process keeps the rate limits and the metrics global. I/O releases the GIL.
    "workers": 1,
    "threads": MAX_THREADS,
    "worker_connections": MAX_CONNECTIONS,
    # Longer than the idle timeouts of clients and proxies, so that they close the connection first.
    "keepalive": 120,
    "graceful_timeout": 3,
    "http_parser": "python",
    "limit_request_line": 8190,
    "control_socket_disable": True,
}


def run_server(descriptor: int, load_app: Callable[[], Flask]) -> None:
    """Serve on the listening socket `descriptor` until signalled. `load_app` runs in a forked process."""
    _raise_open_file_limit(4 * MAX_CONNECTIONS)
    _configure_listener(descriptor)
    # gunicorn has no setting for either.
    RequestParser.mesg_class = _Request
    gunicorn.util.write_error = _write_problem
    options = {"bind": f"fd://{descriptor}", "worker_class": _Worker, "logger_class": _Logger}
    _Application(load_app, _OPTIONS | options).run()


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, load: Callable[[], Flask], options: dict[str, Any]) -> None:
        self.load = load
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)


class _Request(Request):  # type: ignore[misc]
    def parse_request_line(self, line_bytes: bytes) -> None:
        # curl sends `?folder=año` unencoded, and gunicorn accepts only ASCII.
        super().parse_request_line(quote(line_bytes, safe=bytes(range(128))).encode())

    def set_body_reader(self) -> None:
        super().set_body_reader()
        self.body: Any = _Body(self.body.reader)

    def should_close(self) -> bool:
        # After a rejected upload, gunicorn may close the connection. The response must announce that.
        return bool(self.body.unread > 0 or super().should_close())


class _Body:
    """Returns the socket's chunks as they are. gunicorn's Body copies them to fill each read, at 3x the CPU."""

    def __init__(self, reader: Any) -> None:
        self._chunks = reader.parser if isinstance(reader, ChunkedReader) else _read_fixed_length(reader)
        self._remaining = b""
        self.unread = math.inf if isinstance(reader, ChunkedReader) else reader.length
        # Read by gunicorn: if True, it expects no further request on this connection.
        self.failed = False

    def read(self, size: int) -> bytes:
        try:
            chunk = self._remaining or next(filter(None, self._chunks), b"")
        except Exception:
            self.failed = True
            raise
        self._remaining = chunk[size:]
        self.unread = self.unread - min(size, len(chunk)) if chunk else 0
        return chunk[:size]


def _read_fixed_length(reader: Any) -> Iterator[bytes]:
    remaining_bytes = reader.length
    while remaining_bytes and (chunk := reader.unreader.read(read_ahead=remaining_bytes)):
        if len(chunk) > remaining_bytes:
            reader.unreader.unread(chunk[remaining_bytes:])
            chunk = chunk[:remaining_bytes]
        remaining_bytes -= len(chunk)
        yield chunk


class _Worker(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: Any) -> Any:
        if not (keep_alive := super().handle(conn)):
            # gunicorn waits for the client to close too, but on the one thread that serves all connections.
            # Waiting here also lets a client finish sending a rejected upload, and then read the error response.
            with suppress(OSError):
                gunicorn.util.close_graceful(conn.sock.dup(), LINGER_SECONDS, max_drain=sys.maxsize)
                conn.sock.shutdown(socket.SHUT_RD)
        return keep_alive


class _Logger(Logger):  # type: ignore[misc]
    """gunicorn's warnings and errors, in the format of the rest of the log."""

    def setup(self, cfg: Any) -> None:
        self.error_log.setLevel(logging.WARNING)
        self.error_log.propagate = True


def _raise_open_file_limit(target_limit: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < target_limit:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 < hard < target_limit else target_limit, hard))


def _configure_listener(descriptor: int) -> None:
    """Set socket options on the listener, which accepted connections inherit."""
    listener = socket.socket(fileno=descriptor)
    # Queued bytes are sent when the client acknowledges earlier ones, and on loopback that runs on the client's
    # core. With a short queue, the server's core sends them, and a download takes 25% less time.
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # conda-forge builds Python against headers that lack it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 16 << 10)
    # Without a timeout, an idle client would block one of gunicorn's threads indefinitely.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", RECEIVE_TIMEOUT_SECONDS, 0))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.detach()


def _write_problem(connection: socket.socket, status: int, reason: str, message: str) -> None:
    """Replaces gunicorn's HTML error page for a request that it cannot parse."""
    if status == HTTPStatus.INTERNAL_SERVER_ERROR:
        problem = ProblemKind.INTERNAL.build_problem("The service failed. Its log has the cause.")
    else:
        problem = ProblemKind.INVALID.build_problem(f"{message}. Check the URL and the headers; write a space as %20.")
    body = problem.model_dump_json(ensure_ascii=True)
    header_lines = [
        f"HTTP/1.1 {problem.status} {HTTPStatus(problem.status).phrase}",
        "Connection: close",
        f"Content-Type: {MEDIA_TYPE}",
        f"Content-Length: {len(body)}",
    ]
    gunicorn.util.write_nonblock(connection, "\r\n".join([*header_lines, "", body]).encode())
