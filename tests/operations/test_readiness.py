"""Readiness fails when the database can be read but not written."""

import resource

import psycopg
import pytest
from sqlalchemy import make_url, text

from mapmill_jobs.application.backend import Backend
from mapmill_jobs.config.settings import Settings
from mapmill_service.app import create_app


@pytest.fixture
def open_client(tmp_path, request):
    def open_client(database_url):
        backend = Backend(Settings(home=tmp_path, database_url=database_url, sandbox="none"))
        request.addfinalizer(backend.close)
        client = create_app(backend).test_client()
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {(tmp_path / 'token').read_text().strip()}"
        assert client.get("/health?ready=true").status_code == 200
        return backend, client

    return open_client


def test_read_only_postgresql_is_not_ready_until_it_is_writable(open_client, postgres, postgres_url):
    backend, client = open_client(postgres_url)

    def set_read_only(value):
        with psycopg.connect(postgres.get_url(), autocommit=True) as connection:
            name = make_url(postgres_url).database
            connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
        backend.database.engine.dispose()

    set_read_only("on")
    assert client.get("/v1/me").status_code == 200
    assert client.post("/v1/users", json={"name": "ann"}).status_code == 503
    response = client.get("/health?ready=true")
    assert response.status_code == 503
    assert "database cannot be written" in response.json["detail"]
    set_read_only("off")
    assert client.get("/health?ready=true").status_code == 200


def test_sqlite_file_that_cannot_grow_is_not_ready(open_client, monkeypatch):
    backend, client = open_client(None)
    monkeypatch.setattr(type(backend.store), "check", lambda _: None)
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Python ignores SIGXFSZ, so the write fails with EFBIG, as on a full disk with ENOSPC.
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, hard_limit))
    try:
        with monkeypatch.context() as patch:
            patch.setattr("logging.Logger.handle", lambda *_: None)
            statuses = [client.get(url).status_code for url in ("/v1/me", "/health?ready=true")]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
    assert statuses == [200, 503]
    assert client.get("/health?ready=true").status_code == 200


def test_database_that_a_newer_release_has_migrated_is_not_ready(open_client, database_url):
    backend, client = open_client(database_url)
    with backend.database.write() as conn:
        conn.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert client.get("/health?ready=true").status_code == 503
