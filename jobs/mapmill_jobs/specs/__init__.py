"""Job specs: one pydantic model for each kind of job."""

from mapmill_jobs.specs.streaming import StreamingSpec
from mapmill_jobs.specs.validation import JobSpec, parse_spec

__all__ = ["JobSpec", "StreamingSpec", "parse_spec"]
