"""Loads job kinds on first use, so that a streaming job, for example, imports no SQL parser."""

from functools import cache
from importlib import import_module
from typing import Any

from mapmill_jobs.job_kinds.protocol import JobKind


@cache
def get_job_kind(name: str) -> JobKind[Any]:
    """Return the `KIND` of the module `job_kinds.<name>`. Workflows are orchestrated, and have none."""
    kind: JobKind[Any] = import_module(f"{__package__}.{name}").KIND
    return kind
