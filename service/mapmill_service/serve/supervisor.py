"""Owns the listening socket and restarts the children. It imports no library, to start fast and stay small."""

import errno
import ipaddress
import os
import queue
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from mapmill_common.home import ADDRESS_FILE, DEFAULT_PORT, TOKEN_FILE, find_home
from mapmill_service.serve import supervisor_pipe

_PORT_OPTION_HINT = "`mapmill serve --port N`, or `make serve PORT=N`"
BACKLOG = 2048
# A child that keeps crashing is restarted at most once in this interval.
MIN_RESTART_INTERVAL_SECONDS = 2.0
# The children of a killed supervisor hold its port until they detect its exit.
PORT_WAIT_SECONDS = 3.0
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def serve(host: str = "127.0.0.1", port: int = DEFAULT_PORT, *, worker: bool = True) -> None:
    """Run until SIGTERM or SIGINT. A startup error raises SystemExit with a one-sentence message."""
    signals = queue.SimpleQueue[int]()
    for signal_number in (*_STOP_SIGNALS, signal.SIGCHLD, supervisor_pipe.READY_SIGNAL):
        signal.signal(signal_number, lambda signal_number, _: signals.put(signal_number))

    home = find_home()
    with _open_listener(host, port) as listener:
        sign_in_code = secrets.token_urlsafe(24)
        api = ChildProcess("api", listener.fileno(), initial_env={supervisor_pipe.SIGN_IN_CODE_VARIABLE: sign_in_code})
        children = [api, ChildProcess("worker")] if worker else [api]
        url = _get_url(listener)
        try:
            if _wait_until_ready(api, signals):
                for child in children[1:]:
                    child.send_start_message()
                _publish_address(url, home, listener, sign_in_code)
                _supervise_children(children, signals)
        finally:
            _remove_address_file(url, home)
            _stop_children(children, signals)


class ChildProcess:
    def __init__(self, name: str, *descriptors: int, initial_env: dict[str, str] | None = None) -> None:
        self.name = name
        self._descriptors = descriptors
        self.start(initial_env)

    def start(self, env: dict[str, str] | None = None) -> None:
        self.started_at = time.monotonic()
        self.process = subprocess.Popen(
            # -P keeps a user's `token.py` in the current directory from shadowing the standard module.
            [sys.executable, "-P", "-m", f"{__package__}.{self.name}", *map(str, self._descriptors)],
            env=os.environ | (env or {}),
            stdin=subprocess.PIPE,
            bufsize=0,
            pass_fds=self._descriptors,
            # Otherwise it would receive Ctrl-C twice, and a second signal means "stop immediately".
            process_group=0,
        )

    def send_start_message(self) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(supervisor_pipe.START_MESSAGE)

    def close_pipe(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        return _bind_with_retry(host, port)
    except (OSError, TypeError) as error:
        error_number = error.errno if isinstance(error, OSError) else None
        if error_number == errno.EADDRINUSE:
            message = f"Port {port} is already in use. Stop what listens there, or choose another: {_PORT_OPTION_HINT}."
        elif error_number == errno.EACCES:
            message = f"This user may not listen on port {port}. Choose one above 1023: {_PORT_OPTION_HINT}."
        else:
            message = f"Cannot listen on {host!r}. Give --host an address of this machine, such as 127.0.0.1."
        raise SystemExit(message) from None


def _bind_with_retry(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + PORT_WAIT_SECONDS
    while True:
        try:
            return socket.create_server((host.strip("[]"), port), family=family, backlog=BACKLOG)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def _get_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _wait_until_ready(api: ChildProcess, signals: queue.SimpleQueue[int]) -> bool:
    """Return False if a stop signal arrives before the API is ready."""
    while (signal_number := signals.get()) not in _STOP_SIGNALS:
        if signal_number == supervisor_pipe.READY_SIGNAL:
            return True
        if not api.is_running:
            # The child has already printed the error.
            raise SystemExit(1)
    return False


def _publish_address(url: str, home: Path, listener: socket.socket, sign_in_code: str) -> None:
    temporary_path = home / f".{ADDRESS_FILE}.{os.getpid()}"
    try:
        temporary_path.write_text(url + "\n")
        temporary_path.replace(home / ADDRESS_FILE)
    except OSError as error:
        raise SystemExit(f"Cannot write in {home}: {error.strerror}. Check MAPMILL_HOME.") from None
    lines = [f"mapmill is listening on {url} (API reference: {url}/docs)"]
    if (home / TOKEN_FILE).exists():
        lines.append(f"The administrator's token is in {home / TOKEN_FILE}")
        lines.append(f"Sign in from a browser, once and within an hour: {url}/login?code={sign_in_code}")
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        lines.append("Other machines can reach it, over plain HTTP. Put a TLS proxy in front to hide tokens.")
    print("\n".join(lines), flush=True)


def _remove_address_file(url: str, home: Path) -> None:
    """Clients must not send the token to another process that later binds the port."""
    with suppress(OSError):
        if (home / ADDRESS_FILE).read_text().strip() == url:
            (home / ADDRESS_FILE).unlink()


def _supervise_children(children: list[ChildProcess], signals: queue.SimpleQueue[int]) -> None:
    while True:
        for child in children:
            if not child.is_running and time.monotonic() >= child.started_at + MIN_RESTART_INTERVAL_SECONDS:
                status = child.process.returncode
                print(f"The {child.name} process ended ({status}); starting it again.", file=sys.stderr)
                child.close_pipe()
                child.start()
                child.send_start_message()
        with suppress(queue.Empty):
            if signals.get(timeout=MIN_RESTART_INTERVAL_SECONDS / 4) in _STOP_SIGNALS:
                return


def _stop_children(children: list[ChildProcess], signals: queue.SimpleQueue[int]) -> None:
    """Let the children shut down gracefully. A second stop signal kills them."""
    for child in children:
        child.process.terminate()
    while any(child.is_running for child in children) and signals.get() not in _STOP_SIGNALS:
        pass
    for child in children:
        child.close_pipe()
        child.process.kill()
        child.process.wait()
