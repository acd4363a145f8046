"""Compiles Hive expressions to typed SQL. Node types without a case here are rejected."""

from contextlib import suppress

from sqlglot import exp

from mapmill_jobs.queries.hive.errors import (
    HiveCompileError,
    build_unsupported_error,
    error_location,
    reject_unknown_clauses,
)
from mapmill_jobs.queries.hive.functions import FUNCTIONS
from mapmill_jobs.queries.hive.functions.arguments import coerce_argument
from mapmill_jobs.queries.hive.functions.strings import compile_like, compile_rlike
from mapmill_jobs.queries.hive.selects.function_calls import compile_call, compile_grouping_id, compile_window
from mapmill_jobs.queries.hive.selects.scope import Scope, access_member
from mapmill_jobs.queries.hive.selects.syntax import compile_number_literal, get_column_path
from mapmill_jobs.queries.hive.values import operators
from mapmill_jobs.queries.hive.values.casts import cast_value
from mapmill_jobs.queries.hive.values.operators import as_condition, cast_for_comparison, cast_to_common_type
from mapmill_jobs.queries.hive.values.templates import fill_if_long, fill_template
from mapmill_jobs.queries.hive.values.types import BIGINT, BOOLEAN, DATE, STRING, TIMESTAMP, VOID, Value, parse_type
from mapmill_jobs.queries.sql_quoting import quote_literal

_COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_BITWISE: dict[type, str] = {exp.BitwiseAnd: "$0 & $1", exp.BitwiseOr: "$0 | $1", exp.BitwiseXor: "xor($0, $1)"}
_UNITS = ("year", "month", "day", "hour", "minute", "second")


def compile_expression(node: exp.Expr, scope: Scope) -> Value:
    with error_location(node):
        value = _find_group_key(node, scope) or _compile_node(node, scope)
    # Implicit casts of other types only widen.
    return scope.watch_casts(value) if value.type.name == "string" else value


def compile_condition(node: exp.Expr, scope: Scope) -> str:
    with error_location(node):
        return as_condition(compile_expression(node, scope))


def _find_group_key(node: exp.Expr, scope: Scope) -> Value | None:
    if not scope.groups or isinstance(node, exp.Literal) or node.find(exp.Query, exp.Window):
        return None
    if scope.aliases_first and any(
        get_column_path(column)[0] in scope.aliases and not column.table for column in node.find_all(exp.Column)
    ):
        return None
    with suppress(HiveCompileError):
        value = compile_expression(node, scope.to_ungrouped())
        if value.sql in scope.groups.keys:
            return Value(scope.groups.keys[value.sql], value.type)
    return None


