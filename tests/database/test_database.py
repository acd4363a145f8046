"""Failure modes of SQLite and PostgreSQL."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from sqlalchemy import event

from mapmill_jobs.core.errors import DatabaseUnavailableError
from tests.support.backend import create_upload

ACQUIRE_LOCK_SCRIPT = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'ab'), fcntl.LOCK_EX | fcntl.LOCK_NB)"


def test_sqlite_write_lock_is_held_through_commit_and_checkpoint(sqlite_deployment):
    """Before 3.51.3, SQLite itself lets the next write begin during the checkpoint, and can corrupt the file."""
    database, lock_results = sqlite_deployment.backend.database, []

    def try_lock_in_subprocess(*_):
        command = [sys.executable, "-S", "-c", ACQUIRE_LOCK_SCRIPT, f"{database.engine.url.database}-lock"]
        lock_results.append(subprocess.run(command, capture_output=True).returncode == 0)

    # A checkpoint runs inside the commit, and the connection goes back to the pool after that.
    event.listen(database.engine, "checkin", try_lock_in_subprocess)
    with database.write():
        pass
    try_lock_in_subprocess()

    assert lock_results == [False, True]


def test_submit_retried_after_unacknowledged_commit_creates_one_job_with_its_files(deployment, monkeypatch):
    write = deployment.backend.database.write

    @contextmanager
    def write_then_disconnect(*topics, **options):
        with write(*topics, **options) as conn:
            yield conn
        raise DatabaseUnavailableError("The connection was lost.")

    with monkeypatch.context() as patch, pytest.raises(DatabaseUnavailableError):
        patch.setattr(deployment.backend.database, "write", write_then_disconnect)
        deployment.submit(create_upload("mapper", "m.sh", "cat"), idempotency_key="once")
    job = deployment.submit(create_upload("mapper", "m.sh", "cat"), idempotency_key="once")

    assert [listed_job.id for listed_job in deployment.jobs.list_jobs(deployment.admin).items] == [job.id]
    assert list(deployment.read_files(f"/.mapmill/admin/{job.id}").values()) == ["cat"]
