"""Conditional functions and null tests."""

from functools import partial

from mapmill_jobs.queries.hive.functions.arguments import Function
from mapmill_jobs.queries.hive.values.operators import as_condition, as_number, cast_for_comparison, cast_to_common_type
from mapmill_jobs.queries.hive.values.templates import fill_null_propagating, fill_template
from mapmill_jobs.queries.hive.values.types import BOOLEAN, VOID, Value


def _compile_if(test: Value, then: Value, otherwise: Value) -> Value:
    (then_sql, otherwise_sql), result_type = cast_to_common_type([then, otherwise])
    return Value(f"(CASE WHEN {as_condition(test)} THEN {then_sql} ELSE {otherwise_sql} END)", result_type)


def _compile_coalesce(first: Value, *others: Value) -> Value:
    values, result_type = cast_to_common_type([first, *others])
    return Value(f"coalesce({', '.join(values)})", result_type)


def _compile_nullif(value: Value, other: Value) -> Value:
    left, right = cast_for_comparison([Value("$0", value.type), Value("$1", other.type)])
    return Value(fill_template(f"CASE WHEN {left} = {right} THEN NULL ELSE $0 END", value.sql, other.sql), value.type)


def _compile_greatest_or_least(name: str, first: Value, second: Value, *others: Value) -> Value:
    values = [first, second, *others]
    if any(value.type.is_number for value in values):
        values = [value if value.type == VOID else as_number(value) for value in values]
    arguments, result_type = cast_to_common_type(values)
    return Value(
        fill_null_propagating(f"{name}({', '.join(f'${index}' for index in range(len(values)))})", *arguments),
        result_type,
    )


FUNCTIONS: dict[str, Function] = {
    "if": _compile_if,
    "coalesce": _compile_coalesce,
    "nvl": _compile_coalesce,
    "nullif": _compile_nullif,
    "isnull": lambda value: Value(f"({value.sql} IS NULL)", BOOLEAN),
    "isnotnull": lambda value: Value(f"({value.sql} IS NOT NULL)", BOOLEAN),
    "greatest": partial(_compile_greatest_or_least, "greatest"),
    "least": partial(_compile_greatest_or_least, "least"),
}
