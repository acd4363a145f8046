"""Adds runs for times in the past."""

from datetime import time

from sqlalchemy import Connection

from mapmill_jobs.core.errors import ConflictError, InvalidRequestError, TooLargeError
from mapmill_jobs.database import tables
from mapmill_jobs.database.idempotency import IdempotentRequest
from mapmill_jobs.schedules import runs
from mapmill_jobs.schedules.models import Run
from mapmill_jobs.schedules.repository import StoredSchedule
from mapmill_jobs.schedules.runs import MAX_WAITING_RUNS, NewRun


def add_backfill(
    conn: Connection, schedule: StoredSchedule, start: str, end: str, request: IdempotentRequest, *, again: bool
) -> list[Run]:
    """Add a run for each scheduled time from `start` to `end`, and return the new runs, oldest first."""
    times = _list_past_times(schedule, start, end)
    if not again and (pruned_time := runs.find_first_pruned_time(conn, schedule, times)) is not None:
        raise ConflictError(
            f"{schedule.timetable.to_local_time(pruned_time).isoformat()} may have run already: only the last "
            f"{runs.MAX_RETAINED_RUNS:,} runs are on record. To run the whole range all the same, set `again`.",
            "start",
        )
    excluded_times = set() if again else runs.list_succeeded_or_active_times(conn, schedule, times[0], times[-1])
    new_runs = [NewRun(time) for time in times if time not in excluded_times]
    waiting_count = runs.count_waiting_runs(conn, schedule, tables.runs.c.trigger == "backfill")
    if waiting_count + len(new_runs) > MAX_WAITING_RUNS:
        raise ConflictError(
            f"{waiting_count:,} runs of backfills are waiting, and {len(new_runs):,} more would pass the limit of "
            f"{MAX_WAITING_RUNS:,}. Let them run first, or cancel them."
        )
    runs.add_runs(conn, schedule, "backfill", new_runs, request)
    return runs.list_runs(conn, schedule, len(new_runs))[::-1]


def _list_past_times(schedule: StoredSchedule, start: str, end: str) -> list[int]:
    timetable = schedule.timetable
    last_ms = min(timetable.parse_time(end, "end", time.max), schedule.now)
    if schedule.next_at and not schedule.definition.paused:
        last_ms = min(last_ms, schedule.next_at - 1)
    times = timetable.list_times_between(timetable.parse_time(start, "start"), last_ms, MAX_WAITING_RUNS + 1)
    if len(times) > MAX_WAITING_RUNS:
        max_end = timetable.to_local_time(times[-2]).isoformat()
        raise TooLargeError(f"A backfill takes up to {MAX_WAITING_RUNS:,} runs. End this one at {max_end}.", "end")
    if not times:
        raise InvalidRequestError(
            f"None of the schedule's past times lies from {start} to {end}. Check the range.", "start"
        )
    return times
