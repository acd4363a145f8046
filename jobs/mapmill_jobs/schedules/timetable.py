"""Computes when a schedule is due. Times are Unix milliseconds, because local times repeat and compare wrongly."""

from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from difflib import get_close_matches
from functools import cache
from heapq import merge
from itertools import islice, takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.database.clock import to_datetime, to_milliseconds

MS_PER_SECOND = 1000
MS_PER_MINUTE = 60 * MS_PER_SECOND

_VALID_YEARS = range(1971, 3000)
_CRON_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Timetable:
    """Has either `cron` or `at`."""

    zone: ZoneInfo
    cron: str | None = None
    at: int | None = None

    @classmethod
    def parse(cls, cron: str | None, at: str | None, timezone: str) -> "Timetable":
        if bool(cron) == bool(at):
            raise InvalidRequestError(
                "Give either `cron`, such as '0 2 * * *', or `at`, such as '2030-01-31T09:00'.", "cron"
            )
        timetable = cls(_find_time_zone(timezone), cron or None)
        if at:
            return cls(timetable.zone, at=timetable.parse_time(at, "at"))
        try:
            timetable.describe()
        except CronSimError as error:
            raise InvalidRequestError(
                f"The cron expression {cron!r} is not valid: {str(error).lower()}. "
                "Give the minute, hour, day of the month, month and day of the week, as in '30 2 * * MON-FRI'.",
                "cron",
            ) from None
        return timetable

    def describe(self) -> str:
        if self.at is not None:
            return f"Once, at {self.to_local_time(self.at):%Y-%m-%d %H:%M:%S}"
        return CronSim(" ".join(self._cron_fields), to_datetime(0)).explain()

    def to_local_time(self, timestamp_ms: int) -> datetime:
        return to_datetime(timestamp_ms).astimezone(self.zone)

    def parse_time(self, text: str, field: str, time_of_day: time = time.min) -> int:
        """Parse ISO 8601 `text`. The offset defaults to that of `zone`, and the time to `time_of_day`."""
        with suppress(ValueError):
            parsed = datetime.fromisoformat(text)
            with suppress(ValueError):
                parsed = datetime.combine(date.fromisoformat(text), time_of_day)
            if parsed.year in _VALID_YEARS:
                return to_milliseconds(parsed.replace(tzinfo=parsed.tzinfo or self.zone, microsecond=0))
        raise InvalidRequestError(
            f"{text!r} is not a time in the years {_VALID_YEARS[0]} to {_VALID_YEARS[-1]}. "
            "Write it as 2030-01-31, 2030-01-31T09:00 or 2030-01-31T09:00+01:00.",
            field,
        )

    def iter_times_after(self, timestamp_ms: int) -> Iterator[int]:
        # For a rare date, such as the fifth Monday of February, the iteration would overflow `datetime`.
        for due_ms in takewhile(
            lambda due_ms: to_datetime(due_ms).year <= _VALID_YEARS.stop, self._iter_candidate_times(timestamp_ms)
        ):
            # Candidates start before `timestamp_ms`, and may repeat.
            if due_ms > timestamp_ms:
                yield (timestamp_ms := due_ms)

    def find_next_time(self, timestamp_ms: int) -> int | None:
        return next(self.iter_times_after(timestamp_ms), None)

    def list_times_between(self, start: int, end: int, limit: int | None = None) -> list[int]:
        """Return up to `limit` due times from `start` to `end`, both inclusive."""
        return list(islice(takewhile(lambda due_ms: due_ms <= end, self.iter_times_after(start - 1)), limit))

    def find_last_time_between(self, start: int, end: int) -> int | None:
        """Use binary search, because a long outage may span millions of due times."""
        count = bisect(
            range(start, end + 1), False, key=lambda timestamp_ms: not self.list_times_between(timestamp_ms, end, 1)
        )
        return start + count - 1 if count else None

    @property
    def _cron_fields(self) -> list[str]:
        cron = (self.cron or "").strip()
        return _CRON_ALIASES.get(cron.lower(), cron).split()

    def _iter_candidate_times(self, timestamp_ms: int) -> Iterator[int]:
        if self.at is not None:
            yield self.at
            return
        start = self.to_local_time(timestamp_ms - MS_PER_MINUTE)
        seconds = sorted(CronSim(" ".join(self._cron_fields), start).seconds)
        # Given a field for seconds, cronsim would drop cron's rules for daylight saving time.
        cron = " ".join(self._cron_fields[-5:])
        minutes: Iterator[int] = map(to_milliseconds, CronSim(cron, start))
        if cron.startswith("*") or self._cron_fields[-4].startswith("*"):
            minutes = merge(
                self._iter_wall_clock_times(cron, start, fold=0), self._iter_wall_clock_times(cron, start, fold=1)
            )
        for minute in minutes:
            yield from (minute + second * MS_PER_SECOND for second in seconds)

    def _iter_wall_clock_times(self, cron: str, start: datetime, fold: int) -> Iterator[int]:
        """Replaces cronsim's own time zone handling, which can skip a time where clocks shift by half an hour."""
        overlap_ms = abs(to_milliseconds(start.replace(fold=1)) - to_milliseconds(start.replace(fold=0)))
        for wall_time in CronSim(cron, start.replace(tzinfo=None) - timedelta(milliseconds=overlap_ms)):
            timestamp_ms = to_milliseconds(wall_time.replace(tzinfo=self.zone, fold=fold))
            if self.to_local_time(timestamp_ms).replace(tzinfo=None) == wall_time:
                yield timestamp_ms


def _find_time_zone(name: str) -> ZoneInfo:
    zones = _load_time_zones()
    if name.lower() in zones:
        return ZoneInfo(zones[name.lower()])
    cities = {key.rpartition("/")[2]: zone for key, zone in sorted(zones.items(), reverse=True)}
    matches = get_close_matches(name.lower().rpartition("/")[2], cities, n=1, cutoff=0.75)
    hint = f"Did you mean {cities[matches[0]]!r}?" if matches else "Use a name such as Europe/Berlin or UTC."
    raise InvalidRequestError(f"There is no time zone {name!r}. {hint}", "timezone")


@cache
def _load_time_zones() -> dict[str, str]:
    # `localtime` would differ from one worker to the next.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
