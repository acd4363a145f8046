"""The limit on distinct counters, which applies to each task and to the whole job."""

from mapmill_jobs.core.errors import Diagnosis, JobError

MAX_COUNTERS = 100_000


def check_counter_count(counter_count: int) -> None:
    if counter_count > MAX_COUNTERS:
        message = f"The job made over {MAX_COUNTERS:,} different counters."
        raise JobError(Diagnosis(message=message, fix="Count by key in the output instead."))
