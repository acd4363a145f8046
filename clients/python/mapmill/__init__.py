"""Run map/reduce jobs on a mapmill service.

job = Client().submit(mapper=Path("mapper.py"), reducer=Path("reducer.py"), input=Path("books"))
counts = dict(job.wait().records("word, count:long"))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mapmill.errors import (
    Conflict,
    Forbidden,
    Invalid,
    JobCancelled,
    JobFailed,
    LocalError,
    MapmillError,
    NotFound,
    RateLimited,
    RecordError,
    ServiceError,
    TooLarge,
    Unauthorized,
    Unreachable,
    WaitTimeout,
)

if TYPE_CHECKING:
    from mapmill.client import Client
    from mapmill.job import Job
    from mapmill.objects import Object
    from mapmill.query import Query
    from mapmill.specfile import read_spec
    from mapmill.transfers import Transfer

__all__ = [
    "Client",
    "Conflict",
    "Forbidden",
    "Invalid",
    "Job",
    "JobCancelled",
    "JobFailed",
    "LocalError",
    "MapmillError",
    "NotFound",
    "Object",
    "Query",
    "RateLimited",
    "RecordError",
    "ServiceError",
    "TooLarge",
    "Transfer",
    "Unauthorized",
    "Unreachable",
    "WaitTimeout",
    "read_spec",
]

# Imported on first use, so that commands that make no HTTP request start faster.
_MODULES = {
    "Client": "client",
    "Job": "job",
    "Object": "objects",
    "Query": "query",
    "Transfer": "transfers",
    "read_spec": "specfile",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'mapmill' has no attribute {name!r}")
        return getattr(import_module(f"mapmill.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
