"""Alembic runs this file inside the transaction that `migration.migrate` has begun."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
