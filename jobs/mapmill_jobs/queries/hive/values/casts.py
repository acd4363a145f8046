"""Hive's CAST: an invalid value becomes NULL, a fraction is truncated, and integers wrap around."""

from dataclasses import replace
from functools import partial

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.values.templates import bind_name, build_map, fill_template, transform_list
from mapmill_jobs.queries.hive.values.types import INTEGER_BITS, MAX_PRECISION, STRING, VOID, Type, Value
from mapmill_jobs.queries.sql_quoting import quote_identifier

_DATE = r"\d{4}-\d\d?-\d\d?"
_TIME_OF_DAY = r"([01]?\d|2[0-3]):\d\d?(:\d\d?(\.\d+)?)?"
# The text $0 as a TIMESTAMP of DuckDB, which drops the nanoseconds.
PARSED_TIMESTAMP = rf"try_cast(regexp_extract($0, '^ *({_DATE}([ T]{_TIME_OF_DAY})?)Z? *$', 1) AS TIMESTAMP)"
_FLOAT_LITERAL = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def cast_value(value: Value, target: Type) -> Value:
    if value.type == target or (target == STRING and value.type.name == "string"):
        return replace(value, type=target)
    if value.type == VOID:
        return Value(f"NULL::{target.sql}", target)
    if target.name == "string" and target.size:
        return Value(f"left({cast_value(value, STRING).sql}, {target.size})", target)
    if target.member_types and (value.type.name, len(value.type.member_types)) == (
        target.name,
        len(target.member_types),
    ):
        return Value(_cast_members(value, target), target)
    if template := _get_cast_template(value.type, target):
        widens = (
            value.type.is_integer and target.is_integer and INTEGER_BITS[target.name] > INTEGER_BITS[value.type.name]
        )
        return Value(fill_cast(template, value, target), target, value.constant if widens else None)
    raise HiveCompileError(f"There is no cast from {value.type} to {target}.")


def fill_cast(template: str, value: Value, target: Type) -> str:
    """Like `fill_template`, for a `template` that converts `value`. The value's watcher counts NULL results."""
    if (
        value.watcher
        and "try_cast" in template
        and (value.type.name in ("string", "decimal") or target.name == "decimal")
    ):
        return fill_template(value.watcher.watch_cast(partial(fill_template, template), "$0", str(target)), value.sql)
    return fill_template(template, value.sql)


def wrap_integer(sql: str, target: Type) -> str:
    """Narrow an integer of any width to `target`, as Java does."""
    half = 1 << (INTEGER_BITS[target.name] - 1)
    return fill_template(
        f"coalesce(try_cast($0 AS {target.sql}), ((($0::HUGEINT + {half}) & {2 * half - 1}) - {half})::{target.sql})",
        sql,
    )


def build_integer_parser(target: Type, text: str = "$0") -> str:
    """DuckDB's cast would round 1.5 and accept 1e3, 0x1F and 1_000. The first branch is a fast path."""
    return (
        f"CASE WHEN try_cast($0 AS {target.sql})::VARCHAR = $0 THEN try_cast($0 AS {target.sql}) "
        rf"WHEN regexp_full_match({text}, '[-+]?\.\d*') THEN 0::{target.sql} "
        rf"ELSE try_cast(regexp_extract({text}, '^([-+]?\d+)(\.\d*)?$', 1) AS {target.sql}) END"
    )


