"""Queries written as a chain of steps."""

from mapmill_jobs.queries.fluent.planner import plan_fluent_query

__all__ = ["plan_fluent_query"]
