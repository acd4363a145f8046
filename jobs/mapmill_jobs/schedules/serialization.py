"""Converts a stored schedule to its API representation."""

from datetime import datetime
from itertools import islice

from sqlalchemy import Connection

from mapmill_jobs.schedules import runs
from mapmill_jobs.schedules.models import Schedule
from mapmill_jobs.schedules.redaction import create_redactor, redact_value
from mapmill_jobs.schedules.repository import StoredSchedule
from mapmill_jobs.schedules.timetable import Timetable

NEXT_RUN_COUNT = 5


def serialize_schedule(conn: Connection, schedule: StoredSchedule) -> Schedule:
    definition, timetable, redactor = (schedule.definition, schedule.timetable, create_redactor(schedule.contents))
    waiting_count = runs.count_waiting_runs(conn, schedule)
    next_runs = list_next_times(timetable, None if definition.paused else schedule.next_at, NEXT_RUN_COUNT)
    return Schedule(
        **definition.model_dump() | {"job": redact_value(definition.job, redactor)},
        id=schedule.id,
        user=schedule.owner,
        state="paused" if definition.paused else "active" if next_runs or waiting_count else "finished",
        description=timetable.describe(),
        next_runs=next_runs,
        waiting_runs=waiting_count,
        last_run=next(iter(runs.list_runs(conn, schedule, 1)), None),
        uploads=schedule.contents.uploads,
        notes=redactor.redact_values(schedule.contents.notes),
        created_at=timetable.to_local_time(schedule.created_at),
    )


def list_next_times(timetable: Timetable, first_ms: int | None, count: int) -> list[datetime]:
    return (
        []
        if first_ms is None
        else [*map(timetable.to_local_time, [first_ms, *islice(timetable.iter_times_after(first_ms), count - 1)])]
    )
