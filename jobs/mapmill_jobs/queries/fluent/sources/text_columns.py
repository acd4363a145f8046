"""Text that a query uses as a number or sorts. Each use is checked against every row when the query runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mapmill_jobs.core.source_location import SourceLocation
from mapmill_jobs.queries.cast_counting import CastCounter
from mapmill_jobs.queries.fluent.inference import number_formats
from mapmill_jobs.queries.fluent.inference.number_formats import NumberFormat
from mapmill_jobs.queries.plan import DeferredCheck, trigger_check
from mapmill_jobs.queries.relational.casts import fill_template, get_parse_template
from mapmill_jobs.queries.relational.relations import Relation
from mapmill_jobs.queries.relational.values import BOOLEAN, Type, Value, generate_name
from mapmill_jobs.queries.sql_quoting import quote_literal

# What may be out of order as text: a date that ends in its year, or a number with any currency or unit.
_DATE = r"\d\d?[-/.](\d\d?|\pL{3})[-/.]\d{2,4}( .*)?"
_QUANTITY = rf" *[-+(]?[$€£¥]? ?[-+]?(0|[1-9]\d*)([.,]\d+)*\)? ?[^\d\s]{{0,4}} *|{_DATE}"
_IS_QUANTITY = f"if({{}} < ':' OR {{}} >= '£', regexp_full_match({{}}, {quote_literal(_QUANTITY)}), false)"


@dataclass(frozen=True)
class TextColumn:
    """What is known about a text column of a query's source."""

    # None if it was not sampled, as in JSON or a job's output.
    number_format: NumberFormat | None = None
    # All of its values are amounts of one currency, so it converts to a number wherever one is needed.
    is_amount: bool = False
    # A schema gives it the type `string`, so text order is intended.
    is_declared: bool = False
    # For error messages: a value that is not a number.
    example: str = ""


class TextColumns:
    """Columns are identified by their SQL, since a query may swap or reuse names."""

    def __init__(self, decimal_mark: str | None) -> None:
        self._decimal_mark = decimal_mark
        self._columns: dict[str, TextColumn] = {}
        self._counters: list[tuple[CastCounter, Relation, SourceLocation]] = []
        self._counters_by_operand: dict[str, CastCounter] = {}
        self._order_checks: dict[str, tuple[str, Value, Relation, SourceLocation]] = {}
        # The location of the step that is being compiled.
        self.location = SourceLocation(1, 0)

    def add_columns(self, columns: Mapping[str, TextColumn]) -> None:
        self._columns |= columns

    def track_projection(self, before: Sequence[Value], after: Sequence[Value]) -> None:
        for old, new in zip(before, after, strict=True):
            if old.sql in self._columns:
                self._columns[new.sql] = self._columns[old.sql]

    def declare_string(self, value: Value) -> Value:
        """For `(string) x`, which keeps text order."""
        declared = replace(value, sql=f"({value.sql})")
        if column := self._columns.get(value.sql):
            self._columns[declared.sql] = replace(column, is_amount=False, is_declared=True)
        return declared

    def is_amount(self, value: Value) -> bool:
        return value.sql in self._columns and self._columns[value.sql].is_amount

    def cast_text(self, value: Value, type: Type, relation: Relation) -> Value:
        """Cast `value`, which is text in the rows of `relation`, and count the rows in which that gives null."""
        if type == BOOLEAN:
            template = get_parse_template(type)
        elif (column := self._columns.get(value.sql)) and (column.number_format or self._decimal_mark):
            template = (column.number_format or NumberFormat(self._decimal_mark)).build_cast(type)
        else:
            # In text with no known format, such as the result of REPLACE, a point alone is the decimal mark.
            with_comma, with_point = (NumberFormat(mark).build_cast(type) for mark in (self._decimal_mark, "."))
            template = f"if(contains({{}}, ','), {with_comma}, {with_point})"
        text = f"if({number_formats.IS_MISSING}, NULL, {{}})"
        counter = self._get_counter(value, relation)
        counter.watch_cast(fill_template(template, value), fill_template(text, value), type.name)
        # One lambda around both the cast and its trigger, so that nested casts do not repeat `value`.
        sql = fill_template(CastCounter(counter.name).watch_cast(template, text, type.name), value)
        return replace(value, sql=sql, type=type, constant=None)

    def guard_order(self, value: Value, relation: Relation) -> Value:
        """Make the job fail if `value` is a column that mostly holds quantities, and text order misplaces some."""
        if value.sql not in self._columns or self._columns[value.sql].is_declared:
            return value
        name, *_ = self._order_checks.setdefault(value.sql, (generate_name(), value, relation, self.location))
        quantity = f"if({_IS_QUANTITY.replace('{}', value.sql)}, '', NULL)"
        return replace(value, sql=f"coalesce({trigger_check(name, quantity)}, {value.sql})")

    def build_checks(self) -> list[DeferredCheck]:
        """Call this last: until then, a grouped relation may gain aggregates."""
        return [
            *(
                counter.build_check(f"({counted_relation.to_sql(False)})", location)
                for counter, counted_relation, location in self._counters
            ),
            *(_build_order_check(*arguments) for arguments in self._order_checks.values()),
        ]

    def _get_counter(self, value: Value, relation: Relation) -> CastCounter:
        """A later cast of the same operand sees only rows that the first has counted."""
        if value.sql not in self._counters_by_operand:
            if not any(counted_relation is relation for _, counted_relation, _ in self._counters):
                self._counters.append((CastCounter(), relation, self.location))
            self._counters_by_operand[value.sql] = next(
                counter for counter, counted_relation, _ in self._counters if counted_relation is relation
            )
        return self._counters_by_operand[value.sql]


