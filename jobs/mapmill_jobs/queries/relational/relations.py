"""Relations and relational operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mapmill_jobs.queries.relational.bags import make_bag_type
from mapmill_jobs.queries.relational.casts import build_text_list, cast_to_common_type, cast_value, find_common_type
from mapmill_jobs.queries.relational.parser import CompileError
from mapmill_jobs.queries.relational.values import (
    NULL,
    UNTYPED,
    Group,
    Row,
    Value,
    check_sql_length,
    generate_name,
    rename_value,
)


@dataclass(frozen=True)
class Relation:
    row: Row
    # Builds the SELECT. The argument is whether the consumer needs the row order, to avoid needless sorts.
    build_select: Callable[[bool], str]
    # Whether Pig would produce it in a reducer, which determines the name of the output file.
    is_reduced: bool = False

    def to_sql(self, ordered: bool) -> str:
        return check_sql_length(self.build_select(ordered))

    def append_clause(self, clause: str, ordered: bool | None = None) -> "Relation":
        """Return a relation with the same columns and `clause` after its FROM."""
        return replace(
            self,
            build_select=lambda needs_order: (
                f"FROM ({self.to_sql(needs_order if ordered is None else ordered)}) {clause}"
            ),
        )


class KeyedInput(NamedTuple):
    """One input of a GROUP or a JOIN."""

    alias: str
    relation: Relation
    keys: Sequence[Value]


def project_relation(source: Relation, row: Row) -> Relation:
    """`row` contains expressions on the columns of `source`."""
    output_row = _allocate_columns(row)
    select_list = _build_select_list(row, output_row)
    return Relation(
        output_row, lambda ordered: f"SELECT {select_list} FROM ({source.to_sql(ordered)})", source.is_reduced
    )


def add_column(source: Relation, value: Value) -> tuple[Relation, Value]:
    """Compute `value` once per row, and return it as a reference to the new column."""
    name = generate_name()

    def build_select(ordered: bool) -> str:
        return f"SELECT *, {value.sql} AS {name} FROM ({source.to_sql(ordered)})"

    return replace(source, build_select=build_select), replace(value, sql=name)


def unnest_bag(source: Relation, bag: Value) -> tuple[Relation, Row]:
    """Return one row per tuple of `bag`, and the tuple. An empty bag yields no rows, and a null bag nulls."""
    element = generate_name()

    def build_select(ordered: bool) -> str:
        return f"SELECT *, unnest(coalesce({bag.sql}, [NULL])) AS {element} FROM ({source.to_sql(ordered)})"

    return replace(source, build_select=build_select), Row.from_tuple(bag.type, element)


def filter_relation(source: Relation, condition: str) -> Relation:
    return source.append_clause(f"WHERE {condition}")


def limit_relation(source: Relation, row_count: int) -> Relation:
    return replace(source.append_clause(f"LIMIT {row_count}", ordered=True), is_reduced=True)


def sort_relation(source: Relation, keys: Sequence[tuple[str, str]]) -> Relation:
    """Ties are broken by the other columns, so that the order is the same in every run."""
    columns = [value.sql for value in source.row.values if value.type.name != "bag"] or source.row.columns
    terms = [f"{sql} {direction}" for sql, direction in keys if not sql.lstrip("-").isdecimal()]
    return _add_order_by(source, [*terms, *columns])


def deduplicate_relation(source: Relation) -> Relation:
    source = project_relation(source, source.row)
    unique = replace(source, build_select=lambda _: f"SELECT DISTINCT * FROM ({source.to_sql(False)})")
    return _add_order_by(unique, _build_ascending_terms(source.row.columns))


def group_relation(source: Relation, keys: Sequence[Value]) -> tuple[Relation, Group]:
    """Return one row per key, or exactly one if `keys` is empty. The Group's aggregates are extra columns."""
    group, output_row = Group(source.row), _allocate_columns(Row(keys))

    def build_select(_: bool) -> str:
        aggregates = [f"{call} AS {column}" for call, column in group.aggregates.items()]
        select_list = ", ".join(filter(None, [_build_select_list(Row(keys), output_row), *aggregates]))
        group_by = ", ".join(str(index + 1) for index in range(len(keys))) or "()"
        return f"SELECT {select_list} FROM ({source.to_sql(False)}) GROUP BY {group_by}"

    return _add_order_by(Relation(output_row, build_select), _build_ascending_terms(output_row.columns)), group


def cogroup_relations(inputs: Sequence[KeyedInput]) -> Relation:
    """Return the key as `group`, then one bag per input. Null keys of different inputs do not match."""
    sides, bags = [], []
    for alias, source, keys in _unify_key_types(inputs):
        relation, group = group_relation(source, keys)
        element = source.row.as_tuple()
        bag = f"coalesce(list_sort({group.add_aggregate('list', element.sql)}), [])"
        bags.append(Value(bag, make_bag_type(element.type), alias, group=group))
        sides.append(KeyedInput(alias, relation, relation.row.values))
    relation, keys = sides[0].relation, sides[0].keys
    for _, other, other_keys in sides[1:]:
        relation = _join_pair(relation, other, "FULL", keys, other_keys)
        keys = [
            replace(value, sql=f"coalesce({value.sql}, {other_key.sql})")
            for value, other_key in zip(keys, other_keys, strict=True)
        ]
    if len(sides) > 1:
        relation = _add_order_by(relation, _build_ascending_terms([key.sql for key in keys]))
    key = keys[0] if len(keys) == 1 else Row(keys).as_tuple()
    return replace(relation, row=Row([rename_value(key, "group"), *bags]))


