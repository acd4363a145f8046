"""Counts the rows in which a cast turns text into NULL, for a job's `summary.unreadable`."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from mapmill_jobs.core.source_location import SourceLocation
from mapmill_jobs.queries.plan import MAX_EXAMPLE_CHARACTERS, MAX_EXAMPLES, DeferredCheck, trigger_check
from mapmill_jobs.queries.sql_quoting import quote_literal


@dataclass
class CastCounter:
    """For the casts that are evaluated on the rows of one relation. A row counts once, however many fail."""

    name: str = field(default_factory=lambda: f"casts_{secrets.token_hex(6)}")
    # For each cast: SQL for its result, and SQL for the message if that is NULL.
    casts: dict[str, str] = field(default_factory=dict)

    def watch_cast(self, result: str, text: str, type_name: str) -> str:
        """Return SQL to use in place of `result`, the cast of `text`. NULL or blank `text` is not counted."""
        value = f"left(nullif(trim({text}), ''), {MAX_EXAMPLE_CHARACTERS})"
        suffix = quote_literal(f"' cannot be cast to {type_name}, and is read as null.")
        self.casts[result] = message = f"'the value ''' || {value} || {suffix}"
        return f"coalesce({result}, {trigger_check(self.name, message)})"

    def build_check(self, source: str | None, location: SourceLocation | None) -> DeferredCheck:
        """`source` is the SQL that follows FROM. With None, only the first value that fails is counted."""
        cases = " ".join(
            f"WHEN ({result}) IS NULL AND ({message}) IS NOT NULL THEN {message}"
            for result, message in self.casts.items()
        )
        messages = (
            f"SELECT CASE {cases} END AS message FROM {source}"
            if source and cases
            else f"SELECT getvariable('{self.name}') AS message"
        )
        counts = f"SELECT message, count(*) AS row_count FROM ({messages}) WHERE message IS NOT NULL GROUP BY message"
        statement = (
            f"SELECT sum(row_count) AS row_count, to_json(min(message, {MAX_EXAMPLES})) AS examples "
            f"FROM ({counts}) HAVING count(*) > 0"
        )
        return DeferredCheck(self.name, statement, location)


@dataclass(frozen=True)
class CastWatcher:
    """Accompanies an expression, so that `counter` sees whichever implicit or explicit cast is applied to it."""

    counter: CastCounter
    # The expression's SQL on the counter's relation.
    sql: str

    def watch_cast(self, build_cast: Callable[[str], str], operand: str, type_name: str) -> str:
        """Return SQL to use in place of `build_cast(operand)`. `operand` may be a lambda parameter for `sql`."""
        self.counter.watch_cast(build_cast(self.sql), f"({self.sql})::VARCHAR", type_name)
        trigger = CastCounter(self.counter.name)
        return trigger.watch_cast(build_cast(operand), f"({operand})::VARCHAR", type_name)
