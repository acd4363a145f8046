"""A compiler for the commonly used subset of Pig Latin."""

from mapmill_jobs.queries.pig.planner import plan_pig_script

__all__ = ["plan_pig_script"]
