"""The sandbox that needs nothing installed and no namespaces: Landlock, seccomp and no capabilities."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from mapmill_jobs.sandbox.base import ConfinedSandbox
from mapmill_jobs.sandbox.monitor.launch_request import LaunchRequest
from mapmill_jobs.sandbox.protocols import GUARANTEES
from mapmill_jobs.sandbox.readable_paths import PathVisibility


@dataclass(frozen=True)
class Landlock(ConfinedSandbox):
    # The kernel's Landlock ABI version. The monitor enforces what an old version lacks.
    abi: int
    name = "landlock"

    def enforces(self) -> dict[str, bool]:
        return dict.fromkeys(GUARANTEES, True) | {"process_list": False, "private_tmp": False}

    def add_confinement(self, request: LaunchRequest, visibility: PathVisibility) -> LaunchRequest:
        readable = tuple(
            allowed_path for path in visibility.readable for allowed_path in _iter_allowed_paths(path, visibility)
        )
        return request._replace(sandbox=self.name, abi=self.abi, readable=readable)


def _iter_allowed_paths(path: str, visibility: PathVisibility) -> Iterator[str]:
    """Landlock has only allow rules, so a directory that contains a hidden path is allowed entry by entry."""
    if not visibility.has_hidden_descendant(path):
        yield path
        return
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if not entry.is_symlink() and entry.path not in visibility.hidden:
                yield from _iter_allowed_paths(entry.path, visibility)
