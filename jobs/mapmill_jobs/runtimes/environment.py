"""The clean environment that scripts start from."""

import hashlib
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mapmill_jobs.runtimes.file_installation import BUILD_DIRECTORY_NAME
from mapmill_jobs.runtimes.host import Host
from mapmill_jobs.runtimes.interpreter_discovery import SYSTEM_PATH, InstalledProgram, PythonInterpreter

BASE_ENVIRONMENT = {
    "PATH": os.pathsep.join(SYSTEM_PATH),
    "LANG": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    # Bytes that are not UTF-8 pass through a Python script unchanged.
    "PYTHONIOENCODING": "utf-8:surrogateescape",
    # Perl searches the working directory for modules last, as it did before 5.26.
    "PERL_USE_UNSAFE_INC": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_EnableDiagnostics": "0",
    "DOTNET_NOLOGO": "1",
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
}
# Each language's module path variable, and the file suffixes that put a directory on it.
_SUFFIXES_BY_PATH_VARIABLE = {"NODE_PATH": (".js",), "PERL5LIB": (".pm", ".pl"), "RUBYLIB": (".rb",)}


def build_search_path(
    programs: Sequence[InstalledProgram], host: Host, fallback_directories: Sequence[Path] = ()
) -> str:
    """Return a PATH on which `programs` precede any others with the same names."""
    default_directories = SYSTEM_PATH if host.sandbox.confines else os.get_exec_path()
    program_directories = [
        str(program.path.parent) for program in programs if str(program.path.parent) not in SYSTEM_PATH
    ]
    return os.pathsep.join(dict.fromkeys([*program_directories, *default_directories, *map(str, fallback_directories)]))


def install_python_commands(python: PythonInterpreter, host: Host) -> InstalledProgram:
    """Install `python` and `python3` commands that both start the interpreter `python`."""
    # Wrapper scripts, not links: Python detects a virtualenv from the path by which it was started.
    script = f'#!/bin/sh\nexec {shlex.quote(str(python.path))} "$@"\n'
    directory = install_commands(("python", "python3"), script, host)
    return InstalledProgram(directory / "python", (directory, *python.directories))


def install_commands(names: Sequence[str], script: str, host: Host) -> Path:
    """Return a directory in the host's cache that holds `script` as an executable under each of `names`."""
    content = os.fsencode(script)
    directory = host.cache.absolute() / "commands" / hashlib.sha256(content).hexdigest()[:16]
    for name in names:
        if not (directory / name).exists():
            directory.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=directory, prefix=".", delete=False) as temporary_file:
                temporary_file.write(content)
                temporary_file.flush()
                os.fchmod(temporary_file.fileno(), 0o755)
                os.fsync(temporary_file.fileno())
            Path(temporary_file.name).replace(directory / name)
    return directory


def build_module_path_variables(files_directory: Path) -> dict[str, str]:
    """Return variables that make the modules in shipped directories and archives importable by name."""
    paths = {"PYTHONPATH": [entry.name for entry in iter_python_path_entries(files_directory)]}
    for directory in _list_shipped_directories(files_directory):
        suffixes = {entry.suffix for entry in directory.iterdir()}
        for variable, module_suffixes in _SUFFIXES_BY_PATH_VARIABLE.items():
            if suffixes.intersection(module_suffixes):
                paths.setdefault(variable, []).append(directory.name)
    return {variable: os.pathsep.join(names) for variable, names in paths.items() if names}


def iter_python_path_entries(files_directory: Path) -> Iterator[Path]:
    for directory in _list_shipped_directories(files_directory):
        modules = {
            entry.stem
            for entry in directory.iterdir()
            if entry.suffix in (".py", ".so") or (entry.is_dir() and any(entry.glob("*.py")))
        }
        # A package is imported by its own name, and PYTHONPATH must not shadow the standard library.
        if modules and "__init__" not in modules and not modules & sys.stdlib_module_names:
            yield directory
    yield from (
        entry
        for entry in sorted(files_directory.iterdir())
        if entry.suffix in (".zip", ".egg", ".whl") and entry.is_file()
    )


def _list_shipped_directories(files_directory: Path) -> list[Path]:
    return sorted(
        entry
        for entry in files_directory.iterdir()
        if entry.is_dir() and entry.name != BUILD_DIRECTORY_NAME and os.pathsep not in entry.name
    )
