"""Operations on Pig bags.

Each result has SQL that operates on the bag's list. A bag from GROUP also keeps its Group where possible,
so that aggregates do not use the list and DuckDB never builds it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from mapmill_jobs.queries.relational.casts import as_number, cast_value
from mapmill_jobs.queries.relational.parser import CompileError
from mapmill_jobs.queries.relational.values import DOUBLE, INT, LONG, NUMBER, TEXT, Row, Type, Value, generate_name


def make_bag_type(tuple_type: Type) -> Type:
    return tuple_type._replace(name="bag")


def project_bag(bag: Value, select_fields: Callable[[Row], Sequence[Value]]) -> Value:
    element, row = _bind_element(bag)
    projection = Row(select_fields(row)).as_tuple()
    group = replace(bag.group, row=Row(select_fields(bag.group.row))) if bag.group and not bag.group.distinct else None
    sql = f"list_transform({bag.sql}, lambda {element}: {projection.sql})"
    return Value(sql, make_bag_type(projection.type), bag.name, group=group)


def filter_bag(bag: Value, condition: Callable[[Row], str], local_condition: Callable[[Row], str]) -> Value:
    """`local_condition` is `condition` without the outer scope: it raises CompileError for an outer name."""
    element, row = _bind_element(bag)
    group = None
    with suppress(CompileError):
        if bag.group:
            group = replace(bag.group, condition=f"{bag.group.condition} AND {local_condition(bag.group.row)}")
    return replace(bag, sql=f"list_filter({bag.sql}, lambda {element}: {condition(row)})", group=group)


def deduplicate_bag(bag: Value) -> Value:
    _bind_element(bag)
    group = replace(bag.group, distinct=True) if bag.group and len(bag.group.row.values) == 1 else None
    return replace(bag, sql=f"list_sort(list_distinct({bag.sql}))", group=group)


def sort_bag(bag: Value, get_keys: Callable[[Row], Sequence[tuple[str, str]]]) -> Value:
    element, row = _bind_element(bag)
    key = ", ".join(f"{sql}, '{direction}'" for sql, direction in get_keys(row))
    keyed = f"list_transform({bag.sql}, lambda {element}: {{'key': create_sort_key({key}), 'row': {element}}})"
    return replace(bag, sql=f"list_transform(list_sort({keyed}), lambda {element}: {element}.row)")


def limit_bag(bag: Value, row_count: int) -> Value:
    _bind_element(bag)
    return replace(bag, sql=f"({bag.sql})[1:{row_count}]", group=None)


def build_count(bag: Value) -> Value:
    """Count the tuples whose first field is not null."""
    return Value(f"coalesce({_build_aggregate(bag, 'count', lambda row: row.get_column_at(0).sql)}, 0)", LONG)


def build_count_star(bag: Value) -> Value:
    return Value(f"coalesce({_build_aggregate(_drop_distinct_group(bag), 'count', lambda row: '1')}, 0)", LONG)


def build_sum(bag: Value) -> Value:
    bag, type = _drop_distinct_group(bag), as_number(_get_single_field(bag)).type
    type = LONG if type in (INT, LONG) else NUMBER if type == NUMBER else DOUBLE

    def cast_field(row: Row) -> str:
        return cast_value(row.get_column_at(0), type).sql

    if type == LONG:
        return Value(f"{_build_aggregate(bag, 'sum', cast_field)}::BIGINT", LONG)
    if not (group := bag.group):
        return Value(_build_aggregate(bag, "sum", cast_field), type)
    # A macro does not accept FILTER.
    filtered_value, unfiltered_group = (
        f"CASE WHEN {group.condition} THEN {cast_field(group.row)} END",
        replace(group, condition="true"),
    )
    if type == NUMBER:
        return Value(f"fifteen_digits({unfiltered_group.add_aggregate('exact_sum', filtered_value)})", type)
    return Value(unfiltered_group.add_aggregate("double_sum", filtered_value), type)


def build_average(bag: Value) -> Value:
    total_value = build_sum(bag)
    count_sql = _build_aggregate(_drop_distinct_group(bag), "count", lambda row: as_number(row.get_column_at(0)).sql)
    return Value(f"({total_value.sql} / {count_sql})", NUMBER if total_value.type == NUMBER else DOUBLE)


def build_min_or_max(function: str, bag: Value) -> Value:
    field = _get_single_field(bag)
    type = TEXT if field.type == TEXT else as_number(field).type
    return Value(_build_aggregate(bag, function, lambda row: cast_value(row.get_column_at(0), type).sql), type)


def _bind_element(bag: Value) -> tuple[str, Row]:
    if bag.type.name != "bag":
        raise CompileError(
            f"A bag is needed here, not a {bag.type.name}. GROUP the rows first, and name the field as ALIAS.field."
        )
    return (element := generate_name()), Row.from_tuple(bag.type, element)


def _get_single_field(bag: Value) -> Value:
    if len((row := _bind_element(bag)[1]).values) > 1:
        raise CompileError(
            f"This takes one field of the bag. Name it, as in {bag.name}.{row.get_column_at(0).name or '$0'}."
        )
    return row.get_column_at(0)


def _drop_distinct_group(bag: Value) -> Value:
    """For an aggregate that SQL's DISTINCT would change, because that drops nulls and applies after casts."""
    return replace(bag, group=None) if bag.group and bag.group.distinct else bag


def _build_aggregate(bag: Value, function: str, argument: Callable[[Row], str]) -> str:
    if bag.group:
        return bag.group.add_aggregate(function, argument(bag.group.row))
    element, row = _bind_element(bag)
    return f"list_aggregate(list_transform({bag.sql}, lambda {element}: {argument(row)}), '{function}')"
