"""Converts values to and from text fields, and formats them as Hive's console does."""

from collections.abc import Callable, Sequence
from functools import partial

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.values.casts import build_integer_parser, cast_value, pack_struct
from mapmill_jobs.queries.hive.values.templates import bind_name, build_map, fill_template, transform_list
from mapmill_jobs.queries.hive.values.types import BOOLEAN, STRING, Type, Value
from mapmill_jobs.queries.sql_quoting import quote_identifier, quote_literal


def parse_text_field(field: str, target: Type, separators: str, null: str) -> str:
    """`separators` has one character for each level of nesting. A malformed field is NULL."""
    if target.is_integer:
        return fill_template(build_integer_parser(target), field)
    if target == BOOLEAN:
        return f"(CASE lower({field}) WHEN 'true' THEN true WHEN 'false' THEN false END)"
    if not target.member_types:
        return cast_value(Value(field, STRING), target).sql
    first, second = _quote_first_separators(separators)

    def parse_member(text: str, index: int, depth: int = 1) -> str:
        convert = partial(parse_text_field, target=target.member_types[index], separators=separators[depth:], null=null)
        return _convert_member(f"nullif({text}, {quote_literal(null)})", target.member_types[index], convert)

    items = f"string_split(whole, {first})"
    if target.name == "struct":
        body = pack_struct(
            target, [parse_member(f"{items}[{index + 1}]", index) for index in range(len(target.member_types))]
        )
        return bind_name(field, f"CASE WHEN whole IS NOT NULL THEN {body} END", "whole")
    items = f"if(whole = '', [], {items})"
    if target.name == "array":
        return bind_name(field, transform_list(items, parse_member("item", 0), "item"), "whole")
    key = parse_member(f"split_part(item, {second}, 1)", 0, 2)
    value = parse_member(f"if(contains(item, {second}), item[strpos(item, {second}) + 1:], NULL)", 1, 2)
    return bind_name(
        field,
        build_map(transform_list(items, key, "item"), transform_list(items, value, "item"), last_wins=False),
        "whole",
    )


def parse_json_member(member: str, target: Type) -> str:
    """`member` is SQL for the member as text, in which a nested value is still JSON."""
    if not target.member_types:
        return parse_text_field(member, target, "", "")
    target.check_size()
    container_type = "VARCHAR[]" if target.name == "array" else "MAP(VARCHAR, VARCHAR)"
    parsed = f"try_cast(try_cast({member} AS JSON) AS {container_type})"
    if target.name == "array":
        return transform_list(parsed, parse_json_member("item", target.member_types[0]), "item")
    if target.name == "map":
        key, value = (
            parse_json_member("(item).key", target.member_types[0]),
            parse_json_member("(item).value", target.member_types[1]),
        )
        entries = transform_list(f"map_entries({parsed})", f"{{'key': {key}, 'value': {value}}}", "item")
        keys, values = (transform_list("entries", f"(entry).{side}", "entry") for side in ("key", "value"))
        return bind_name(entries, build_map(keys, values, last_wins=True), "entries")
    names = "list_transform(map_keys(whole), lambda name: lower(name))"
    parts = [
        _convert_member(
            f"map_values(whole)[list_position({names}, {quote_literal(name)})]",
            part,
            partial(parse_json_member, target=part),
        )
        for name, part in zip(target.field_names, target.member_types, strict=True)
    ]
    return bind_name(parsed, f"CASE WHEN whole IS NOT NULL THEN {pack_struct(target, parts)} END", "whole")


def _convert_member(text: str, target: Type, convert: Callable[[str], str]) -> str:
    """Only conversion to a primitive type repeats `text`, and so needs a lambda."""
    return convert(text) if target.member_types else bind_name(text, convert("raw"), "raw")


def format_text_field(value: Value, separators: str, null: str) -> str:
    """NULL stays NULL. The writer substitutes the null text."""
    value_type = value.type
    if not value_type.member_types:
        return format_for_display(value)
    first, second = _quote_first_separators(separators)

    def format_member(sql: str, index: int, depth: int = 1) -> str:
        return (
            f"coalesce({format_text_field(Value(sql, value_type.member_types[index]), separators[depth:], null)}, "
            f"{quote_literal(null)})"
        )

    def format_entry() -> str:
        return f"{format_member('(item).key', 0, 2)} || {second} || {format_member('(item).value', 1, 2)}"

    return _join_members(value, format_member, format_entry, [""] * len(value_type.field_names), first)


def format_for_display(value: Value) -> str:
    """Format arrays, maps and structs like JSON, except that map keys keep their type."""
    value_type = value.type
    if not value_type.member_types:
        return f"{value.sql}::VARCHAR" if value_type == BOOLEAN else cast_value(value, STRING).sql
    value_type.check_size()

    def format_member(sql: str, index: int) -> str:
        member_type = value_type.member_types[index]
        text = format_for_display(Value(sql, member_type))
        if member_type.name == "string" or member_type.is_temporal:
            text = f"to_json({text})::VARCHAR"
        return f"coalesce({text}, 'null')"

    def format_entry() -> str:
        return f"{format_member('(item).key', 0)} || ':' || {format_member('(item).value', 1)}"

    text = _join_members(
        value, format_member, format_entry, [f'"{name}":' for name in value_type.field_names], quote_literal(",")
    )
    opening, closing = "[]" if value_type.name == "array" else "{}"
    return f"('{opening}' || {text} || '{closing}')"


def _join_members(
    value: Value,
    format_member: Callable[[str, int], str],
    format_entry: Callable[[], str],
    labels: Sequence[str],
    separator: str,
) -> str:
    """Each part's SQL is inside just one lambda, because DuckDB binds a lambda's body twice."""
    if value.type.name == "array":
        texts = transform_list(value.sql, format_member("item", 0), "item")
    elif value.type.name == "map":
        texts = transform_list(f"map_entries({value.sql})", format_entry(), "item")
    else:
        members = (
            f"{quote_literal(label)} || {format_member(f'(whole).{quote_identifier(name)}', index)}"
            for index, (label, name) in enumerate(zip(labels, value.type.field_names, strict=True))
        )
        texts = bind_name(value.sql, f"CASE WHEN whole IS NOT NULL THEN [{', '.join(members)}] END", "whole")
    return bind_name(texts, f"CASE WHEN texts IS NOT NULL THEN {join_strings('texts', separator)} END", "texts")


def join_strings(items: str, separator: str) -> str:
    return f"coalesce(array_to_string({items}, {separator}), '')"


def _quote_first_separators(separators: str) -> tuple[str, str]:
    if len(separators) < 2:
        raise HiveCompileError("This type is nested too deeply for a text file. Store it as Parquet or JSON.")
    return quote_literal(separators[0]), quote_literal(separators[1])