def _build_order_check(name: str, value: Value, relation: Relation, location: SourceLocation) -> DeferredCheck:
    column = f"`{value.name}`" if value.name else f"${relation.row.columns.index(value.sql)}"
    column = value.name if value.name.isidentifier() else column
    message = quote_literal(
        f"The column {value.name or column!r} is text, in whose order 9 comes after 10, and mostly holds numbers or "
        f"dates. Use (double) {column} for numbers and amounts, (double) REPLACE({column}, '[^0-9.-]', '') for "
        f"numbers with a unit, REPLACE to put a date's year first, or (string) {column} for text order."
    )
    is_quantity, is_ignored = (sql.replace("{}", "cell") for sql in (_IS_QUANTITY, number_formats.IS_IGNORED))
    cells = (
        f"SELECT cell, count(*) AS row_count, {is_quantity} AS is_quantity FROM (SELECT {value.sql} AS cell "
        f"FROM ({relation.to_sql(False)})) GROUP BY cell HAVING NOT {is_ignored}"
    )
    # The groups of digits put version 1.10 after 1.9.
    keys = (
        "SELECT cell, try_cast(regexp_replace(replace(cell, '(', '-'), '[^0-9.-]', '', 'g') AS DOUBLE) AS number, "
        "try_cast(regexp_extract_all(cell, '[0-9]+') AS DOUBLE[]) AS parts FROM cells WHERE is_quantity"
    )
    misplaced = (
        f"FROM ({keys}) WINDOW texts AS (ORDER BY cell) QUALIFY number < lag(number) OVER texts "
        f"OR parts < lag(parts) OVER texts OR regexp_full_match(lag(cell) OVER texts, {quote_literal(_DATE)})"
    )
    statement = (
        f"WITH cells AS MATERIALIZED ({cells}) "
        f"SELECT error({message}) FROM ({misplaced}) "
        "WHERE (SELECT sum(if(is_quantity, row_count, -row_count)) > 0 FROM cells) LIMIT 1"
    )
    return DeferredCheck(name, statement, location)
