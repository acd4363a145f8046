"""Accumulates the plan steps of a Hive script."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

from mapmill_jobs.core.source_location import SourceLocation
from mapmill_jobs.queries.cast_counting import CastCounter
from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.values.types import Type
from mapmill_jobs.queries.limits import MAX_REPEATED_RELATIONS
from mapmill_jobs.queries.plan import ScriptStep, SqlStep, Step, WriteStep

# Removes the files of partitions whose value fails the predicate.
PartitionPruner = Callable[[Callable[[str], bool]], None]

_MAX_GENERATED_NAMES = 200_000
# Matches the results of `PlanBuilder.generate_name`.
GENERATED_NAME = re.compile(r"\bn\d+\b")


@dataclass(frozen=True)
class Relation:
    """A SELECT whose columns are identified by position. Their names in the SQL are arbitrary."""

    sql: str
    columns: list[tuple[str, Type]]
    # Whether every run returns the rows in the same order.
    has_stable_order: bool = True
    # Whether a script that reads the rows must receive them all in one stream.
    needs_single_stream: bool = False

    def with_column_names(self, names: list[str]) -> str:
        """Return SQL for a FROM clause."""
        return f"({self.sql}) AS {names[0]}_rows({', '.join(names)})"


@dataclass
class PlanBuilder:
    steps: list[Step] = field(default_factory=list)
    # The location of the current statement.
    location: SourceLocation | None = None
    notes: list[str] = field(default_factory=list)
    single_threaded: bool = False
    _name_counter: "count[int]" = field(default_factory=count)
    _view_indexes: dict[str, int] = field(default_factory=dict)
    # By the SQL of the rows that they count. None stands for casts whose rows cannot be selected on their own.
    _cast_counters: dict[tuple[str | None, SourceLocation | None], CastCounter] = field(default_factory=dict)

    def generate_name(self) -> str:
        """User-supplied names never reach SQL, so none can collide or refer to a file or a DuckDB table."""
        if (number := next(self._name_counter)) > _MAX_GENERATED_NAMES:
            raise HiveCompileError(
                f"The script is too large: it compiles to over {_MAX_GENERATED_NAMES:,} columns. Split it."
            )
        return f"n{number}"

    def create_view(self, select: str) -> str:
        name = self.generate_name()
        self._view_indexes[name] = len(self.steps)
        self.steps.append(SqlStep(f"CREATE VIEW {name} AS {select}", self.location))
        return name

    def materialize_view(self, view: str) -> str:
        """Turn `view` into a table, so that its rows are computed only once."""
        if view in self._view_indexes and isinstance(
            step := self.steps[index := self._view_indexes.pop(view)], SqlStep
        ):
            self.steps[index] = SqlStep(step.statement.replace("VIEW", "TABLE", 1), step.location)
        return view

    def get_cast_counter(self, source: str | None) -> CastCounter:
        return self._cast_counters.setdefault((source, self.location), CastCounter())

    def build_steps(self, writes: Sequence[WriteStep]) -> list[Step]:
        """Return all steps of the plan."""
        self._limit_repetition(writes)
        checks = [
            counter.build_check(source, location)
            for (source, location), counter in self._cast_counters.items()
            if counter.casts
        ]
        return [*checks, *self.steps, *writes]

    def _limit_repetition(self, writes: Sequence[WriteStep]) -> None:
        """DuckDB expands a view at each use, so a chain of views that each use the last twice grows exponentially."""
        references = {
            name: GENERATED_NAME.findall(_get_sql(self.steps[index])) for name, index in self._view_indexes.items()
        }
        view_indexes = dict(self._view_indexes)
        all_view_indexes = set(view_indexes.values())
        other_steps = (step for index, step in enumerate(self.steps) if index not in all_view_indexes)
        needed = {name for step in (*other_steps, *writes) for name in GENERATED_NAME.findall(_get_sql(step))}
        for name in reversed(references):
            if name in needed:
                needed.update(references[name])
        expansions: dict[str, Counter[str]] = {}
        for name, used_names in references.items():
            expansion = Counter([name])
            for used_name in used_names:
                expansion.update(expansions.get(used_name, {}))
            if expansion.total() - len(expansion) > MAX_REPEATED_RELATIONS:
                self.materialize_view(name)
            else:
                expansions[name] = expansion
        unused_indexes = {index for name, index in view_indexes.items() if name not in needed}
        self.steps = [step for index, step in enumerate(self.steps) if index not in unused_indexes]

    def use_one_thread(self) -> None:
        self.single_threaded = True


def _get_sql(step: Step) -> str:
    """Without the name of a view that `step` creates."""
    if isinstance(step, SqlStep):
        return step.statement.partition(" AS ")[2]
    return (step.rows_sql or "") if isinstance(step, WriteStep | ScriptStep) else ""
