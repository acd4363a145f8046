"""Fluent queries."""

from mapmill_jobs.job_kinds.query_language import QueryLanguageKind
from mapmill_jobs.queries.fluent import plan_fluent_query

KIND = QueryLanguageKind(plan_fluent_query)
