"""Compiles the clauses of one SELECT, from WHERE to LIMIT."""

import re
from dataclasses import replace

from sqlglot import exp

from mapmill_jobs.queries.hive.errors import (
    HiveCompileError,
    build_unsupported_error,
    error_location,
    reject_unknown_clauses,
)
from mapmill_jobs.queries.hive.plan_builder import Relation
from mapmill_jobs.queries.hive.selects.expressions import compile_condition, compile_expression
from mapmill_jobs.queries.hive.selects.function_calls import GENERATORS
from mapmill_jobs.queries.hive.selects.generators import compile_generator, compile_transform
from mapmill_jobs.queries.hive.selects.partition_pruning import prune_partitions
from mapmill_jobs.queries.hive.selects.scope import Field, Groups, Scope, Source, build_source
from mapmill_jobs.queries.hive.selects.syntax import build_sort_key, get_column_path, get_function_name, has_aggregate
from mapmill_jobs.queries.hive.values.types import Value

# As with a single reducer: the rows are sorted first, and DISTRIBUTE BY only breaks ties.
_ORDER_CLAUSES = ("order", "cluster", "sort", "distribute")
TRAILING_CLAUSES = (*_ORDER_CLAUSES, "limit", "offset")
_CLAUSES = ("expressions", "from_", "joins", "laterals", "where", "group", "having", "windows", "distinct")

NamedValues = list[tuple[str, Value]]


def compile_select(select: exp.Select, scope: Scope, needs_stable_order: bool) -> Relation:
    # Hints do not affect the result.
    reject_unknown_clauses(select, *_CLAUSES, *TRAILING_CLAUSES, "with_", "hint")
    if not select.expressions:
        raise HiveCompileError("SELECT needs something to select.")
    if distinct := select.args.get("distinct"):
        reject_unknown_clauses(distinct)
    source = scope.source
    if where := select.args.get("where"):
        source = replace(source, sql=source.build_select({}, compile_condition(where.this, scope)))
        prune_partitions(where.this, scope)
    clauses = [*select.expressions, *(select.args[name] for name in ("where", "having") if select.args.get(name))]
    # DuckDB turns a subquery into a join, which does not preserve row order.
    source = replace(
        source, has_stable_order=source.has_stable_order and not any(clause.find(exp.Query) for clause in clauses)
    )
    scope = replace(scope, source=source)

    first = select.expressions[0]
    first_expression = first.this if isinstance(first, exp.Alias | exp.Aliases) else first
    if len(select.expressions) > 1 or not (
        isinstance(first_expression, exp.QueryTransform) or get_function_name(first_expression) in GENERATORS
    ):
        return _compile_projection(select, select.expressions, scope, select, needs_stable_order)

    if not first_expression.expressions:
        raise HiveCompileError("This needs an argument.", first_expression)
    # A generator or TRANSFORM runs after the other clauses, and before ORDER BY and LIMIT.
    input_relation = _compile_projection(
        select, first_expression.expressions, scope, exp.Select(), needs_stable_order=True
    )
    if isinstance(first_expression, exp.QueryTransform):
        relation = compile_transform(first_expression, input_relation, scope.steps)
        output_source = build_source(scope.steps, relation, "")
    else:
        input_source = build_source(scope.steps, input_relation, "")
        fields = [replace(field, name=field.value.sql) for field in input_source.fields]
        arguments = [
            original if original.is_string else exp.column(field.name)
            for original, field in zip(first_expression.expressions, fields, strict=False)
        ]
        names = (
            [alias.name.lower() for alias in first.aliases] if isinstance(first, exp.Aliases) else [first.alias.lower()]
        )
        call = exp.Anonymous(this=first_expression.this, expressions=[argument.copy() for argument in arguments])
        with error_location(first_expression):
            output_source = compile_generator(
                call, replace(scope, source=replace(input_source, fields=fields)), "", list(filter(None, names))
            )
        output_source = replace(output_source, fields=output_source.fields[len(fields) :])
    return compile_trailing_clauses(
        select,
        replace(scope, source=output_source),
        [(field.name, field.value) for field in output_source.fields],
        needs_stable_order,
    )


