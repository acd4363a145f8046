"""A child's end of the pipe from its supervisor. It closes when the supervisor exits, even by SIGKILL."""

import os
import signal
import threading
from collections.abc import Callable

# From the API to the supervisor: the settings are valid, and requests are being served.
READY_SIGNAL = signal.SIGUSR1
# From the supervisor to a child: start work.
START_MESSAGE = b"!"
# From the supervisor to the API, only at its first start: on a restart, a used code would become valid again.
SIGN_IN_CODE_VARIABLE = "MAPMILL_SIGN_IN_CODE"


class SupervisorPipe:
    def __init__(self) -> None:
        self._supervisor_pid = os.getppid()
        # Moved off standard input, where this process's own children would inherit it.
        self._descriptor = os.dup(0)
        null_descriptor = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null_descriptor, 0)
        os.close(null_descriptor)

    def wait_for_start(self) -> bool:
        return os.read(self._descriptor, 1) == START_MESSAGE

    def signal_ready(self) -> None:
        os.kill(self._supervisor_pid, READY_SIGNAL)

    def wait_until_closed(self) -> None:
        while os.read(self._descriptor, 1):
            pass

    def call_on_close(self, callback: Callable[[], None]) -> None:
        def wait_and_call() -> None:
            self.wait_until_closed()
            callback()

        threading.Thread(target=wait_and_call, name="supervisor-pipe", daemon=True).start()
