"""Runs a plan: DuckDB in the sandbox for its SQL, and the streaming engine for its scripts."""

from mapmill_jobs.queries.executor.execution import run_query

__all__ = ["run_query"]
