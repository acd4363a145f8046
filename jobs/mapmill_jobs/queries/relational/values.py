"""Typed SQL expressions, and rows of them.

A tuple is a STRUCT of `f0`, `f1`..., or a list of strings if its width is unknown. A bag is a list of tuples.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import count
from typing import NamedTuple
from zlib import crc32

from mapmill_jobs.queries.cast_counting import CastCounter, CastWatcher
from mapmill_jobs.queries.limits import MAX_REPEATED_CHARACTERS, describe_oversized_type
from mapmill_jobs.queries.relational.parser import CompileError, UnknownColumnError

_MAX_SQL_CHARACTERS = 2_000_000
_name_counter = count()
_SUMMARY_TYPES = {"chararray": "string", "bytearray": "string", "int": "long", "float": "double"}


def generate_name() -> str:
    """Return a unique column or variable name. User-supplied names never reach SQL, so none can collide."""
    return f"v{next(_name_counter)}"


def check_sql_length(sql: str) -> str:
    if len(sql) > _MAX_SQL_CHARACTERS:
        raise CompileError(
            f"This compiles to over {_MAX_SQL_CHARACTERS:,} characters of SQL. Split it into several jobs."
        )
    return sql


class Type(NamedTuple):
    name: str
    # The name and type of each member of a tuple, or of a bag's tuples. None if unknown.
    members: tuple[tuple[str, "Type"], ...] | None = None

    def __str__(self) -> str:
        member_list = describe_members(self.members or ())
        return {"tuple": f"({member_list})", "bag": f"{{({member_list})}}"}.get(self.name, self.name)


def describe_members(members: Iterable[tuple[str, Type]]) -> str:
    return ",".join(f"{name}: {type}" if name else str(type) for name, type in members)


# A field with no declared type. It is implicitly cast to the type of the other operand.
UNTYPED = Type("bytearray")
TEXT, BOOLEAN, NULL = Type("chararray"), Type("boolean"), Type("null")
INT, LONG, FLOAT, DOUBLE = Type("int"), Type("long"), Type("float"), Type("double")
# A spreadsheet number: a double that is formatted without ".0".
NUMBER = Type("number")
# From narrowest to widest.
NUMERIC_TYPES = (INT, LONG, FLOAT, NUMBER, DOUBLE)
SCHEMALESS_TUPLE = Type("tuple")


@dataclass(frozen=True)
class Value:
    sql: str
    type: Type
    name: str = ""
    aliases: tuple[str, ...] = ()
    # Set for a bag from GROUP, as long as its rows can be aggregated without building a list.
    group: "Group | None" = None
    # The value of a string literal.
    constant: str | None = None
    # Counts the rows in which a cast of this text gives null.
    watcher: CastWatcher | None = field(default=None, compare=False)

    @property
    def is_long(self) -> bool:
        return self.constant is None and len(self.sql) > MAX_REPEATED_CHARACTERS


@dataclass(frozen=True)
class Row:
    values: Sequence[Value] = ()
    # Replaces `values` in a row without a schema: SQL for the list of its fields.
    schemaless_fields: str | None = None
    # Set if this is the row of a relation, for the casts that are evaluated on it.
    cast_counter: CastCounter | None = field(default=None, compare=False)

    @classmethod
    def from_tuple(cls, type: Type, sql: str) -> "Row":
        """Return the members of the tuple `sql`. `type` is the type of the tuple or of its bag."""
        if type.members is None:
            return cls(schemaless_fields=sql)
        members = enumerate(type.members)
        return cls([Value(f"struct_extract({sql}, 'f{index}')", type, name) for index, (name, type) in members])

    def as_tuple(self) -> Value:
        if self.schemaless_fields:
            return Value(self.schemaless_fields, SCHEMALESS_TUPLE)
        members = ", ".join(f"f{index} := {value.sql}" for index, value in enumerate(self.values))
        type = Type("tuple", tuple((column.name, column.type) for column in self.values))
        if message := describe_oversized_type(type, lambda parent: [member for _, member in parent.members or ()]):
            raise CompileError(message)
        return Value(f"struct_pack({members})", type)

    def watch_casts(self, value: Value) -> Value:
        """`value` is an expression on this row."""
        is_watched = value.type in (TEXT, UNTYPED) and value.constant is None
        watcher = CastWatcher(self.cast_counter, value.sql) if self.cast_counter and is_watched else None
        return replace(value, watcher=watcher)

    @property
    def columns(self) -> list[str]:
        return [self.schemaless_fields] if self.schemaless_fields else [value.sql for value in self.values]

    def describe_columns(self) -> list[dict[str, str]]:
        """For a job's `summary.columns`."""
        return [
            {"name": column.name or f"${index}", "type": _SUMMARY_TYPES.get(column.type.name, column.type.name)}
            for index, column in enumerate(self.values)
        ]

    def get_column_at(self, column_index: int) -> Value:
        if self.schemaless_fields:
            return self.watch_casts(Value(f"({self.schemaless_fields})[{column_index + 1}]", UNTYPED))
        if column_index >= len(self.values):
            raise CompileError(f"There is no column ${column_index}. {self._describe_available_columns()}")
        return self.watch_casts(self.values[column_index]) if self.cast_counter else self.values[column_index]

    def find_column(self, name: str) -> Value | None:
        """Match `name` exactly, then without the `alias::` prefix, then ignoring case and punctuation."""
        normalized = normalize_name(name)
        for matches in (
            [column for column in self.values if column.name == name],
            [column for column in self.values if column.name.endswith(f"::{name}")],
            [
                column
                for column in self.values
                if normalized and normalized in map(normalize_name, _list_aliases(column))
            ],
        ):
            if len(matches) > 1:
                names = " or ".join(repr(column.name) for column in matches)
                raise CompileError(f"{name!r} could be {names}. Give the qualified name, or a position such as $0.")
            if matches:
                return matches[0]
        return None

    def get_column(self, name: str) -> Value:
        if value := self.find_column(name):
            return value
        names = {normalize_name(alias): column.name for column in self.values for alias in _list_aliases(column)}
        close_matches = get_close_matches(normalize_name(name), names, n=1)
        hint = f"Did you mean {names[close_matches[0]]!r}?" if close_matches else self._describe_available_columns()
        raise UnknownColumnError(f"There is no column {name!r}. {hint}")

    def _describe_available_columns(self) -> str:
        if self.schemaless_fields:
            return "Without a schema, refer to columns by position, as in $0."
        names = (column.name or f"${index}" for index, column in enumerate(self.values[:30]))
        return f"The columns are: {', '.join(names)}."


