"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    service = op.create_table("service", sa.Column("mark", sa.Text, primary_key=True))
    op.bulk_insert(service, [{"mark": secrets.token_hex(2)}])
    _create_users()
    _create_jobs()
    _create_what_jobs_leave()
    _create_schedules()
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("about", sa.JSON, nullable=False),
        sa.Column("draining", sa.Boolean, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("seen_at", sa.BigInteger, nullable=False),
        sa.Column("lease_ends_at", sa.BigInteger, nullable=False),
    )


def _create_users() -> None:
    op.create_table(
        "users",
        sa.Column("name", Key, primary_key=True),
        sa.Column("admin", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("deleted_at", sa.BigInteger),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", Key, sa.ForeignKey("users.name"), nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
    )
    op.create_index("tokens_by_hash", "tokens", ["hash"], unique=True)
    op.create_table(
        "sessions",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("token", sa.Text, sa.ForeignKey("tokens.id"), nullable=False),
        sa.Column("host", sa.Text),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
    )


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", Key, nullable=False),
        sa.Column("owner", Key, sa.ForeignKey("users.name"), nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("deaths", sa.Integer, nullable=False),
        sa.Column("restarts", sa.Integer, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("lease_ends_at", sa.BigInteger),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("finished_at", sa.BigInteger),
        sa.Column("output", Key),
        sa.Column("other_outputs", sa.JSON),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_hash", sa.Text),
        sa.Column("log_bytes", sa.BigInteger, nullable=False),
        sa.Column("history", sa.Text, nullable=False),
        sa.Column("progress", sa.JSON),
        sa.Column("counters", sa.JSON),
        sa.Column("summary", sa.JSON),
        sa.Column("error", sa.JSON),
        sa.Column("notes", sa.JSON),
        sa.Column("spec", sa.JSON, nullable=False),
        sa.Column("decision", sa.JSON),
        sa.Column("parts", sa.JSON),
        sa.Column("originals", sa.JSON),
        sa.Column("parent", Key),
        sa.Column("step", sa.Text),
        sa.Column("wakes", Key),
        sa.Column("footprint", sa.JSON),
        sa.Column("flow", sa.JSON),
        sa.Column("turn", sa.Integer),
        sa.Column("wake_at", sa.BigInteger),
        sa.Column("held_until", sa.BigInteger),
    )
    op.create_index("jobs_by_id", "jobs", ["id"], unique=True)
    op.create_index("jobs_by_owner", "jobs", ["owner", "number"])
    op.create_index("jobs_by_kind", "jobs", ["kind", "number"])
    op.create_index("jobs_by_state", "jobs", ["state", "number"])
    op.create_index("jobs_by_state_and_owner", "jobs", ["state", "owner", "number"])
    op.create_index("jobs_by_deaths", "jobs", ["state", "deaths"])
    op.create_index("jobs_by_creation", "jobs", ["created_at"])
    for name, columns, condition, unique in [
        ("jobs_by_finish", ["finished_at"], "finished_at IS NOT NULL", False),
        ("jobs_reserving", ["output"], "finished_at IS NULL", True),
        ("jobs_reserving_others", ["number"], "finished_at IS NULL AND other_outputs IS NOT NULL", False),
        ("jobs_committing", ["output"], "decision IS NOT NULL", False),
        ("jobs_by_parent", ["parent", "number"], "parent IS NOT NULL", False),
        ("jobs_waking", ["wakes"], "wakes IS NOT NULL", False),
        ("jobs_to_wake", ["wake_at"], "wake_at IS NOT NULL", False),
        ("jobs_by_request", ["owner", "idempotency_key"], "idempotency_key IS NOT NULL", True),
    ]:
        where = sa.text(condition)
        op.create_index(name, "jobs", columns, unique=unique, sqlite_where=where, postgresql_where=where)


def _create_schedules() -> None:
    op.create_table(
        "schedules",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", Key, nullable=False),
        sa.Column("owner", Key, sa.ForeignKey("users.name"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("contents", sa.JSON, nullable=False),
        sa.Column("folder", Key),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("claimed_until", sa.BigInteger, nullable=False),
        sa.Column("last_at", sa.BigInteger, nullable=False),
        sa.Column("next_at", sa.BigInteger),
        sa.Column("forgotten_from", sa.BigInteger),
        sa.Column("forgotten_to", sa.BigInteger),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_hash", sa.Text),
        sa.Index("schedules_by_id", "id", unique=True),
        sa.Index("schedules_by_owner", "owner", "number"),
        sa.Index("schedules_by_next", "next_at"),
    )
    op.create_table(
        "runs",
        sa.Column("schedule", Key, sa.ForeignKey("schedules.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("trigger", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("job", Key),
        sa.Column("detail", sa.Text),
        sa.Column("look_at", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_hash", sa.Text),
        sa.Index("runs_by_state", "state", "schedule", "time"),
        sa.Index("runs_by_job", "job"),
    )


def _create_what_jobs_leave() -> None:
    op.create_table(
        "logs",
        sa.Column("job", Key, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "tasks",
        sa.Column("job", Key, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("id", Key, primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
    )
    op.create_table(
        "uploads",
        sa.Column("job", Key, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
    )
    op.create_table(
        "catalogue",
        sa.Column("owner", Key, sa.ForeignKey("users.name"), primary_key=True),
        sa.Column("name", Key, primary_key=True),
        sa.Column("entry", sa.JSON, nullable=False),
    )
    op.create_table(
        "published",
        sa.Column("key", Key, primary_key=True),
        sa.Column("etag", sa.Text, nullable=False),
        sa.Column("job", Key, nullable=False),
    )
