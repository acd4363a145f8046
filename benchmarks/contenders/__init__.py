"""Ways to run a benchmark job, all with the same scripts, interpreter and clean environment."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from benchmarks.jobs import Job

PYTHON = str(Path(sys.executable).with_name("python3"))
ENVIRONMENT = {"PATH": f"{Path(PYTHON).parent}:{os.defpath}:/usr/local/bin", "LANG": "C.UTF-8", "PYTHONHASHSEED": "0"}


class Contender(Protocol):
    def prepare(self, job: Job) -> Callable[[], object]:
        """Untimed. Returns the call to time."""

    def clear(self) -> None:
        """Removes the output of the last run."""

    def list_parts(self) -> list[Path] | None:
        """The output of the last run, if it has one to check."""


class DirectoryContender:
    """A contender that works in a directory with copies of the scripts, and writes to `out` there."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.output = directory, directory / "out"
        shutil.copytree(Path(__file__).parents[1] / "scripts", directory)

    def clear(self) -> None:
        shutil.rmtree(self.output, ignore_errors=True)

    def list_parts(self) -> list[Path] | None:
        return sorted(self.output.glob("part-*"))

    def run_shell(self, script: str) -> None:
        with (self.directory / "stderr").open("wb") as stderr:
            command = ["bash", "-eo", "pipefail", "-c", script]
            env = ENVIRONMENT | {"HOME": str(self.directory)}
            if subprocess.run(command, cwd=self.directory, env=env, stderr=stderr).returncode:
                raise RuntimeError(f"{script[:500]} failed:\n{(self.directory / 'stderr').read_text()[-3000:]}")


def quote_words(*words: object) -> str:
    return shlex.join(map(str, words))
