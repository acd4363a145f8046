"""Writes the fixture of a release: `python -m tests.compatibility.write_fixture REVISION`.

The release is exported from git and installed in its own environment, so only its code writes the homes.
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401 - removes the caller's MAPMILL_* and AWS_* variables
from tests.compatibility import snapshots
from tests.compatibility.public_names import COLLECTORS
from tests.compatibility.scenario import fill_home
from tests.support.postgres import Postgres
from tests.support.service import MAPMILL, Service

ROOT = Path(__file__).parents[2]


def install_release(revision, source_root):
    source_root.mkdir()
    archive = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=source_root, check=True)
    subprocess.run(["make", "runtime"], cwd=source_root, check=True)
    MAPMILL[0] = str(source_root / ".venv/bin/python")
    os.chdir(source_root)


def write_home(home, directory, postgres_url, postgres):
    expected = fill_home(home, postgres_url)
    store, database = snapshots.dump_store(home), snapshots.dump_database(home, postgres_url, postgres)
    contents = [database.encode(), *(snapshots.decode_content(entry) for entry in store.values() if entry)]
    for local_name in (str(home.parent), str(ROOT), f'"{socket.gethostname()}"'):
        assert not any(local_name.encode() in content for content in contents), f"The home contains {local_name}"
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "database.sql").write_text(database, encoding="utf-8")
    snapshots.write_json(directory / "store.json", store)
    snapshots.write_json(directory / "expected.json", expected)


def write_names(home, source_root, path):
    with Service(home) as service:
        # A labelled metric appears with its first request.
        service.http.get("/me")
        names = {name for list_names in COLLECTORS for name in list_names(service, source_root)}
    path.write_text("".join(f"{name}\n" for name in sorted(names)), encoding="utf-8")


def write_fixture(revision):
    directory = snapshots.RELEASES / revision
    with tempfile.TemporaryDirectory() as temporary, Postgres() as postgres:
        work_directory = Path(temporary)
        install_release(revision, work_directory / "source")
        for database in snapshots.DATABASES:
            postgres_url = postgres.create_database() if database == "postgresql" else None
            write_home(work_directory / database, directory / database, postgres_url, postgres)
        write_names(work_directory / "names", work_directory / "source", directory / "names.txt")
    print(f"Wrote {directory}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_fixture(sys.argv[1])
