"""Checks and converts function arguments."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.values.casts import PARSED_TIMESTAMP, cast_value, fill_cast
from mapmill_jobs.queries.hive.values.serialization import format_for_display
from mapmill_jobs.queries.hive.values.types import STRING, TIMESTAMP, VOID, Type, Value

Function = Callable[..., Value]


def coerce_argument(value: Value, target_type: Type) -> str:
    """Return SQL for `value` as `target_type`, using Hive's implicit conversions."""
    value_type = value.type
    is_convertible = {
        "string": not value_type.member_types,
        "double": value_type.is_number or value_type.name == "string",
        "int": value_type.is_integer,
        "bigint": value_type.is_integer,
    }.get(target_type.name, value_type.is_temporal or value_type.name == "string")
    if not is_convertible and value_type != VOID:
        raise HiveCompileError(f"An argument is {value_type}, where {target_type} is needed. Use CAST.")
    if target_type == TIMESTAMP:
        # No function uses nanoseconds, and DuckDB's functions need its native TIMESTAMP.
        return fill_cast(PARSED_TIMESTAMP if value_type.name == "string" else "$0::TIMESTAMP", value, target_type)
    return format_for_display(value) if target_type == STRING else cast_value(value, target_type).sql


def require_constant(value: Value, python_type: type, description: str) -> Any:
    if not isinstance(value.constant, python_type):
        raise HiveCompileError(f"The {description} must be a {'string' if python_type is str else 'numeric'} literal.")
    return value.constant


def require_member_types(value: Value, type_name: str) -> tuple[Type, ...]:
    if value.type.name != type_name:
        raise HiveCompileError(
            f"An argument is {value.type}, where {'an array' if type_name == 'array' else 'a map'} is needed."
        )
    return value.type.member_types


def apply_function(name: str, function: Function, values: Sequence[Value], *leading_arguments: object) -> Value:
    try:
        signature(function).bind(*leading_arguments, *values)
    except TypeError:
        raise build_argument_count_error(name, values) from None
    return function(*leading_arguments, *values)


def build_argument_count_error(name: str, values: Sequence[Value]) -> HiveCompileError:
    return HiveCompileError(f"{name} does not take {len(values)} argument{'s' * (len(values) != 1)}.")