def join_relations(inputs: Sequence[KeyedInput], join_type: str = "INNER") -> Relation:
    """Without keys, this is a cross join."""
    rows, sides = [], []
    for alias, source, keys in _unify_key_types(inputs):
        # Rename the columns, because two inputs may come from the same relation.
        fields = [Value(source.row.schemaless_fields, UNTYPED)] if source.row.schemaless_fields else source.row.values
        projection = project_relation(source, Row([*keys, *fields]))
        sides.append(KeyedInput(alias, projection, projection.row.values[: len(keys)]))
        named = [
            rename_value(value, value.name and f"{alias}::{value.name}") for value in projection.row.values[len(keys) :]
        ]
        rows.append(Row(schemaless_fields=named[0].sql) if source.row.schemaless_fields else Row(named))
    if join_type != "INNER" and any(row.schemaless_fields for row in rows):
        raise CompileError("An outer join must know how many fields its inputs have. Give each a schema with AS.")
    relation = sides[0].relation
    for other in sides[1:]:
        relation = _join_pair(relation, other.relation, join_type, sides[0].keys, other.keys)
    return replace(relation, row=concatenate_rows(rows))


def union_relations(sources: Sequence[Relation], by_name: bool = False) -> Relation:
    rows = [source.row for source in sources]
    if by_name:
        if not all(row.values and all(value.name for value in row.values) for row in rows):
            raise CompileError("ONSCHEMA matches fields by name. Name every field of every input with AS.")
        names = dict.fromkeys(value.name.rpartition("::")[2] for row in rows for value in row.values)
        rows = [
            Row([rename_value(row.find_column(name) or Value("NULL", NULL), name) for name in names]) for row in rows
        ]
    if any(row.schemaless_fields or len(row.values) != len(rows[0].values) for row in rows):
        rows = [Row(schemaless_fields=build_text_list(row)) for row in rows]
    else:
        columns = [cast_to_common_type(column) for column in zip(*(row.values for row in rows), strict=True)]
        rows = [Row(values) for values in zip(*columns, strict=True)]
    parts = [project_relation(source, row) for source, row in zip(sources, rows, strict=True)]
    return Relation(parts[0].row, lambda ordered: " UNION ALL ".join(f"({part.to_sql(ordered)})" for part in parts))


def concatenate_rows(rows: Sequence[Row]) -> Row:
    if any(row.schemaless_fields for row in rows):
        lists = [
            f"coalesce({row.schemaless_fields}, [NULL])" if row.schemaless_fields else build_text_list(row)
            for row in rows
        ]
        return Row(schemaless_fields=f"list_concat({', '.join(lists)})")
    return Row([value for row in rows for value in row.values])


def _join_pair(
    left: Relation, right: Relation, join_type: str, keys: Sequence[Value], others: Sequence[Value]
) -> Relation:
    condition = " AND ".join(f"{key.sql} = {other.sql}" for key, other in zip(keys, others, strict=True)) or "true"
    return Relation(
        Row(), lambda _: f"FROM ({left.to_sql(False)}) {join_type} JOIN ({right.to_sql(False)}) ON {condition}", True
    )


def _unify_key_types(inputs: Sequence[KeyedInput]) -> list[KeyedInput]:
    if len({len(keyed_input.keys) for keyed_input in inputs}) > 1:
        raise CompileError("Each input needs the same number of keys.")
    if len({keyed_input.alias for keyed_input in inputs}) < len(inputs):
        raise CompileError("An alias is given twice. Make a copy under another name, as in B = A.")
    types = [find_common_type(keys) for keys in zip(*(keyed_input.keys for keyed_input in inputs), strict=True)]
    return [keyed_input._replace(keys=list(map(cast_value, keyed_input.keys, types))) for keyed_input in inputs]


def _add_order_by(source: Relation, terms: Sequence[str]) -> Relation:
    def build_select(ordered: bool) -> str:
        return (
            f"FROM ({source.to_sql(False)}) ORDER BY {', '.join(terms)}" if ordered and terms else source.to_sql(False)
        )

    return Relation(source.row, build_select, True)


def _build_ascending_terms(columns: Sequence[str]) -> list[str]:
    return [f"{column} NULLS FIRST" for column in columns]


def _allocate_columns(row: Row) -> Row:
    if row.schemaless_fields:
        return Row(schemaless_fields=generate_name())
    return Row([Value(generate_name(), value.type, value.name, value.aliases) for value in row.values])


def _build_select_list(row: Row, output_row: Row) -> str:
    return ", ".join(f"{sql} AS {name}" for sql, name in zip(row.columns, output_row.columns, strict=True))
