"""The `mapmill` command as a user runs it: in a process of its own, into pipes or on a terminal."""

import os
import pty
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from mapmill import Client
from tests.support.service import MAPMILL

WORD_MAPPER = """\
import sys
for line in sys.stdin:
    print("reporter:counter:words,lines,1", file=sys.stderr)
    for word in line.split():
        print(word, 1, sep="\\t")
"""
SUM_REDUCER = """\
import sys
from itertools import groupby
for word, group in groupby((line.split("\\t") for line in sys.stdin), key=lambda pair: pair[0]):
    print(word, sum(int(count) for _, count in group), sep="\\t")
"""


def write_files(directory, files):
    for name, content in files.items():
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def read_directory_files(directory):
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


@dataclass
class CommandLine:
    env: dict

    def __call__(self, *arguments, status=0, input=""):
        is_text = isinstance(input, str)
        result = subprocess.run([*MAPMILL, *arguments], env=self.env, input=input, capture_output=True, text=is_text)
        assert result.returncode == status, (result.stdout, result.stderr)
        assert "Traceback" not in str(result.stderr).replace("| Traceback", "") or arguments[0] == "run"
        return result

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen([*MAPMILL, *arguments], env=self.env, text=True, **pipes)

    def run_on_terminal(self, *arguments):
        """Return all that the terminal receives."""
        master_fd, slave_fd = pty.openpty()
        env = self.env | {"TERM": "xterm", "COLUMNS": "120"}
        with subprocess.Popen([*MAPMILL, *arguments], env=env, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd):
            os.close(slave_fd)
            received = b""
            # Linux reports the other end's closing as an error.
            with suppress(OSError):
                while chunk := os.read(master_fd, 65536):
                    received += chunk
        os.close(master_fd)
        return received.decode()


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty current directory, and a home without a service."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("MAPMILL_HOME", str(tmp_path / "home"))
    return tmp_path / "work"


@pytest.fixture
def sdk_user(service):
    return service.create_user()


@pytest.fixture
def sdk(service, sdk_user, workdir):
    """A client of a new user."""
    with Client(service.url, sdk_user.token) as client:
        yield client


@pytest.fixture
def cli(service, sdk_user, workdir):
    """The command line of the same user."""
    return CommandLine(os.environ | {"MAPMILL_URL": service.url, "MAPMILL_TOKEN": sdk_user.token})


@pytest.fixture
def offline_cli(workdir):
    return CommandLine(dict(os.environ))
