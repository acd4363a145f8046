"""Finds installed programs, and the directories that a sandbox must make readable for them to run."""

import errno
import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mapmill_common.commands import get_language
from mapmill_common.home import find_home
from mapmill_jobs.runtimes.host import Host
from mapmill_jobs.sandbox.readable_paths import PRIVATE_DIRECTORIES, SYSTEM_DIRECTORIES

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
_SYSTEM_PATHS, _PRIVATE_PATHS = tuple(map(Path, SYSTEM_DIRECTORIES)), tuple(map(Path, PRIVATE_DIRECTORIES))

# Arguments that make an interpreter behind a version manager's shim print its real path.
_PRINT_EXECUTABLE_ARGUMENTS = {
    "javascript": ("-p", "process.execPath"),
    "perl": ("-e", "print $^X"),
    "php": ("-r", "echo PHP_BINARY;"),
    "python": ("-Sc", "import sys; print(sys.executable)"),
    "ruby": ("-e", "print RbConfig.ruby"),
}
_DESCRIBE_PYTHON = """
import os, site, sys
found = [p for p in sys.path if os.path.basename(p) in ("site-packages", "dist-packages")]
base = getattr(sys, "real_prefix", getattr(sys, "base_prefix", sys.prefix))
user = site.USER_BASE if site.USER_SITE in found else ""
print("\\n".join([sys.executable, "%d.%d" % sys.version_info[:2], sys.prefix, base, user] + found))
"""


@dataclass(frozen=True)
class InstalledProgram:
    """A program, and the directories of its installation."""

    path: Path
    directories: tuple[Path, ...] = ()


@dataclass(frozen=True)
class PythonInterpreter(InstalledProgram):
    version: str = ""
    package_directories: tuple[Path, ...] = ()
    # Where `pip install --user` puts packages, if this interpreter has any there.
    user_base: str = ""


def locate_program(*names: str) -> InstalledProgram | None:
    """Return the first of `names` that is on the PATH, resolving any shim."""
    for name in names:
        for path in _iter_path_matches(name):
            if real_path := (_resolve_shim(path) if path.parent.name == "shims" else path):
                return InstalledProgram(real_path, _find_installation_paths(real_path))
    return None


def locate_python(name: str) -> PythonInterpreter | None:
    """Inspect the interpreter by running it unconfined. `name` is a bare name or a setting, never a user's path."""
    program = InstalledProgram(Path(name).expanduser().absolute()) if "/" in name else locate_program(name)
    return _describe_python(program.path) if program and program.path.exists() else None


def locate_python2() -> PythonInterpreter | None:
    candidates = map(locate_python, ("python2.7", "python2"))
    return next((python for python in candidates if python and python.version == "2.7"), None)


def get_service_python() -> InstalledProgram:
    """Return the interpreter that mapmill itself runs on."""
    path = Path(sys.executable)
    return InstalledProgram(path, (Path(sys.prefix), Path(sys.base_prefix), *_find_installation_paths(path)))


def select_readable_paths(directories: Iterable[Path], host: Host) -> tuple[Path, ...]:
    """Return the paths that expose `directories`. One that contains private data, like ~/.local, is exposed in part."""
    private_paths = (Path.home() / ".local/share", find_home(), host.cache)
    readable_paths: list[Path] = []
    for directory in sorted(set(directories)):
        if is_within(directory, readable_paths) or (
            is_always_readable(directory) and not is_within(directory, private_paths)
        ):
            continue
        if any(is_within(private_path, [directory]) for private_path in private_paths):
            children = (directory / name for name in ("bin", "lib", "lib64", "libexec", "pyvenv.cfg"))
            readable_paths += (
                child
                for child in children
                if child.exists() and not any(is_within(private_path, [child]) for private_path in private_paths)
            )
        else:
            readable_paths.append(directory)
    return tuple(readable_paths)


def is_always_readable(path: Path) -> bool:
    return is_within(path, _SYSTEM_PATHS) and not is_within(path, _PRIVATE_PATHS)


def is_within(path: Path, directories: Iterable[Path]) -> bool:
    return any(path.parts[: len(directory.parts)] == directory.parts for directory in directories)


def run_trusted_command(*argv: str | Path, env: dict[str, str] | None = None) -> str | None:
    """Return the output of an installed program, or None if it fails. Never pass users' content."""
    try:
        result = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, env=env)
    except subprocess.TimeoutExpired:
        return None
    except OSError as error:
        # Results are cached, so a transient resource shortage must not look like a missing program.
        if error.errno in (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise
        return None
    return os.fsdecode(result.stdout or result.stderr) if result.returncode == 0 else None


def _iter_path_matches(name: str) -> Iterator[Path]:
    for directory in os.get_exec_path():
        # A relative entry would resolve against the service's working directory.
        if directory.startswith("/") and (path := shutil.which(f"{directory}/{name}")):
            yield Path(path)


@functools.lru_cache(maxsize=256)
def _resolve_shim(shim: Path) -> Path | None:
    """Shims (pyenv, rbenv, asdf...) are slow, and need files that are not readable in a sandbox."""
    arguments = _PRINT_EXECUTABLE_ARGUMENTS.get(get_language(shim.name) or "")
    if arguments and (output := run_trusted_command(shim, *arguments)):
        return Path(output.strip())
    # The shim of a version that is installed but not selected, as 2.7 usually is, only fails.
    return max(shim.parent.parent.glob(f"versions/*/bin/{shim.name}"), default=None)


@functools.lru_cache(maxsize=64)
def _describe_python(path: Path) -> PythonInterpreter | None:
    output = run_trusted_command(path, "-Ec", _DESCRIBE_PYTHON)
    if not output or output.count("\n") < 5:
        return None
    executable, version, prefix, base, user_base, *packages = output.splitlines()
    package_directories = tuple(map(Path, packages))
    directories = (Path(prefix), Path(base), *package_directories, *_find_installation_paths(Path(executable)))
    return PythonInterpreter(Path(executable), directories, version, package_directories, user_base)


@functools.lru_cache(maxsize=256)
def _find_installation_paths(program: Path) -> tuple[Path, ...]:
    real_path = program.resolve()
    for directory in real_path.parents:
        if (directory / "conda-meta").is_dir() or (directory / "pyvenv.cfg").is_file():
            return (program, directory)
    if get_language(real_path.name) or get_language(program.name):
        return (program, real_path.parent.parent if real_path.parent.name == "bin" else real_path.parent)
    return (program,)
