"""Arithmetic and comparison."""

from collections.abc import Sequence
from decimal import Decimal

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.values.casts import cast_value, wrap_integer
from mapmill_jobs.queries.hive.values.templates import fill_template
from mapmill_jobs.queries.hive.values.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    MAX_PRECISION,
    VOID,
    Type,
    Value,
    find_common_type,
    find_comparison_type,
    get_decimal_type,
    make_decimal_type,
)


def as_number(value: Value) -> Value:
    if value.type.is_number:
        return value
    if value.type.name not in ("string", "void"):
        raise HiveCompileError(f"A number is needed here, not {value.type}.")
    return cast_value(value, DOUBLE)


def as_condition(value: Value) -> str:
    if value.type not in (BOOLEAN, VOID):
        raise HiveCompileError(f"A condition is needed here, not {value.type}. Compare it with something.")
    return cast_value(value, BOOLEAN).sql


def cast_to_common_type(values: Sequence[Value]) -> tuple[list[str], Type]:
    result_type = find_common_type(value.type for value in values)
    return [cast_value(value, result_type).sql for value in values], result_type


def cast_for_comparison(values: Sequence[Value]) -> list[str]:
    result_type = find_comparison_type(value.type for value in values)
    return [cast_value(value, result_type).sql for value in values]


def compile_arithmetic(operator: str, left: Value, right: Value) -> Value:
    left, right = as_number(left), as_number(right)
    result_type = find_common_type([left.type, right.type])
    if result_type.name == "decimal":
        return _compile_decimal_arithmetic(operator, left, right)
    result_type = DOUBLE if operator == "/" else result_type
    left_sql, right_sql = cast_value(left, result_type).sql, cast_value(right, result_type).sql
    right_sql = fill_template("nullif($0, 0)", right_sql) if operator in "/%" and not right.constant else right_sql
    if result_type.is_floating_point:
        return Value(f"({left_sql} {operator} {right_sql})::{result_type.sql}", result_type)
    return Value(
        wrap_integer(
            f"({left_sql}::{'HUGEINT' if result_type == BIGINT else 'BIGINT'} {operator} {right_sql})", result_type
        ),
        result_type,
    )


def divide_integers(left: Value, right: Value) -> Value:
    _require_integers("DIV", left, right)
    return Value(wrap_integer(fill_template("$0::HUGEINT // nullif($1, 0)", left.sql, right.sql), BIGINT), BIGINT)


def compile_bitwise(template: str, *values: Value) -> Value:
    _require_integers("A bitwise operator", *values)
    operands, result_type = cast_to_common_type(values)
    return Value(fill_template(template, *operands), result_type)


def negate_value(value: Value) -> Value:
    value = as_number(value)
    if value.constant is None and value.type.is_integer:
        return Value(wrap_integer(f"(- {value.sql}::HUGEINT)", value.type), value.type)
    return Value(f"(- {value.sql})", value.type, None if value.constant is None else -value.constant)


def divide_decimals(left: Value, right: Value, result_type: Type) -> Value:
    """Divide exactly, rounding half up. DuckDB divides decimals as doubles, so this divides unscaled integers."""
    shift = result_type.scale - left.type.scale + right.type.scale
    numerator, denominator = (
        f"(replace({operand.sql}::VARCHAR, '.', '')::HUGEINT * '1{'0' * max(zeros, 0)}'::HUGEINT)"
        for operand, zeros in ((left, shift), (right, -shift))
    )
    digits = "$0 // nullif($1, 0) + if(abs($0 % nullif($1, 0)) * 2 >= abs($1), sign($0) * sign($1), 0)"
    unit = f"'{Decimal(1).scaleb(-result_type.scale):f}'::DECIMAL({MAX_PRECISION}, {result_type.scale})"
    return Value(
        fill_template(
            f"try_cast(({digits})::DECIMAL({MAX_PRECISION}, 0) * {unit} AS {result_type.sql})", numerator, denominator
        ),
        result_type,
    )


def _compile_decimal_arithmetic(operator: str, left: Value, right: Value) -> Value:
    left_type, right_type = get_decimal_type(left), get_decimal_type(right)
    left_digits, right_digits, scale = (
        left_type.size - left_type.scale,
        right_type.size - right_type.scale,
        max(left_type.scale, right_type.scale),
    )
    if operator == "/":
        return divide_decimals(
            left,
            right,
            make_decimal_type(left_digits + right_type.scale, max(6, left_type.scale + right_type.size + 1)),
        )
    if operator == "*" and left_type.scale + right_type.scale > MAX_PRECISION:
        raise HiveCompileError("This product has over 38 digits after the point. CAST a factor to fewer, or to DOUBLE.")
    result_type = {
        "*": make_decimal_type(left_digits + right_digits + 1, left_type.scale + right_type.scale),
        "%": make_decimal_type(min(left_digits, right_digits), scale),
    }.get(operator, make_decimal_type(max(left_digits, right_digits) + 1, scale))
    # DuckDB uses 18 digits if both operands fit in 18, and fails if the result needs more.
    widened_type = f"DECIMAL({MAX_PRECISION if result_type.size > 18 else left_type.size}, {left_type.scale})"
    second = cast_value(right, right_type).sql
    second = fill_template("nullif($0, 0)", second) if operator == "%" else second
    return Value(f"try_cast({left.sql}::{widened_type} {operator} {second} AS {result_type.sql})", result_type)


def _require_integers(operator_name: str, *values: Value) -> None:
    if not all(value.type.is_integer for value in values):
        raise HiveCompileError(f"{operator_name} takes integers. Use CAST.")
