"""A real PostgreSQL server, and fresh databases on it."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.support.minio import find_free_port
from tests.support.programs import skip_or_fail


def find_binaries():
    if program := shutil.which("initdb"):
        return Path(program).resolve().parent
    # Debian keeps the server's programs off the PATH.
    candidates = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return candidates[-1].parent if candidates else skip_or_fail("PostgreSQL's initdb is not installed")


class Postgres:
    """Keeps its port and its data from one start to the next."""

    def __init__(self):
        self.binaries = find_binaries()
        self.port = find_free_port()
        # The server does not run as root, and its own user cannot enter pytest's directories.
        self.user = "postgres" if os.geteuid() == 0 else None
        self.directory = Path(tempfile.mkdtemp(prefix="mapmill-postgres-"))
        if self.user:
            shutil.chown(self.directory, self.user)
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.directory} -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "--log", self.directory / "log", "--options", options)

    @property
    def is_running(self):
        return (self.directory / "data/postmaster.pid").exists()

    def stop(self):
        """As in a crash: the next start has to recover."""
        if self.is_running:
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def restart(self):
        self.stop()
        self.start()

    def get_url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self, options=""):
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.get_url(name)

    def _run(self, program, *arguments):
        command = [self.binaries / program, "--pgdata", self.directory / "data", *arguments]
        result = subprocess.run(command, user=self.user, cwd=self.directory, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.create_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/mapmill.db"
    return request.getfixturevalue("postgres_url")
