"""Makes the kernel kill a script when its monitor dies, even by `kill -9`."""

import fcntl
import os
import signal
import sys


class ParentDeathSignal:
    """A pipe whose ends each send a signal when the other closes. Only Linux allows that signal to be SIGKILL."""

    def __init__(self) -> None:
        self._pipe_ends: tuple[int, ...] = os.pipe() if sys.platform == "linux" else ()
        for descriptor in self._pipe_ends:
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)

    def set_target_group(self, group_id: int) -> None:
        """Set the process group to kill. The setting is shared between the monitor and its fork."""
        for descriptor in self._pipe_ends:
            fcntl.fcntl(descriptor, fcntl.F_SETOWN, -group_id)

    def trigger(self) -> None:
        for descriptor in self._pipe_ends:
            os.close(descriptor)
        self._pipe_ends = ()
