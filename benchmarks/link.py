"""A network link of limited speed in front of a server on loopback, on which transfers take time but little CPU."""

import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_CHUNK_BYTES = 256 << 10
_LATENCY_SECONDS = 0.005


class _RateLimiter:
    """One direction, shared by all connections."""

    def __init__(self, bytes_per_second: float) -> None:
        self._bytes_per_second = bytes_per_second
        self._free_at = 0.0
        self._lock = threading.Lock()

    def forward(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(_CHUNK_BYTES):
                with self._lock:
                    self._free_at = max(self._free_at, time.monotonic()) + len(chunk) / self._bytes_per_second
                    ahead = self._free_at - time.monotonic()
                # So much may be on its way, or every late wake-up would leave the wire idle.
                time.sleep(max(0, ahead - _LATENCY_SECONDS))
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)


@contextmanager
def open_limited_link(port: int, bytes_per_second: float) -> Iterator[str]:
    """Gives the address that leads to `port`."""
    up, down = _RateLimiter(bytes_per_second), _RateLimiter(bytes_per_second)

    class Connection(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", port)) as server:
                for end in (server, self.request):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=up.forward, args=(self.request, server), daemon=True).start()
                down.forward(server, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}"
        finally:
            relay.shutdown()