def _compile_node(node: exp.Expr, scope: Scope) -> Value:
    def compile_children(*names: str) -> list[Value]:
        reject_unknown_clauses(node, *names, "safe", "typed", "negate")
        return [compile_expression(node.args[name], scope) for name in names]

    def build_boolean(sql: str) -> Value:
        return Value(f"(NOT {sql})" if node.args.get("negate") else f"({sql})", BOOLEAN)

    node_type = type(node)
    if node_type in _COMPARISONS:
        return build_boolean(
            f" {_COMPARISONS[node_type]} ".join(cast_for_comparison(compile_children("this", "expression")))
        )
    if node_type in (exp.Add, exp.Sub) and isinstance(node.expression, exp.Interval):
        return _add_interval(compile_expression(node.this, scope), _ARITHMETIC[node_type], node.expression)
    if node_type in _ARITHMETIC:
        return operators.compile_arithmetic(_ARITHMETIC[node_type], *compile_children("this", "expression"))
    if node_type in (*_BITWISE, exp.DPipe):
        _check_precedence(node)
        values = compile_children("this", "expression")
        return (
            FUNCTIONS["concat"](*values)
            if node_type is exp.DPipe
            else operators.compile_bitwise(_BITWISE[node_type], *values)
        )
    match node:
        case exp.Paren():
            return compile_expression(node.this, scope)
        case exp.Column() if not node.is_star:
            if node.name.lower() == "grouping__id" and scope.groups and scope.groups.keys:
                return compile_grouping_id(scope, scope.groups, list(scope.groups.keys.values()))
            return scope.resolve_column(get_column_path(node))
        case exp.Literal():
            return (
                Value(quote_literal(node.name), STRING, node.name)
                if node.is_string
                else compile_number_literal(node.name)
            )
        case exp.Concat() if all(part.is_string for part in node.expressions):
            return compile_expression(exp.Literal.string("".join(part.name for part in node.expressions)), scope)
        case exp.Null():
            return Value(f"NULL::{VOID.sql}", VOID)
        case exp.Boolean():
            return Value(str(node.this), BOOLEAN, node.this)
        case exp.CurrentDate() | exp.CurrentTimestamp():
            return FUNCTIONS["current_date" if node_type is exp.CurrentDate else "current_timestamp"](
                *compile_children()
            )
        case exp.Cast():
            reject_unknown_clauses(node, "this", "to", "safe")
            return cast_value(scope.watch_casts(compile_expression(node.this, scope)), parse_type(node.to))
        case exp.Neg():
            return operators.negate_value(*compile_children("this"))
        case exp.BitwiseNot():
            return operators.compile_bitwise("~ $0", *compile_children("this"))
        case exp.IntDiv():
            return operators.divide_integers(*compile_children("this", "expression"))
        case exp.And() | exp.Or():
            return build_boolean(
                f" {node.key} ".join(compile_condition(part, scope) for part in node.flatten(unnest=False))
            )
        case exp.Not():
            return build_boolean(f"NOT {compile_condition(node.this, scope)}")
        case exp.Is() if isinstance(node.expression, exp.Null):
            return build_boolean(f"{compile_expression(node.this, scope).sql} IS NULL")
        case exp.Is() if isinstance(node.expression, exp.Boolean):
            return build_boolean(f"{compile_condition(node.this, scope)} IS {node.expression.this}")
        case exp.Between():
            return build_boolean(
                fill_template("$0 BETWEEN $1 AND $2", *cast_for_comparison(compile_children("this", "low", "high")))
            )
        case exp.In():
            return build_boolean(_compile_in(node, scope))
        case exp.Like() | exp.RegexpLike():
            return build_boolean(
                (compile_like if node_type is exp.Like else compile_rlike)(*compile_children("this", "expression")).sql
            )
        case exp.Case():
            return _compile_case(node, scope)
        case exp.Bracket() if len(node.expressions) == 1:
            return _compile_subscript(
                compile_expression(node.this, scope), compile_expression(node.expressions[0], scope)
            )
        case exp.Dot() if isinstance(node.expression, exp.Identifier):
            return access_member(compile_expression(node.this, scope), node.name.lower())
        case exp.Extract() if (unit := node.name.lower()) in (*_UNITS, "quarter", "week", "dayofweek"):
            return FUNCTIONS["weekofyear" if unit == "week" else unit](compile_expression(node.expression, scope))
        case exp.Exists():
            return build_boolean(f"EXISTS ({scope.compile_subquery(node.this, scope).sql})")
        case exp.Subquery():
            source, column = _compile_single_column_subquery(node, scope)
            return Value(f"(SELECT {column.sql} FROM {source})", column.type)
        case exp.Window():
            return compile_window(node, scope, compile_expression)
        case exp.Anonymous():
            return compile_call(node, scope, compile_expression)
    raise build_unsupported_error(node)


def _check_precedence(node: exp.Expr) -> None:
    """sqlglot gives these operators equal precedence, but Hive does not."""
    for operand in (node.this, node.expression):
        conflicting_operators = (
            *_BITWISE,
            exp.DPipe,
            *((*_ARITHMETIC, exp.IntDiv) if isinstance(node, exp.BitwiseXor) else ()),
        )
        if type(operand) in conflicting_operators and type(operand) is not type(node):
            raise HiveCompileError("The operator precedence is ambiguous here. Add parentheses.")


