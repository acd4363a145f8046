"""Name resolution in one SELECT, before and after grouping."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property

from sqlglot import exp

from mapmill_jobs.queries.cast_counting import CastWatcher
from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.plan_builder import GENERATED_NAME, PartitionPruner, PlanBuilder, Relation
from mapmill_jobs.queries.hive.values.templates import transform_list
from mapmill_jobs.queries.hive.values.types import Value, make_array_type
from mapmill_jobs.queries.sql_quoting import quote_identifier


@dataclass(frozen=True)
class Field:
    table: str
    name: str
    value: Value
    # Accessible only with a table qualifier, like the USING columns of a join's inputs.
    hidden: bool = False
    pruner: PartitionPruner | None = None

    def is_from_table(self, table: str) -> bool:
        """`table` may include the database name."""
        return table.rpartition(".")[2] == self.table.rpartition(".")[2] and (
            "." not in table or "." not in self.table or table == self.table
        )


@dataclass(frozen=True)
class Source:
    """The contents of a FROM clause."""

    sql: str
    fields: list[Field]
    has_stable_order: bool = True
    needs_single_stream: bool = False
    # The inputs of a join whose condition is being compiled, and which has no SQL yet.
    sides: tuple["Source", ...] = ()

    @cached_property
    def column_names(self) -> frozenset[str]:
        return frozenset(column.value.sql for column in self.fields)

    def build_select(self, columns: dict[str, str], where: str = "true") -> str:
        added = "".join(f", {sql} AS {name}" for name, sql in columns.items())
        return f"(SELECT *{added} FROM {self.sql} WHERE {where})"


def build_source(
    steps: PlanBuilder, relation: Relation, table: str, pruners: Mapping[str, PartitionPruner] | None = None
) -> Source:
    fields = [
        Field(table, name, Value(steps.generate_name(), value_type), pruner=(pruners or {}).get(name))
        for name, value_type in relation.columns
    ]
    return Source(
        relation.with_column_names([column.value.sql for column in fields]),
        fields,
        relation.has_stable_order,
        relation.needs_single_stream,
    )


@dataclass
class Window:
    call: str
    partition: list[str]
    order: list[str]
    frame: str
    # Whether the result depends on the order of rows that tie.
    needs_total_order: bool

    def to_sql(self, tie_breakers: list[str]) -> str:
        order = self.order + (tie_breakers if self.needs_total_order else [])
        partition = f"PARTITION BY {', '.join(self.partition)}" if self.partition else ""
        return f"{self.call} OVER ({partition} {'ORDER BY ' * bool(order)}{', '.join(order)} {self.frame})"


@dataclass
class Groups:
    # Map the SQL of each key and each aggregate to its column name.
    keys: dict[str, str] = field(default_factory=dict)
    aggregates: dict[str, str] = field(default_factory=dict)
    # A column that numbers the rows before grouping. Set once an aggregate needs it.
    row_number: str | None = None


@dataclass(frozen=True)
class Scope:
    steps: PlanBuilder
    source: Source
    compile_subquery: Callable[[exp.Expr, "Scope"], Relation]
    outer: "Scope | None" = None
    groups: Groups | None = None
    # None where window functions are not allowed.
    windows: dict[str, Window] | None = None
    named_windows: dict[str, exp.Window] = field(default_factory=dict)
    # The SELECT's aliases. They take precedence over source columns in ORDER BY, but not in HAVING.
    aliases: dict[str, Value] = field(default_factory=dict)
    aliases_first: bool = False
    # The source columns that have been referenced.
    used_columns: dict[str, None] = field(default_factory=dict)
    # In the outer scope of a subquery: the views that the subquery reads, and the outer names that it uses.
    inner_views: list[str] = field(default_factory=list)
    correlated_paths: list[list[str]] = field(default_factory=list)

    def to_ungrouped(self) -> "Scope":
        """Return the scope for group keys and for the arguments of aggregates."""
        return replace(self, groups=None, windows=None, aliases={})

    def watch_casts(self, value: Value) -> Value:
        """Return `value` with a watcher, which counts the source's rows if `value` can be computed from them alone."""
        if value.constant is not None:
            return value
        names = GENERATED_NAME.findall(value.sql)
        sources = () if self.outer else (self.source, *self.source.sides)
        matching_sql = (source.sql for source in sources if source.sql and source.column_names.issuperset(names))
        counter = self.steps.get_cast_counter(next(matching_sql, None))
        return replace(value, watcher=CastWatcher(counter, value.sql))

    def find_field(self, path: list[str]) -> tuple[Field, list[str]] | None:
        """Return the source column that `path` starts with, and the struct field names that follow."""
        fields = self.source.fields
        for start in (1, 2, 0):
            table, (name, *rest) = ".".join(path[:start]), path[start:] or [""]
            matches = [
                column
                for column in fields
                if column.name == name and (column.is_from_table(table) if start else not column.hidden)
            ]
            if len(matches) > 1:
                raise HiveCompileError(f"The column {name!r} is ambiguous. Put its table's name before it.")
            if matches:
                return matches[0], rest
        return None

    def resolve_column(self, path: list[str]) -> Value:
        alias = self.aliases.get(path[0])
        match = None if alias and self.aliases_first and len(path) == 1 else self.find_field(path)
        if match and (value := self.resolve_field(match[0], alias if len(path) == 1 else None)):
            rest = match[1]
        elif alias:
            value, rest = alias, path[1:]
        elif self.outer and self.outer.can_resolve(path):
            self.outer.correlated_paths.append(path)
            return self.outer.resolve_column(path)
        else:
            names = [
                f"{column.table.rpartition('.')[2]}.{column.name}" if path[1:] else column.name
                for column in self.source.fields
            ]
            close_matches = get_close_matches(".".join(path), names, n=1)
            hint = (
                f"Did you mean {close_matches[0]!r}?"
                if close_matches
                else f"There are: {', '.join(names[:30]) or 'none'}."
            )
            raise HiveCompileError(f"There is no column {'.'.join(path)!r}. {hint}")
        for name in rest:
            value = access_member(value, name)
        return value

    def can_resolve(self, path: list[str]) -> bool:
        return bool(self.find_field(path) or (self.outer and self.outer.can_resolve(path)))

    def resolve_field(self, column: Field, fallback: Value | None = None) -> Value:
        value = column.value
        if not self.groups:
            self.used_columns[value.sql] = None
            return value
        if value.sql in self.groups.keys:
            return Value(self.groups.keys[value.sql], value.type)
        if not fallback:
            raise HiveCompileError(f"The column {column.name!r} is neither in GROUP BY nor inside an aggregate.")
        return fallback


def access_member(value: Value, name: str) -> Value:
    value_type = value.type
    if value_type.name == "array" and value_type.member_types[0].name == "struct":
        element_member = access_member(Value("item", value_type.member_types[0]), name)
        return Value(transform_list(value.sql, element_member.sql, "item"), make_array_type(element_member.type))
    if name not in value_type.field_names:
        raise HiveCompileError(f"There is no field {name!r} in {value_type}.")
    return Value(f"({value.sql}).{quote_identifier(name)}", value_type.member_types[value_type.field_names.index(name)])
