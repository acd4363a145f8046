"""The languages that mapmill knows, and which of them this machine can run."""

import functools
import importlib.metadata
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from mapmill_jobs.runtimes.environment import BASE_ENVIRONMENT
from mapmill_jobs.runtimes.host import Host
from mapmill_jobs.runtimes.interpreter_discovery import (
    InstalledProgram,
    locate_program,
    locate_python,
    locate_python2,
    run_trusted_command,
)


class Runtime(NamedTuple):
    programs: tuple[str, ...]  # Alternatives, in order of preference.
    extensions: tuple[str, ...]
    install_hint: str
    version_option: str = "--version"


_DOTNET_SDK = "the .NET SDK from https://dot.net"
RUNTIMES = {
    "python": Runtime(("python3",), (".py",), "Run `apt install python3`, or set MAPMILL_PYTHON."),
    "python2": Runtime(
        ("python2.7", "python2"),
        (".py",),
        "Put python2.7 on the PATH: `pyenv install 2.7.18`, or `conda create -n py27 python=2.7`.",
    ),
    "node": Runtime(("node", "nodejs"), (".js", ".mjs", ".cjs"), "Run `apt install nodejs`."),
    "powershell": Runtime(
        ("pwsh",),
        (".ps1", ".cmd", ".bat"),
        "Install PowerShell 7 from https://aka.ms/powershell, or `conda install -c conda-forge powershell`.",
    ),
    "mono": Runtime(("mono",), (".exe", ".dll"), "Run `apt install mono-runtime`."),
    "dotnet": Runtime(("dotnet",), (".dll", ".exe", ".cs", ".fsx"), f"Install {_DOTNET_SDK}.", "--info"),
    "csharp": Runtime(("mcs",), (".cs",), f"Run `apt install mono-mcs`, or install {_DOTNET_SDK}."),
    "java": Runtime(("java",), (".jar", ".java"), "Run `apt install default-jdk-headless`.", "-version"),
    "shell": Runtime(("sh",), (".sh",), "Run `apt install dash`."),
    "bash": Runtime(("bash",), (".bash",), "Run `apt install bash`."),
    "awk": Runtime(("awk", "gawk", "mawk"), (".awk",), "Run `apt install gawk`.", "-Wversion"),
    "sed": Runtime(("sed",), (".sed",), "Run `apt install sed`."),
    "perl": Runtime(("perl",), (".pl",), "Run `apt install perl`."),
    "ruby": Runtime(("ruby",), (".rb",), "Run `apt install ruby`."),
    "r": Runtime(("Rscript",), (".r",), "Run `apt install r-base-core`."),
    "php": Runtime(("php",), (".php",), "Run `apt install php-cli`."),
    "lua": Runtime(("lua", "luajit"), (".lua",), "Run `apt install lua5.4`.", "-v"),
}


class RuntimeInfo(BaseModel):
    """A language that scripts can be written in."""

    name: str
    extensions: list[str]
    installed: bool
    path: str | None = None
    version: str | None = None
    install: str = Field(description="How to get it.")


def list_runtimes(host: Host) -> list[RuntimeInfo]:
    with ThreadPoolExecutor(4) as executor:
        return [_describe_embedded_javascript(), *executor.map(lambda name: _describe_runtime(name, host), RUNTIMES)]


def _describe_runtime(name: str, host: Host) -> RuntimeInfo:
    runtime = RUNTIMES[name]
    program: InstalledProgram | None
    if name == "python":
        program = locate_python(host.python)
    else:
        program = locate_python2() if name == "python2" else locate_program(*runtime.programs)
    return RuntimeInfo(
        name=name,
        extensions=list(runtime.extensions),
        installed=program is not None,
        path=str(program.path) if program else None,
        version=_read_version(program.path, runtime.version_option) if program else None,
        install=runtime.install_hint,
    )


def _describe_embedded_javascript() -> RuntimeInfo:
    return RuntimeInfo(
        name="javascript",
        extensions=[".js"],
        installed=True,
        version=f"mini-racer {importlib.metadata.version('mini-racer')}",
        install="Comes with mapmill.",
    )


@functools.cache
def _read_version(program: Path, option: str) -> str | None:
    with tempfile.TemporaryDirectory() as home:
        output = run_trusted_command(program, option, env=BASE_ENVIRONMENT | {"HOME": home})
    match = re.search(r"\d+(\.\d+)+", output or "")
    return match[0] if match else None