def _add_interval(time: Value, sign: str, interval: exp.Interval) -> Value:
    amount, unit = interval.this.name, interval.text("unit").lower().removesuffix("s")
    if unit not in _UNITS or not isinstance(interval.this, exp.Literal) or not amount.removeprefix("-").isdecimal():
        raise build_unsupported_error(interval)
    result_type = DATE if time.type == DATE and unit in ("year", "month") else TIMESTAMP
    shift = f"{sign} to_{unit}s({int(amount[:12])})"
    if result_type == DATE:
        return Value(f"({time.sql} {shift})::DATE", result_type)
    if time.type != VOID and time.type.name not in ("string", "date", "timestamp"):
        raise HiveCompileError(f"An interval can be added to a date or a timestamp, not to {time.type}. Use CAST.")
    return Value(
        fill_template(f"($0[:19]::TIMESTAMP {shift})::VARCHAR || $0[20:]", f"({cast_value(time, result_type).sql})"),
        result_type,
    )


def _compile_single_column_subquery(query: exp.Expr, scope: Scope) -> tuple[str, Value]:
    relation, name = scope.compile_subquery(query, scope), scope.steps.generate_name()
    if len(relation.columns) != 1:
        raise HiveCompileError(f"This subquery must return one column, not {len(relation.columns)}.", query)
    return relation.with_column_names([name]), Value(name, relation.columns[0][1])


def _compile_in(node: exp.In, scope: Scope) -> str:
    reject_unknown_clauses(node, "this", "expressions", "query")
    subject = compile_expression(node.this, scope)
    if query := node.args.get("query"):
        source, column = _compile_single_column_subquery(query, scope)
        left, right = cast_for_comparison([subject, column])
        return f"{left} IN (SELECT {right} FROM {source})"
    if not node.expressions:
        raise HiveCompileError("IN needs at least one value.")
    left, *choices = cast_for_comparison([subject, *(compile_expression(child, scope) for child in node.expressions)])
    return fill_if_long(f"$0 IN ({', '.join(f'${index}' for index in range(1, len(choices) + 1))})", left, *choices)


def _compile_case(node: exp.Case, scope: Scope) -> Value:
    branches = node.args["ifs"]
    results = [branch.args["true"] for branch in branches] + [node.args.get("default") or exp.Null()]
    (*thens, otherwise), result_type = cast_to_common_type([compile_expression(child, scope) for child in results])
    subject, conditions = "", list[str]()
    if node.this:
        subject, *conditions = cast_for_comparison(
            [compile_expression(child.this, scope) for child in (node, *branches)]
        )
    conditions = conditions or [compile_condition(branch.this, scope) for branch in branches]
    whens = " ".join(f"WHEN ${index} THEN ${index + len(conditions)}" for index in range(2, len(conditions) + 2))
    return Value(fill_if_long(f"CASE $0 {whens} ELSE $1 END", subject, otherwise, *conditions, *thens), result_type)


def _compile_subscript(container: Value, key: Value) -> Value:
    container_type = container.type
    if container_type.name == "map":
        converted_key = cast_value(key, container_type.member_types[0])
        sql = converted_key.sql
        if key.type.is_number and converted_key.type.is_number and key.type != converted_key.type:
            # The cast would turn the key 1.5 into 1.
            sql = fill_template("CASE WHEN $0 = $1 THEN $2 END", *cast_for_comparison([key, converted_key]), sql)
        return Value(f"map_extract_value({container.sql}, {sql})", container_type.member_types[1])
    if container_type.name != "array":
        raise HiveCompileError(f"Only an array or a map has elements, and this is {container_type}.")
    return Value(
        fill_template("CASE WHEN $1 >= 0 THEN ($0)[$1 + 1] END", container.sql, coerce_argument(key, BIGINT)),
        container_type.member_types[0],
    )
