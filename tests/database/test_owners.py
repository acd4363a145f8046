import pytest
from sqlalchemy import delete, update

from mapmill_jobs.core.errors import ForbiddenError
from mapmill_jobs.database import owners, tables


def test_pin_of_a_killed_process_expires(deployment):
    repository = deployment.backend.owners
    ann, bob = deployment.create_user("ann").name, deployment.create_user("bob").name
    repository.acquire("shared/new", ann)
    assert repository.get_owner("shared/new") == ann
    with deployment.backend.database.write() as conn:
        conn.execute(update(tables.owners).values(pinned_at=tables.owners.c.pinned_at - owners.PIN_TIMEOUT_MS))
    assert repository.acquire("shared/new", bob).owner == bob
    repository.unpin(["shared/new"])
    assert repository.get_owner("shared/new") is None


def test_free_name_is_not_acquired_if_its_owner_writes_it_concurrently(deployment, monkeypatch):
    repository = deployment.backend.owners
    ann, bob = deployment.create_user("ann").name, deployment.create_user("bob").name
    repository.acquire("shared/new", ann)
    repository.unpin(["shared/new"])

    def write_after_lookup(_):
        monkeypatch.undo()
        repository.acquire("shared/new", ann)
        deployment.put("/shared/new", "ann's")
        repository.unpin(["shared/new"])
        return False

    monkeypatch.setattr(type(deployment.store), "is_directory", staticmethod(write_after_lookup))
    assert repository.acquire("shared/new", bob).owner == ann


def test_job_queued_before_ownership_owns_its_new_entry_and_cannot_write_an_existing_one(sqlite_deployment):
    ann, bob = sqlite_deployment.create_user("ann"), sqlite_deployment.create_user("bob")
    new, existing = (sqlite_deployment.submit(user=ann, output=f"/shared/{name}/out") for name in ("new", "existing"))
    sqlite_deployment.put("/shared/existing/file", "")
    with sqlite_deployment.backend.database.write() as conn:
        conn.execute(delete(tables.owners))
    with pytest.raises(ForbiddenError, match="belongs to the user 'ann'"):
        sqlite_deployment.submit(user=bob, output="/shared/new/other")
    sqlite_deployment.start_worker(sandbox="")
    sqlite_deployment.wait_for_job(new)
    assert "belongs to the user 'admin'" in sqlite_deployment.wait_for_job(existing, "failed").error.message
    assert sqlite_deployment.read_files("/shared/existing") == {"file": ""}
