"""The fluent query builder. The service interprets the steps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from mapmill.client import Client, Source
    from mapmill.job import Job


@dataclass(frozen=True)
class Query:
    """An immutable query: each step returns a new one. Nothing runs until `to` or `run`.

    Refer to columns by name, or by index as `$0`. Pass several comma-separated or as separate arguments.
    There is no join: for that, use `Client.hive` or `Client.pig`.
    """

    client: "Client"
    # The job's spec so far.
    fields: Mapping[str, Any]

    def map_reduce(self, script: "Source", schema: str | None = None, *, reducer: "Source | None" = None) -> Self:
        """Run a script over the rows. `schema` describes its output. A `Path` is uploaded."""
        return self._append_step(map_reduce=script, schema=schema, reducer=reducer)

    def select(self, *expressions: str) -> Self:
        return self._append_step(select=", ".join(expressions))

    def where(self, condition: str) -> Self:
        return self._append_step(where=condition)

    def group_by(self, *keys: str) -> Self:
        """Group by `keys`. Each subsequent aggregate adds a column."""
        return self._append_step(group_by=", ".join(keys))

    def count(self, *columns: str) -> Self:
        """Count the non-null values of `columns`, or the rows if there are none."""
        return self._append_step(count=", ".join(columns) or "*")

    def sum(self, *columns: str) -> Self:
        return self._append_step(sum=", ".join(columns))

    def avg(self, *columns: str) -> Self:
        return self._append_step(avg=", ".join(columns))

    def min(self, *columns: str) -> Self:
        return self._append_step(min=", ".join(columns))

    def max(self, *columns: str) -> Self:
        return self._append_step(max=", ".join(columns))

    def distinct(self) -> Self:
        return self._append_step(distinct=True)

    def order_by(self, *keys: str) -> Self:
        """Each key may end in `DESC`."""
        return self._append_step(order_by=", ".join(keys))

    def take(self, rows: int) -> Self:
        return self._append_step(take=rows)

    def to(self, output: str, **fields: Any) -> "Job":
        """Submit the query with any other job `fields`, such as `overwrite=True`. Does not wait."""
        return self.run(output=output, **fields)

    def run(self, **fields: Any) -> "Job":
        """Like `to`, with a generated output directory."""
        return self.client.submit(self.fields, **fields)

    def _append_step(self, **step: Any) -> Self:
        step_fields = {name: value for name, value in step.items() if value is not None}
        return replace(self, fields={**self.fields, "steps": [*self.fields.get("steps", ()), step_fields]})