def _compile_projection(
    select: exp.Select, nodes: list[exp.Expr], scope: Scope, trailing_node: exp.Expr, needs_stable_order: bool
) -> Relation:
    group, having = select.args.get("group"), select.args.get("having")
    windows = {window.name.lower(): window for window in select.args.get("windows") or ()}
    order_clauses = [trailing_node.args[name] for name in _ORDER_CLAUSES if trailing_node.args.get(name)]
    groups, group_by = None, ""
    if group or having or any(map(has_aggregate, [*nodes, *order_clauses, *windows.values()])):
        groups = Groups()
        group_by = _compile_group_by(group, nodes, scope, groups) if group else ""
    scope = replace(scope, groups=groups, windows={}, named_windows=windows)

    items: NamedValues = []
    non_window_aliases: dict[str, Value] = {}
    for node in nodes:
        with error_location(node):
            items += _compile_select_item(node, scope, len(items))
        non_window_aliases |= {} if node.find(exp.Window) else dict(items[-1:])
    having_sql = (
        compile_condition(having.this, replace(scope, windows=None, aliases=non_window_aliases)) if having else "true"
    )

    outputs = {scope.steps.generate_name(): value.sql for _, value in items}
    columns = [(name, Value(column, value.type)) for column, (name, value) in zip(outputs, items, strict=True)]
    is_distinct = bool(select.args.get("distinct"))
    keys = _compile_sort_keys(trailing_node, scope, columns, {sql: name for name, sql in outputs.items()}, is_distinct)

    # The required aggregates and windows are known only at this point.
    source, tie_breakers = scope.source, list(scope.used_columns)
    if groups:
        source, tie_breakers = (_build_grouped_source(source, groups, group_by, having_sql), list(groups.keys.values()))
    if scope.windows:
        sql = source.build_select({name: window.to_sql(tie_breakers) for name, window in scope.windows.items()})
        source = Source(sql, [], has_stable_order=False)
    source = replace(source, sql=source.build_select(outputs))
    if is_distinct:
        source = Source(f"(SELECT DISTINCT {', '.join(outputs)} FROM {source.sql})", [], has_stable_order=False)
    group_order = [f"{key} NULLS FIRST" for key in tie_breakers] if groups and not is_distinct else []
    return _build_relation(trailing_node, source, columns, keys, group_order, needs_stable_order)


def compile_trailing_clauses(node: exp.Expr, scope: Scope, columns: NamedValues, needs_stable_order: bool) -> Relation:
    """Apply ORDER BY and LIMIT to a query whose columns are those of its source."""
    return _build_relation(
        node, scope.source, columns, _compile_sort_keys(node, scope, columns, {}, False), [], needs_stable_order
    )


def _compile_select_item(node: exp.Expr, scope: Scope, position: int) -> NamedValues:
    if isinstance(node, exp.Star | exp.Column) and node.is_star:
        reject_unknown_clauses(node if isinstance(node, exp.Star) else node.this)
        table = ".".join(get_column_path(node)[:-1]) if isinstance(node, exp.Column) else ""
        fields = [field for field in scope.source.fields if (field.is_from_table(table) if table else not field.hidden)]
        if not fields:
            raise HiveCompileError(f"There is no table {table!r} here." if table else "SELECT * needs a FROM.")
        return [(field.name, scope.resolve_field(field)) for field in fields]
    is_named = isinstance(node, exp.Alias | exp.Column | exp.Dot)
    return [(node.alias_or_name.lower() if is_named else f"_c{position}", compile_expression(node.unalias(), scope))]


def _compile_group_by(group: exp.Group, items: list[exp.Expr], scope: Scope, groups: Groups) -> str:
    reject_unknown_clauses(group, "expressions", "rollup", "cube", "grouping_sets")
    aliases = {item.alias.lower(): item.this for item in items if isinstance(item, exp.Alias)}

    def compile_key(node: exp.Expr) -> str:
        if isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            keyword = {exp.Rollup: "ROLLUP", exp.Cube: "CUBE", exp.GroupingSets: "GROUPING SETS"}.get(type(node), "")
            return f"{keyword} ({', '.join(map(compile_key, node.expressions or (simple_keys if keyword else ())))})"
        if node.is_int:
            if any(item.is_star for item in items):
                raise build_unsupported_error("With SELECT *, GROUP BY a column's number")
            node = items[_get_column_index(node, len(items))].unalias()
        elif isinstance(node, exp.Column) and not node.table and not scope.can_resolve(get_column_path(node)):
            node = aliases.get(node.name.lower(), node)
        return groups.keys.setdefault(compile_expression(node, scope).sql, scope.steps.generate_name())

    simple_keys = [item for item in group.expressions if not isinstance(item, exp.Rollup | exp.Cube | exp.GroupingSets)]
    keys = [compile_key(item) for item in group.expressions]
    # Hive's WITH ROLLUP, WITH CUBE and trailing GROUPING SETS replace the preceding keys.
    grouping_sets = [item for name in ("rollup", "cube", "grouping_sets") for item in group.args.get(name) or ()]
    return f"GROUP BY {', '.join([compile_key(item) for item in grouping_sets] or keys)}"


