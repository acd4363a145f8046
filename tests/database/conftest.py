import pytest

from tests.support.backend import Deployment


@pytest.fixture
def deployment(tmp_path, database_url):
    """A deployment on each database. No script runs, so sandbox detection is skipped."""
    with Deployment(tmp_path, database_url=database_url, sandbox="none") as deployment:
        yield deployment


@pytest.fixture
def sqlite_deployment(tmp_path):
    """A deployment on the default database, for tests that do not depend on the database."""
    with Deployment(tmp_path, sandbox="none", max_job_files=20, max_shipped_bytes="1MiB") as deployment:
        yield deployment
