"""The namespace sandbox: a script gets its own mounts, process list, network, /tmp and /dev/shm."""

import os.path
from dataclasses import dataclass
from pathlib import Path

from mapmill_jobs.sandbox.base import ConfinedSandbox
from mapmill_jobs.sandbox.monitor.launch_request import LaunchRequest
from mapmill_jobs.sandbox.process import MonitoredProcess
from mapmill_jobs.sandbox.protocols import GUARANTEES, Access, Process
from mapmill_jobs.sandbox.readable_paths import PathVisibility

READ_ONLY_BIND, EMPTY_TMPFS, WRITABLE_BIND = "--ro-bind", "--tmpfs", "--bind"
PRIVATE_MOUNTS = {"/proc": "--proc", "/dev": "--dev", "/tmp": "--tmpfs"}


@dataclass(frozen=True)
class Bubblewrap(ConfinedSandbox):
    program: str
    name = "bubblewrap"

    def enforces(self) -> dict[str, bool]:
        return dict.fromkeys(GUARANTEES, True)

    def prewarm(self, working_directory: Path, tmpdir: Path, access: Access) -> Process:
        """Run `true`, which leaves a clean sandbox for a later `start` to reuse."""
        return MonitoredProcess(
            self.build_request(working_directory, access)._replace(argv=("true",), env={"TMPDIR": str(tmpdir)})
        )

    def add_confinement(self, request: LaunchRequest, visibility: PathVisibility) -> LaunchRequest:
        mounts, copies = _plan_mounts(visibility, request.working_directory)
        return request._replace(sandbox=self.name, bwrap=self.program, mounts=mounts, copies=copies)


def _plan_mounts(visibility: PathVisibility, working_directory: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the bwrap arguments for the mounts, and the files to copy instead of mounting."""
    mount_options = (
        dict.fromkeys(visibility.readable, READ_ONLY_BIND)
        | dict.fromkeys(visibility.hidden, EMPTY_TMPFS)
        | PRIVATE_MOUNTS
        | {working_directory: WRITABLE_BIND}
    )
    links = dict(visibility.links)
    _exclude_hidden_files(visibility, mount_options, links)

    arguments: list[str] = []
    copies = []
    read_only_mounts = ["/proc", "/"]
    for path, option in sorted(mount_options.items()):
        is_already_readable = _find_parent_mount_option(path, mount_options) == READ_ONLY_BIND
        if path in PRIVATE_MOUNTS:
            arguments += (option, path)
        elif (
            option == READ_ONLY_BIND
            and path in visibility.config_files
            and not _find_parent_mount_option(path, mount_options)
        ):
            # bwrap rereads the whole mount table for each mount, so a copy is faster.
            copies.append(path)
        elif option == WRITABLE_BIND or (option == READ_ONLY_BIND and not is_already_readable):
            arguments += (option, path, path)
        elif option == EMPTY_TMPFS and is_already_readable:
            arguments += (option, path)
            read_only_mounts.append(path)
    for link, target in links.items():
        if _find_parent_mount_option(link, mount_options) not in (READ_ONLY_BIND, WRITABLE_BIND):
            arguments += ("--symlink", target, link)
    # Remount last, because the mounts above create their mount points in these paths.
    for path in read_only_mounts:
        arguments += ("--remount-ro", path)
    return tuple(arguments), tuple(copies)


def _exclude_hidden_files(visibility: PathVisibility, mount_options: dict[str, str], links: dict[str, str]) -> None:
    """Rebuild each hidden file's directory without it: a mount cannot cover a file created or replaced later."""
    for path in sorted(visibility.hidden):
        if _find_parent_mount_option(path, mount_options) == READ_ONLY_BIND and not os.path.isdir(path):
            parent = os.path.dirname(path)
            while not os.path.isdir(parent):
                parent = os.path.dirname(parent)
            mount_options[parent] = EMPTY_TMPFS
            for entry in os.scandir(parent):
                if entry.is_symlink():
                    links[entry.path] = os.readlink(entry.path)
                else:
                    mount_options.setdefault(entry.path, READ_ONLY_BIND)


def _find_parent_mount_option(path: str, mount_options: dict[str, str]) -> str | None:
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        if path in mount_options:
            return mount_options[path]
    return None