def _build_grouped_source(source: Source, groups: Groups, group_by: str, having: str) -> Source:
    input_columns = {name: sql for sql, name in groups.keys.items()}
    input_columns |= {groups.row_number: "row_number() OVER ()"} if groups.row_number else {}
    # A key that is in no grouping set is NULL.
    keys = [name if name in re.findall(r"\w+", group_by) else f"NULL AS {name}" for name in groups.keys.values()]
    columns = [*keys, *(f"{sql} AS {name}" for sql, name in groups.aggregates.items()), "count(*)"]
    sql = (
        f"(SELECT * FROM (SELECT {', '.join(columns)} FROM {source.build_select(input_columns)} "
        f"{group_by}) WHERE {having})"
    )
    return Source(sql, [], has_stable_order=not group_by)


def _get_column_index(number: exp.Expr, column_count: int) -> int:
    if not isinstance(number, exp.Literal) or not 1 <= int(number.name) <= column_count:
        raise HiveCompileError(f"There is no column number {number.sql()}. Count from 1 to {column_count}.", number)
    return int(number.name) - 1


def _compile_sort_keys(
    trailing_node: exp.Expr, scope: Scope, columns: NamedValues, outputs: dict[str, str], is_distinct: bool
) -> list[str]:
    """`outputs` maps the SQL of each selected column to its name."""
    names = [name for name, _ in columns]
    scope = replace(
        scope, aliases={name: value for name, value in columns if names.count(name) == 1}, aliases_first=True
    )
    keys = []
    for clause in filter(None, map(trailing_node.args.get, _ORDER_CLAUSES)):
        reject_unknown_clauses(clause, "expressions")
        for node in clause.expressions:
            key = node.this if isinstance(node, exp.Ordered) else node
            sql = (
                columns[_get_column_index(key, len(columns))][1].sql
                if key.is_int
                else compile_expression(key, scope).sql
            )
            if is_distinct and sql not in outputs and not key.is_int:
                fields = [Field("", name, value) for name, value in columns]
                sql = compile_expression(key, replace(scope, source=Source("", fields), groups=None, windows=None)).sql
            keys.append(build_sort_key(node, outputs.get(sql, sql)))
    return keys


def _build_relation(
    trailing_node: exp.Expr,
    source: Source,
    columns: NamedValues,
    keys: list[str],
    group_order: list[str],
    needs_stable_order: bool,
) -> Relation:
    """`group_order` is the row order that Hive's single reducer would produce."""
    limit_sql = ""
    for keyword in ("limit", "offset"):
        if clause := trailing_node.args.get(keyword):
            reject_unknown_clauses(clause, "expression")
            if not (isinstance(clause.expression, exp.Literal) and clause.expression.is_int):
                raise HiveCompileError(f"{keyword.upper()} takes an integer.", clause)
            limit_sql += f" {keyword} {min(int(clause.expression.name), 1 << 60)}"
    names = [value.sql for _, value in columns]
    needs_sort = bool(keys) or ((needs_stable_order or bool(limit_sql)) and not source.has_stable_order)
    order = (
        f" ORDER BY {', '.join([*keys, *group_order, *(f'{column_name} NULLS FIRST' for column_name in names)])}"
        if needs_sort
        else ""
    )
    return Relation(
        f"SELECT {', '.join(names)} FROM {source.sql}{order}{limit_sql}",
        [(name, value.type) for name, value in columns],
        has_stable_order=needs_sort or source.has_stable_order,
        needs_single_stream=bool(keys) or source.needs_single_stream,
    )
