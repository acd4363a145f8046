"""Compiles scalar, aggregate and window function calls."""

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches

from sqlglot import exp

from mapmill_jobs.queries.hive.errors import HiveCompileError, build_unsupported_error, reject_unknown_clauses
from mapmill_jobs.queries.hive.functions import FUNCTIONS
from mapmill_jobs.queries.hive.functions.aggregates import (
    AGGREGATES,
    RANK_FUNCTIONS,
    WINDOW_FUNCTIONS,
    AggregateContext,
)
from mapmill_jobs.queries.hive.functions.arguments import apply_function
from mapmill_jobs.queries.hive.selects.scope import Groups, Scope, Window
from mapmill_jobs.queries.hive.selects.syntax import build_sort_key, get_function_name
from mapmill_jobs.queries.hive.values.types import BIGINT, DATE, Value

ExpressionCompiler = Callable[[exp.Expr, Scope], Value]

GENERATORS = ("explode", "posexplode", "inline", "json_tuple")
FUNCTION_NAMES = sorted([*FUNCTIONS, *AGGREGATES, *WINDOW_FUNCTIONS, *GENERATORS, "grouping"])


def compile_call(node: exp.Anonymous, scope: Scope, compile_node: ExpressionCompiler) -> Value:
    name, groups = get_function_name(node), scope.groups
    if name in FUNCTIONS:
        return apply_function(name, FUNCTIONS[name], [compile_node(operand, scope) for operand in node.expressions])
    if name == "grouping" and groups:
        keys = [compile_node(operand, replace(scope, aliases={})).sql for operand in node.expressions]
        if keys and set(keys) <= set(groups.keys.values()):
            return compile_grouping_id(scope, groups, keys)
    if name in AGGREGATES and groups:

        def get_order_column() -> str | None:
            groups.row_number = groups.row_number or (
                scope.steps.generate_name() if scope.source.has_stable_order else None
            )
            return groups.row_number

        nodes, distinct = _get_arguments(node)
        context = AggregateContext(
            lambda sql: _add_aggregate(scope, groups, sql), distinct, get_order_column, scope.steps.use_one_thread
        )
        return apply_function(
            name, AGGREGATES[name], [compile_node(operand, scope.to_ungrouped()) for operand in nodes], context
        )
    if name in WINDOW_FUNCTIONS:
        raise HiveCompileError(f"{name} needs a window: add OVER (...).")
    if name in GENERATORS:
        raise HiveCompileError(f"{name} generates rows. Select it alone, or put it in a LATERAL VIEW.")
    if name in FUNCTION_NAMES:
        raise HiveCompileError(f"{name} is not allowed here: it operates on groups, after WHERE and GROUP BY.")
    close_matches = get_close_matches(name, FUNCTION_NAMES, n=1, cutoff=0.8)
    hint = f"Did you mean {close_matches[0]!r}?" if close_matches else "SHOW FUNCTIONS lists those that are."
    raise HiveCompileError(f"The function {name!r} is not supported. {hint}")


def _add_aggregate(scope: Scope, groups: Groups, sql: str) -> str:
    return groups.aggregates.setdefault(sql, scope.steps.generate_name())


def compile_grouping_id(scope: Scope, groups: Groups, keys: list[str]) -> Value:
    return Value(_add_aggregate(scope, groups, f"grouping({', '.join(keys)})::BIGINT"), BIGINT)


def _get_arguments(call: exp.Expr) -> tuple[list[exp.Expr], bool]:
    match call.expressions:
        case [exp.Star()] if get_function_name(call) == "count":
            return [], False
        case [exp.Distinct() as first, *rest]:
            return [*first.expressions, *rest], True
    return call.expressions, False


def compile_window(node: exp.Window, scope: Scope, compile_node: ExpressionCompiler) -> Value:
    reject_unknown_clauses(node, "this", "partition_by", "order", "spec", "alias", "over")
    if (windows := scope.windows) is None:
        raise HiveCompileError("A window function is not allowed here. Select it in a subquery, and use that column.")
    argument_scope = replace(scope, windows=None, aliases={})
    call = node.this.this if isinstance(node.this, exp.IgnoreNulls | exp.RespectNulls) else node.this
    name, (nodes, distinct) = get_function_name(call), _get_arguments(call)
    ignore_nulls = any(isinstance(operand, exp.IgnoreNulls) for operand in (node.this, *nodes))
    nodes = [operand.this if isinstance(operand, exp.IgnoreNulls | exp.RespectNulls) else operand for operand in nodes]
    function = AGGREGATES.get(name) or WINDOW_FUNCTIONS.get(name)
    if not function or (ignore_nulls and not name.endswith("_value")) or (distinct and name not in AGGREGATES):
        raise build_unsupported_error(node)

    parts = {key: part for key, part in node.args.items() if part}
    seen: set[str] = set()
    while base := parts.pop("alias", None):
        if base.name.lower() not in scope.named_windows.keys() - seen:
            raise HiveCompileError(f"There is no window {base.name!r}.")
        seen.add(base.name.lower())
        parts = {key: part for key, part in scope.named_windows[base.name.lower()].args.items() if part} | parts
    partition = [compile_node(operand, argument_scope).sql for operand in parts.get("partition_by", ())]
    ordering = parts["order"].expressions if "order" in parts else []
    order = [build_sort_key(operand, compile_node(operand.this, argument_scope).sql) for operand in ordering]
    frame = _compile_frame(parts["spec"]) if "spec" in parts else ""
    if frame.startswith("RANGE") and any(map(str.isdecimal, frame)):
        order_types = [compile_node(operand.this, argument_scope).type for operand in ordering]
        if len(order_types) != 1 or not (order_types[0].is_number or order_types[0] == DATE):
            raise HiveCompileError("A RANGE of numbers needs ORDER BY one number or date.")
    counts_rows = frame.startswith("ROWS") or name in ("row_number", "ntile", "lag", "lead")
    needs_total_order = (
        counts_rows and name not in RANK_FUNCTIONS and bool(partition or order or not scope.source.has_stable_order)
    )

    def add_column(sql: str) -> str:
        windows[column_name := scope.steps.generate_name()] = Window(sql, partition, order, frame, needs_total_order)
        return column_name

    context = AggregateContext(
        add_column, distinct, lambda: "" if order else None, scope.steps.use_one_thread, True, ignore_nulls
    )
    return apply_function(name, function, [compile_node(operand, argument_scope) for operand in nodes], context)


def _compile_frame(spec: exp.WindowSpec) -> str:
    reject_unknown_clauses(spec, "kind", "start", "start_side", "end", "end_side")

    def compile_bound(name: str) -> str:
        offset, side = spec.args.get(name) or "CURRENT ROW", spec.text(f"{name}_side").upper()
        if not (isinstance(offset, str) or (isinstance(offset, exp.Literal) and offset.is_int)):
            raise HiveCompileError("A window's bounds must be integers, UNBOUNDED or CURRENT ROW.", offset)
        return f"{offset} {side}"

    if (frame_type := spec.text("kind").upper()) not in ("ROWS", "RANGE"):
        raise build_unsupported_error(spec)
    return f"{frame_type} BETWEEN {compile_bound('start')} AND {compile_bound('end')}"
