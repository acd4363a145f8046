"""Aggregate and window functions."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.functions.arguments import Function, coerce_argument, require_constant
from mapmill_jobs.queries.hive.values.casts import cast_value, wrap_integer
from mapmill_jobs.queries.hive.values.operators import as_number, divide_decimals
from mapmill_jobs.queries.hive.values.templates import fill_null_propagating, fill_template
from mapmill_jobs.queries.hive.values.types import BIGINT, DOUBLE, INT, Value, make_array_type, make_decimal_type


@dataclass(frozen=True)
class AggregateContext:
    """The group or window that a call aggregates."""

    # Adds a column for a DuckDB call, and returns its name.
    add_column: Callable[[str], str]
    distinct: bool
    # Returns a column that numbers the rows, if their order must be preserved.
    get_order_column: Callable[[], str | None]
    # Restricts the job to one thread, for a result that depends on row order.
    use_one_thread: Callable[[], None]
    is_window: bool = False
    ignore_nulls: bool = False

    def add_call(self, name: str, *arguments: str, suffix: str = "") -> str:
        nulls = " IGNORE NULLS" * self.ignore_nulls
        return self.add_column(f"{name}({'DISTINCT ' * self.distinct}{', '.join(arguments)}{suffix}{nulls})")

    def add_float_call(self, name: str, *values: Value) -> str:
        arguments = (coerce_argument(value, DOUBLE) for value in values)
        if name == "sum" and not (self.distinct or self.is_window):
            return self.add_call("double_sum", *arguments)
        self.use_one_thread()
        return self.add_call(name, *arguments)


def _compile_count(context: AggregateContext, *values: Value) -> Value:
    if len(values) > 1 and not context.distinct:
        raise HiveCompileError("count takes several arguments only with DISTINCT.")
    arguments = [value.sql for value in values]
    if len(values) > 1:
        arguments = [
            fill_null_propagating(f"row({', '.join(f'${index}' for index in range(len(values)))})", *arguments)
        ]
    return Value(context.add_call("count", *arguments), BIGINT)


def _compile_sum(context: AggregateContext, value: Value) -> Value:
    value = as_number(value)
    value_type = value.type
    if value_type.is_floating_point:
        return Value(context.add_float_call("sum", value), DOUBLE)
    total = context.add_call("sum", value.sql)
    if value_type.is_integer:
        return Value(wrap_integer(total, BIGINT), BIGINT)
    result_type = make_decimal_type(min(value_type.size + 10, 38) - value_type.scale, value_type.scale)
    return Value(f"try_cast({total} AS {result_type.sql})", result_type)


def _compile_avg(context: AggregateContext, value: Value) -> Value:
    value = as_number(value)
    value_type, count = value.type, _compile_count(context, value)
    if value_type.name == "decimal":
        integer_digits = value_type.size - value_type.scale
        return divide_decimals(
            _compile_sum(context, value),
            count,
            make_decimal_type(integer_digits, min(value_type.scale + 4, 38 - integer_digits)),
        )
    total = context.add_call("sum", value.sql) if value_type.is_integer else context.add_float_call("sum", value)
    return Value(f"({total}::DOUBLE / {count.sql})", DOUBLE)


def _compile_min_or_max(name: str, context: AggregateContext, value: Value) -> Value:
    return Value(context.add_call(name, value.sql), value.type)


def _compile_dispersion(name: str, context: AggregateContext, value: Value) -> Value:
    return Value(context.add_float_call(name, value), DOUBLE)


def _compile_correlation(name: str, context: AggregateContext, first: Value, second: Value) -> Value:
    return Value(
        fill_template("CASE WHEN NOT isnan($0) THEN $0 END", context.add_float_call(name, first, second)), DOUBLE
    )


def _compile_percentile(context: AggregateContext, value: Value, fraction: Value) -> Value:
    if not isinstance(fraction.constant, int | Decimal) or not 0 <= fraction.constant <= 1:
        raise HiveCompileError("percentile takes a numeric literal from 0 to 1.")
    return Value(
        context.add_call("quantile_cont", f"{coerce_argument(value, BIGINT)}::DOUBLE", f"{fraction.constant}::DOUBLE"),
        DOUBLE,
    )


def _compile_collect(is_set: bool, context: AggregateContext, value: Value) -> Value:
    order = None if is_set or context.distinct else context.get_order_column()
    if is_set and not context.distinct:
        items = f"list_distinct({context.add_call('list', value.sql)})"
    else:
        items = context.add_call("list", value.sql, suffix=f" ORDER BY {order}" if order else "")
    # An empty `order` means a window, whose frame is already sorted.
    items = f"list_sort({items})" if order is None else items
    return Value(f"coalesce(list_filter({items}, lambda item: item IS NOT NULL), [])", make_array_type(value.type))


def _compile_rank(name: str, context: AggregateContext) -> Value:
    result_type = DOUBLE if name in ("percent_rank", "cume_dist") else INT
    return Value(f"{context.add_call(name)}::{result_type.sql}", result_type)


def _compile_ntile(context: AggregateContext, buckets: Value) -> Value:
    if require_constant(buckets, int, "number of buckets") < 1:
        raise HiveCompileError("ntile needs at least one bucket.")
    return Value(f"{context.add_call('ntile', buckets.sql)}::INT", INT)


def _compile_lag_or_lead(
    name: str, context: AggregateContext, value: Value, offset: Value | None = None, default: Value | None = None
) -> Value:
    if (distance := require_constant(offset, int, "distance") if offset else 1) < 0:
        raise HiveCompileError(f"{name} cannot take a negative distance.")
    otherwise = cast_value(default, value.type).sql if default else "NULL"
    return Value(context.add_call(name, value.sql, str(distance), otherwise), value.type)


def _compile_first_or_last(
    name: str, context: AggregateContext, value: Value, skip_nulls: Value | None = None
) -> Value:
    ignores_nulls = skip_nulls and require_constant(skip_nulls, bool, "second argument") and not context.ignore_nulls
    return Value(context.add_call(name, value.sql, suffix=" IGNORE NULLS" if ignores_nulls else ""), value.type)


AGGREGATES: dict[str, Function] = {
    "count": _compile_count,
    "sum": _compile_sum,
    "avg": _compile_avg,
    **{name: partial(_compile_min_or_max, name) for name in ("min", "max")},
    **{name: partial(_compile_dispersion, name) for name in ("var_pop", "var_samp", "stddev_pop", "stddev_samp")},
    # Population statistics. In DuckDB and Spark, these names mean the sample statistics.
    "variance": partial(_compile_dispersion, "var_pop"),
    **dict.fromkeys(("stddev", "std"), partial(_compile_dispersion, "stddev_pop")),
    **{name: partial(_compile_correlation, name) for name in ("corr", "covar_pop", "covar_samp")},
    "percentile": _compile_percentile,
    "collect_list": partial(_compile_collect, False),
    "collect_set": partial(_compile_collect, True),
}
# The functions that give the same result for rows that tie in the window's order.
RANK_FUNCTIONS = ("rank", "dense_rank", "percent_rank", "cume_dist")
WINDOW_FUNCTIONS: dict[str, Function] = {
    **{name: partial(_compile_rank, name) for name in ("row_number", *RANK_FUNCTIONS)},
    "ntile": _compile_ntile,
    **{name: partial(_compile_lag_or_lead, name) for name in ("lag", "lead")},
    **{name: partial(_compile_first_or_last, name) for name in ("first_value", "last_value")},
}
