"""Functions that need only an expression's syntax, and no scope."""

from decimal import Decimal

from sqlglot import exp

from mapmill_jobs.queries.hive.errors import HiveCompileError, reject_unknown_clauses
from mapmill_jobs.queries.hive.functions.aggregates import AGGREGATES
from mapmill_jobs.queries.hive.values.types import BIGINT, DOUBLE, INT, MAX_PRECISION, Value, make_decimal_type


def get_function_name(call: exp.Expr) -> str:
    return call.name.lower() if isinstance(call, exp.Anonymous) else ""


def get_column_path(column: exp.Column) -> list[str]:
    return [part.name.lower() for part in column.parts]


def split_conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    condition = condition.unnest()
    return list(condition.flatten()) if isinstance(condition, exp.And) else [condition]


def has_aggregate(node: exp.Expr) -> bool:
    parts = node.walk(prune=lambda part: isinstance(part, exp.Query))
    return any(
        get_function_name(child) in AGGREGATES
        and not (child.arg_key == "this" and isinstance(child.parent, exp.Window))
        for child in parts
    )


def build_sort_key(node: exp.Expr, sql: str) -> str:
    """NULL sorts first, unless the query specifies otherwise."""
    if not isinstance(node, exp.Ordered):
        return f"{sql} NULLS FIRST"
    reject_unknown_clauses(node, "this", "desc", "nulls_first")
    return f"{sql} {'DESC' if node.args.get('desc') else 'ASC'} NULLS {'FIRST' if node.args['nulls_first'] else 'LAST'}"


def compile_number_literal(text: str) -> Value:
    if "e" not in text.lower():
        number = Decimal(text)
        integer_part, _, fraction = text.lstrip("0").partition(".")
        if "." not in text and number < 1 << 63:
            literal_type = INT if number < 1 << 31 else BIGINT
            return Value(f"{int(number)}::{literal_type.sql}", literal_type, int(number))
        if len(integer_part + fraction) <= MAX_PRECISION:
            literal_type = make_decimal_type(len(integer_part), len(fraction))
            return Value(f"'{number:f}'::{literal_type.sql}", literal_type, number)
    try:
        return Value(f"'{float(text)}'::DOUBLE", DOUBLE, float(text))
    except ValueError:
        raise HiveCompileError(f"{text!r} is not a number.") from None
