"""Migrates a database to this version's schema, and rejects one whose schema does not match."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from mapmill_jobs.core.errors import StartupError
from mapmill_jobs.database.connection import Database
from mapmill_jobs.database.tables import metadata

MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")
VERSION_TABLE = "alembic_version"


def list_revisions() -> list[str]:
    """Return the revisions, oldest first. Each migration's file name starts with its revision."""
    return sorted(path.name.partition("_")[0] for path in (MIGRATIONS_DIRECTORY / "versions").glob("[0-9]*.py"))


def migrate(database: Database) -> None:
    """Safe when several processes start at once."""
    with database.read() as conn:
        if up_to_date := _is_up_to_date(conn):
            _validate_schema(conn)
    database.prepare()
    if up_to_date:
        return
    # Alembic is slow to import, and few starts need it.
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    with database.write(exclusive=True) as conn:
        if conn.dialect.name == "postgresql":
            conn.execute(text("SET LOCAL idle_in_transaction_session_timeout = '60s'"))
        if not _is_up_to_date(conn):
            config.attributes["connection"] = conn
            upgrade(config, "head")
        # In the same transaction, so that a rejected database stays as it was.
        _validate_schema(conn)


def get_revision(conn: Connection) -> str | None:
    revision: str | None = conn.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision


def _validate_schema(conn: Connection) -> None:
    """The revision is not sufficient, because migration 0001 was edited before its release."""
    reflected = inspect(conn).get_multi_columns(filter_names=list(metadata.tables))
    actual = {f"{table}.{column['name']}" for (_, table), columns in reflected.items() for column in columns}
    expected = [f"{table.name}.{column.name}" for table in metadata.tables.values() for column in table.c]
    if missing := [name for name in expected if name not in actual]:
        raise StartupError(
            f"The database's schema does not match this version of mapmill: it lacks {len(missing)} of the "
            f"expected columns, such as {', '.join(missing[:3])}. An unreleased version created it, or it was "
            "altered. Restore a backup, or set MAPMILL_DATABASE_URL to a new database; the files in the store stay."
        )


def _is_up_to_date(conn: Connection) -> bool:
    if not inspect(conn).has_table(VERSION_TABLE):
        return False
    revision = get_revision(conn)
    if revision not in list_revisions():
        raise StartupError(
            f"The database was written by a newer version of mapmill (schema {revision}; this one knows up "
            f"to {list_revisions()[-1]}). Upgrade mapmill, or set MAPMILL_DATABASE_URL to another database."
        )
    return revision == list_revisions()[-1]