def _get_cast_template(source: Type, target: Type) -> str | None:
    try_cast = f"try_cast($0 AS {target.sql})"
    if source.member_types or target.member_types:
        return None
    if source.name == "string":
        return _get_parse_template(target)
    if target == STRING:
        return _get_format_template(source)
    if source.is_temporal:
        seconds = "epoch(left($0::VARCHAR, 19)::TIMESTAMP)"
        return {
            "date": "$0::TIMESTAMP::DATE",
            "timestamp": "$0::TIMESTAMP::VARCHAR",
            "bigint": f"{seconds}::BIGINT",
            "double": f"{seconds} + ('0' || ($0::VARCHAR)[20:])::DOUBLE",
        }.get(target.name)
    if target.is_temporal:
        return None
    if target.name == "boolean":
        return "$0 <> 0"
    if target.is_integer and source.is_integer and INTEGER_BITS[target.name] < INTEGER_BITS[source.name]:
        return wrap_integer("$0", target)
    if target.is_integer and source.is_floating_point:
        # Java clamps to the range of an int or a long, and then narrows.
        half = 1 << (max(INTEGER_BITS[target.name], 32) - 1)
        clamp_cases = f"WHEN $0 >= {half} THEN {half - 1} WHEN $0 <= -{half} THEN -{half}"
        integer = f"(CASE WHEN isnan($0) THEN 0 {clamp_cases} ELSE trunc($0)::BIGINT END)"
        return f"{integer}::{target.sql}" if INTEGER_BITS[target.name] >= 32 else wrap_integer(integer, target)
    if target.is_integer and source.name == "decimal":
        return f"try_cast(trunc($0) AS {target.sql})"
    if "decimal" in (source.name, target.name) and (source.is_floating_point or target.is_floating_point):
        # Convert through text, since DuckDB's arithmetic can be off by one in the last digit.
        return f"try_cast($0::VARCHAR AS {target.sql})"
    return "try_cast($0 AS FLOAT)" if target.name == "float" else try_cast


def _get_parse_template(target: Type) -> str:
    try_cast = f"try_cast($0 AS {target.sql})"
    if target.is_integer:
        return build_integer_parser(target, "trim($0, ' ')")
    if target.is_floating_point:
        java_literal = rf"regexp_extract($0, '^\s*({_FLOAT_LITERAL}|[-+]?Infinity|NaN)[dDfF]?\s*$', 1)"
        is_plain = f"isfinite({try_cast}) AND NOT contains($0, '_')"
        return f"CASE WHEN {is_plain} THEN {try_cast} ELSE try_cast({java_literal} AS {target.sql}) END"
    return {
        # DuckDB needs precision for all digits before it applies an exponent.
        "decimal": f"CASE WHEN NOT contains($0, '_') THEN coalesce({try_cast}, "
        f"try_cast(try_cast($0 AS DECIMAL({MAX_PRECISION}, {target.scale})) AS {target.sql})) END",
        "boolean": "lower($0) NOT IN ('', 'false', 'no', 'off', '0')",
        "date": f"try_cast(regexp_extract($0, '^ *({_DATE})([ T].*)?$', 1) AS DATE)",
        "timestamp": rf"left({PARSED_TIMESTAMP}::VARCHAR, 19) || "
        r"if(contains($0, '.'), regexp_extract($0, '\.\d{0,8}[1-9]'), '')",
    }[target.name]


def _get_format_template(source: Type) -> str:
    if source.is_floating_point:
        return bind_name("$0", "java_text(number)", "number")
    if source.name == "decimal" and source.size == source.scale < MAX_PRECISION:
        # Otherwise DuckDB omits the zero before the decimal point.
        return f"$0::DECIMAL({source.size + 1}, {source.scale})::VARCHAR"
    return "upper($0::VARCHAR)" if source.name == "boolean" else "$0::VARCHAR"


def _cast_members(value: Value, target: Type) -> str:
    target.check_size()

    def cast_elements(items: str, index: int) -> str:
        return transform_list(
            items, cast_value(Value("part", value.type.member_types[index]), target.member_types[index]).sql, "part"
        )

    if target.name == "array":
        return cast_elements(value.sql, 0)
    if target.name == "map":
        body = build_map(cast_elements("map_keys(whole)", 0), cast_elements("map_values(whole)", 1), last_wins=True)
    else:
        members = (
            Value(f"(whole).{quote_identifier(name)}", member)
            for name, member in zip(value.type.field_names, value.type.member_types, strict=True)
        )
        struct = pack_struct(target, [member.sql for member in map(cast_value, members, target.member_types)])
        body = f"CASE WHEN whole IS NOT NULL THEN {struct} END"
    return bind_name(value.sql, body, "whole")


def pack_struct(struct: Type, parts: list[str]) -> str:
    members = (f"{quote_identifier(name)} := {sql}" for name, sql in zip(struct.field_names, parts, strict=True))
    return f"struct_pack({', '.join(members)})"
