"""Browser sessions. A session is derived from a token, and ends when that token is revoked."""

import secrets

from sqlalchemy import Connection, bindparam, delete, insert, select

from mapmill_jobs.database.clock import NOW
from mapmill_jobs.database.connection import Database
from mapmill_jobs.database.models import User
from mapmill_jobs.database.tables import sessions, tokens, users
from mapmill_jobs.database.users import hash_secret, row_to_user

SESSION_SECONDS = 30 * 24 * 3600
CODE_SECONDS = 3600

_IS_VALID = (sessions.c.ends_at > NOW) & tokens.c.revoked_at.is_(None)
_SELECT_SESSION_USER = (
    select(users).select_from(users.join(tokens).join(sessions)).where(sessions.c.hash == bindparam("hash"), _IS_VALID)
)


class SessionRepository:
    """A session is valid only for the `host` at which it was created. A one-time code is a row with no host."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create_session(self, token: str, host: str) -> str | None:
        """Return the new session's secret, or None if `token` is invalid."""
        with self._database.write() as conn:
            return _create_session(conn, _find_token_id(conn, token), host)

    def create_login_code(self, code: str, token: str) -> None:
        with self._database.write() as conn:
            if token_id := _find_token_id(conn, token):
                _insert_session(conn, code, token_id, None, CODE_SECONDS)

    def redeem_login_code(self, code: str, host: str) -> str | None:
        """Like `create_session`, but each `code` works only once."""
        conditions = (sessions.c.hash == hash_secret(code), sessions.c.host.is_(None), sessions.c.ends_at > NOW)
        with self._database.write() as conn:
            return _create_session(
                conn, conn.scalar(delete(sessions).where(*conditions).returning(sessions.c.token)), host
            )

    def authenticate(self, secret: str, host: str) -> User | None:
        with self._database.read() as conn:
            row = conn.execute(
                _SELECT_SESSION_USER.where(sessions.c.host == host), {"hash": hash_secret(secret)}
            ).first()
        return row_to_user(row) if row else None

    def delete_session(self, secret: str) -> None:
        with self._database.write() as conn:
            conn.execute(delete(sessions).where(sessions.c.hash == hash_secret(secret)))


def _find_token_id(conn: Connection, token: str) -> str | None:
    query = select(tokens).where(tokens.c.hash == hash_secret(token), tokens.c.revoked_at.is_(None))
    return str(row.id) if (row := conn.execute(query).first()) else None


def _create_session(conn: Connection, token_id: str | None, host: str) -> str | None:
    if not token_id:
        return None
    secret = secrets.token_urlsafe(32)
    _insert_session(conn, secret, token_id, host, SESSION_SECONDS)
    return secret


def _insert_session(conn: Connection, secret: str, token_id: str, host: str | None, lifetime_seconds: int) -> None:
    conn.execute(delete(sessions).where(sessions.c.ends_at <= NOW))
    values = {"hash": hash_secret(secret), "token": token_id, "host": host, "ends_at": NOW + lifetime_seconds * 1000}
    conn.execute(insert(sessions).values(values))
