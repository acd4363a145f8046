from datetime import datetime
from itertools import islice

import pytest

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.database.clock import to_milliseconds
from mapmill_jobs.schedules.timetable import MS_PER_MINUTE, Timetable


def parse_timestamp_ms(text):
    return to_milliseconds(datetime.fromisoformat(text))


@pytest.mark.parametrize(
    ("cron", "zone", "start", "expected"),
    [
        # A time that the clocks skip runs right after the jump; one that they repeat runs once.
        ("30 2 * * *", "Europe/Berlin", "2030-03-30T12:00Z", "31 03:00:00+0200, 01 02:30:00+0200"),
        ("30 2 * * *", "Europe/Berlin", "2030-10-26T12:00Z", "27 02:30:00+0200, 28 02:30:00+0100"),
        ("30 2 * * *", "Europe/Berlin", "2030-10-27T02:10+01:00", "28 02:30:00+0100"),
        ("0,30 2,3 * * *", "Europe/Berlin", "2030-03-30T12:00Z", "31 03:00:00+0200, 31 03:30:00+0200"),
        ("15 30 2 * * *", "Europe/Berlin", "2030-03-30T12:00Z", "31 03:00:15+0200, 01 02:30:15+0200"),
        ("15 30 2 * * *", "Europe/Berlin", "2030-10-26T12:00Z", "27 02:30:15+0200, 28 02:30:15+0100"),
        ("@daily", "America/Havana", "2030-03-09T12:00Z", "10 01:00:00-0400, 11 00:00:00-0400"),
        # More frequent schedules keep their interval.
        ("@hourly", "europe/berlin", "2030-03-31T00:30+01:00", "31 01:00:00+0100, 31 03:00:00+0200"),
        ("@hourly", "Europe/Berlin", "2030-10-27T01:30+02:00", "27 02:00:00+0200, 27 02:00:00+0100"),
        ("15 */2 * * *", "Australia/Lord_Howe", "2030-04-07T00:20+11:00", "07 02:15:00+1030"),
        ("*/20 * * * * *", "UTC", "2030-01-01T00:00:20Z", "01 00:00:40+0000, 01 00:01:00+0000"),
        ("0 9 L * *", "Asia/Kolkata", "2032-02-01T00:00Z", "29 09:00:00+0530, 31 09:00:00+0530"),
    ],
)
def test_next_times(cron, zone, start, expected):
    timetable = Timetable.parse(cron, None, zone)
    times = islice(timetable.iter_times_after(parse_timestamp_ms(start)), expected.count(",") + 1)
    assert ", ".join(f"{timetable.to_local_time(time):%d %T%z}" for time in times) == expected


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 0 * * *", "*/20 * * * *", "15 */2 * * *", "0,45 0-3 * * *"])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Berlin", "2030-03-30"),
        ("Europe/Berlin", "2030-10-26"),
        ("America/Havana", "2030-03-09"),
        ("America/Havana", "2030-11-02"),
        ("Australia/Lord_Howe", "2030-04-06"),
        ("Australia/Lord_Howe", "2030-10-05"),
    ],
)
def test_due_times_do_not_depend_on_polling_times(cron, zone, day):
    timetable, start = Timetable.parse(cron, None, zone), parse_timestamp_ms(day)
    poll_times = range(start, start + 48 * 60 * MS_PER_MINUTE, 10 * MS_PER_MINUTE)
    piecewise = [
        time
        for poll_time in poll_times
        for time in timetable.list_times_between(poll_time, poll_time + 10 * MS_PER_MINUTE - 1)
    ]
    assert piecewise == timetable.list_times_between(start, poll_times[-1] + 10 * MS_PER_MINUTE - 1)
    assert timetable.find_last_time_between(start, piecewise[-1] + MS_PER_MINUTE) == piecewise[-1]


@pytest.mark.parametrize(
    ("cron", "at", "zone", "field", "message_pattern"),
    [
        ("61 * * * *", None, "UTC", "cron", "bad minute"),
        ("0 2 * *", None, "UTC", "cron", "wrong number of fields"),
        ("0 0 30 2 *", None, "UTC", "cron", "bad day-of-month"),
        (None, None, "UTC", "cron", "either"),
        ("@daily", "2030-01-01", "UTC", "cron", "either"),
        (None, "tomorrow", "UTC", "at", "Write it as"),
        (None, "9999-12-31T23:59-12:00", "UTC", "at", "in the years"),
        ("@daily", None, "Berlin", "timezone", "Did you mean 'Europe/Berlin'"),
        ("@daily", None, "../zone.tab", "timezone", "no time zone"),
    ],
)
def test_invalid_timing_is_rejected_with_cause(cron, at, zone, field, message_pattern):
    with pytest.raises(InvalidRequestError, match=message_pattern) as error:
        Timetable.parse(cron, at, zone)
    assert error.value.field == field


def test_rare_date_does_not_overflow_the_calendar():
    timetable = Timetable.parse("0 0 * 2 1#5", None, "UTC")
    years = [
        timetable.to_local_time(due).year
        for due in islice(timetable.iter_times_after(parse_timestamp_ms("2030-01-01T00:00Z")), 1000)
    ]
    assert years[:2] == [2044, 2072] and years[-1] <= 3000
