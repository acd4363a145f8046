import pytest

from mapmill_jobs.core.errors import ConflictError, InvalidRequestError, NotFoundError


def test_a_token_works_until_it_is_revoked(deployment):
    users = deployment.backend.users
    users.create_user("bob")
    laptop, server = users.create_token("bob", "laptop"), users.create_token("bob")
    assert users.authenticate(laptop.token) == users.get_user("bob")

    with pytest.raises(NotFoundError):
        users.revoke_token("admin", laptop.id)
    users.revoke_token("bob", laptop.id)

    assert users.authenticate(laptop.token) is None
    assert users.authenticate(server.token).name == "bob"
    assert [token.id for token in users.list_tokens("bob")] == [server.id]


def test_deleting_user_revokes_tokens_cancels_jobs_and_keeps_objects(deployment):
    users, bob = deployment.backend.users, deployment.create_user("bob")
    token, job, admin_job = users.create_token("bob").token, deployment.submit(user=bob), deployment.submit()

    users.delete_user("bob")

    assert [user.name for user in users.list_users()] == ["admin"]
    assert (deployment.get(job).state, deployment.get(admin_job).state) == ("cancelled", "queued")
    assert deployment.store.stat("user/bob/in.txt")
    users.create_user("bob", restore=True)
    assert users.authenticate(token) is None


def test_last_administrator_cannot_be_deleted_or_recreated(deployment):
    with pytest.raises(ConflictError, match="last administrator"):
        deployment.backend.users.delete_user("admin")
    with pytest.raises(ConflictError, match="already"):
        deployment.backend.users.create_user("admin")


def test_user_name_that_could_resolve_to_another_home_is_rejected(deployment):
    for name in ("", "..", "a/b", "Admin", "bob\n", "a\0", "x" * 65):
        with pytest.raises(InvalidRequestError):
            deployment.backend.users.create_user(name)
        with pytest.raises(NotFoundError):
            deployment.backend.users.get_user(name)
