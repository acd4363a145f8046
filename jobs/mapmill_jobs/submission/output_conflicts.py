"""Finds the outputs of a job that would make a second run fail."""

from collections.abc import Sequence

from mapmill_jobs.core.paths import Paths
from mapmill_jobs.execution.context import Destination
from mapmill_jobs.job_kinds.registry import get_job_kind
from mapmill_jobs.specs import JobSpec


def list_non_overwritable_output(spec: JobSpec, paths: Paths) -> list[str]:
    if not spec.output or spec.overwrite or spec.is_sample:
        return []
    return [paths.to_key(spec.output, field="output")]


def list_non_overwritable_destinations(spec: JobSpec, destinations: Sequence[Destination]) -> list[str]:
    """A Hive script's destinations belong to tables, which the script may drop or leave unchanged."""
    if get_job_kind(spec.kind).uses_catalog:
        return []
    return [directory for directory, mode in destinations if mode == "new"]