@dataclass(frozen=True)
class Group:
    """The rows of a bag before GROUP BY, where they can be aggregated without building a list."""

    row: Row
    # The column name of each aggregate call so far. Shared with the relation, whose SQL is built last.
    aggregates: dict[str, str] = field(default_factory=dict)
    condition: str = "true"
    distinct: bool = False

    def add_aggregate(self, function: str, argument: str) -> str:
        call = f"{function}({'DISTINCT ' * self.distinct}{argument})"
        filter_clause = "" if self.condition == "true" else f" FILTER (WHERE {self.condition})"
        return self.aggregates.setdefault(call + filter_clause, generate_name())


def bind_operands(build: Callable[..., Value], operands: Sequence[Value]) -> Value:
    """Return `build(*operands)`, with each compound operand computed once and passed in a lambda's parameter.

    SQL that repeats an operand grows exponentially when it is nested. DuckDB repeats the arguments of macros, the
    subject of CASE and IN, and the body of a lambda, but not the arguments of `invoke`.
    """
    parameters: dict[str, str] = {}
    arguments = []
    for index, operand in enumerate(operands):
        if "(" in operand.sql and operand.constant is None and not operand.group:
            parameters[name := f"p{crc32(operand.sql.encode()):x}_{index}"] = operand.sql
            arguments.append(replace(operand, sql=name))
        else:
            arguments.append(operand)
    result = build(*arguments)
    if not parameters:
        return result
    sql = f"invoke(lambda {', '.join(parameters)}: {result.sql}, {', '.join(parameters.values())})"
    return replace(result, sql=sql)


def rename_value(value: Value, name: str) -> Value:
    return replace(value, name=name, aliases=())


def normalize_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _list_aliases(value: Value) -> list[str]:
    return [value.name, value.name.rpartition("::")[2], *value.aliases]
