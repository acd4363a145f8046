"""Finds the best sandbox that works on this machine."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mapmill_jobs.core.errors import MapmillError
from mapmill_jobs.sandbox.bubblewrap import Bubblewrap
from mapmill_jobs.sandbox.landlock import Landlock
from mapmill_jobs.sandbox.monitor import syscalls
from mapmill_jobs.sandbox.protocols import Access, Sandbox
from mapmill_jobs.sandbox.readable_paths import PathVisibility
from mapmill_jobs.sandbox.unconfined import Unconfined

PROBE_TIMEOUT_SECONDS = 30


class SandboxUnavailableError(MapmillError):
    """The requested sandbox cannot start on this machine."""


def find_sandbox(hidden: Sequence[Path], prefer: str | None = None) -> Sandbox:
    """Return the first of bubblewrap, Landlock and none that starts. With `prefer`, try only that one.

    Scripts cannot read `hidden`, except for their working directory and `Access.read_only` paths inside it.
    """
    if prefer == Unconfined.name:
        return Unconfined()
    if prefer not in (None, *_FACTORIES):
        raise SandboxUnavailableError(f"MAPMILL_SANDBOX is {prefer!r}. Use bubblewrap, landlock or none.")
    unavailable: dict[str, str] = {}
    for name in [prefer] if prefer else _FACTORIES:
        try:
            if sys.platform != "linux" or syscalls.MACHINE not in syscalls.SUPPORTED_MACHINES:
                raise SandboxUnavailableError("it needs Linux on x86_64 or aarch64")
            return _probe_sandbox(
                replace(_FACTORIES[name](PathVisibility.from_system(hidden)), unavailable=unavailable)
            )
        except SandboxUnavailableError as cause:
            if prefer:
                raise SandboxUnavailableError(
                    f"MAPMILL_SANDBOX asks for {name}, which cannot start here: {cause}. "
                    "Unset it to get the best sandbox that does."
                ) from None
            unavailable[name] = str(cause)
    return Unconfined(unavailable=unavailable)


def _create_bubblewrap(visibility: PathVisibility) -> Bubblewrap:
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxUnavailableError("bwrap is not on the PATH (install the bubblewrap package)")
    return Bubblewrap(visibility, str(Path(program).absolute()))


def _create_landlock(visibility: PathVisibility) -> Landlock:
    try:
        return Landlock(visibility, syscalls.get_landlock_abi())
    except OSError as error:
        raise SandboxUnavailableError(f"the kernel offers no Landlock ({error.strerror})") from None


_FACTORIES: dict[str, Callable[[PathVisibility], Bubblewrap | Landlock]] = {
    Bubblewrap.name: _create_bubblewrap,
    Landlock.name: _create_landlock,
}


def _probe_sandbox(sandbox: Sandbox) -> Sandbox:
    """Run a script in `sandbox` and return it. Containers and AppArmor often block what the kernel supports."""
    with tempfile.TemporaryDirectory(prefix="mapmill-probe-") as directory:
        process = sandbox.start(["/bin/sh", "-c", ": > probe"], Path(directory), {}, Access())
        status = process.wait(PROBE_TIMEOUT_SECONDS)
        process.kill()
        os.set_blocking(process.stderr, False)
        with os.fdopen(process.stderr, "rb", buffering=0) as stderr:
            message = os.fsdecode(stderr.read(4096) or b"").strip()
        os.close(process.stdin)
        os.close(process.stdout)
    if status != 0:
        raise SandboxUnavailableError(message or f"a test run exited with status {status}")
    return sandbox
