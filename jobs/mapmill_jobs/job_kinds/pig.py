"""Pig Latin scripts."""

from mapmill_jobs.job_kinds.query_language import QueryLanguageKind
from mapmill_jobs.queries.pig import plan_pig_script

KIND = QueryLanguageKind(plan_pig_script)
