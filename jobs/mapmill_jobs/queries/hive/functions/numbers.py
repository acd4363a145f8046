"""Numeric functions whose result type depends on the argument type."""

from dataclasses import replace
from functools import partial

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.functions.arguments import Function, require_constant
from mapmill_jobs.queries.hive.values.casts import cast_value
from mapmill_jobs.queries.hive.values.operators import as_number, compile_arithmetic, negate_value
from mapmill_jobs.queries.hive.values.templates import fill_template
from mapmill_jobs.queries.hive.values.types import BIGINT, Value, make_decimal_type


def _compile_abs(value: Value) -> Value:
    value = as_number(value)
    negation = negate_value(Value("$0", value.type)).sql
    return Value(
        fill_template(f"if($0 < 0, {negation}, $0)" if value.type.is_integer else "abs($0)", value.sql), value.type
    )


def _compile_pmod(left: Value, right: Value) -> Value:
    dividend, divisor = replace(left, sql="$0"), replace(right, sql="$1")
    result = compile_arithmetic(
        "%", compile_arithmetic("+", compile_arithmetic("%", dividend, divisor), divisor), divisor
    )
    return Value(fill_template(result.sql, left.sql, right.sql), result.type)


def _compile_floor_or_ceil(name: str, value: Value) -> Value:
    value = as_number(value)
    value_type = value.type
    result_type = (
        make_decimal_type(value_type.size - value_type.scale + 1, 0) if value_type.name == "decimal" else BIGINT
    )
    if value_type.name == "decimal":
        return Value(f"{name}({value.sql})::{result_type.sql}", result_type)
    return cast_value(value if value_type.is_integer else Value(f"{name}({value.sql})", value_type), result_type)


def _compile_round(value: Value, digits: Value | None = None) -> Value:
    value, digit_count = as_number(value), require_constant(digits, int, "number of digits") if digits else 0
    value_type = value.type
    if abs(digit_count) > 18:
        raise HiveCompileError("round takes from -18 to 18 digits.")
    if value_type.name == "decimal":
        result_type = make_decimal_type(
            value_type.size - value_type.scale + (digit_count < value_type.scale),
            max(min(digit_count, value_type.scale), 0),
        )
        return Value(
            f"try_cast(round({value.sql}::DECIMAL(38, {value_type.scale}), {digit_count}) AS {result_type.sql})",
            result_type,
        )
    if value_type.is_integer:
        return Value(f"round({value.sql}, {digit_count})", value_type)
    # Hive rounds the decimal representation: 1.005 rounds up, although the nearest double is below it.
    exact = f"round(try_cast($0::VARCHAR AS DECIMAL(38, {max(digit_count, 0) + 18})), {digit_count})"
    return Value(
        fill_template(f"coalesce({exact}::VARCHAR::{value_type.sql}, round($0, {digit_count}))", value.sql), value_type
    )


FUNCTIONS: dict[str, Function] = {
    "abs": _compile_abs,
    "pmod": _compile_pmod,
    "floor": partial(_compile_floor_or_ceil, "floor"),
    "ceil": partial(_compile_floor_or_ceil, "ceil"),
    "ceiling": partial(_compile_floor_or_ceil, "ceil"),
    "round": _compile_round,
}
