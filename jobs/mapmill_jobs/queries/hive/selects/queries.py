"""Queries and their FROM clauses: WITH, UNION, tables, joins and lateral views."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlglot import exp

from mapmill_jobs.queries.hive.errors import (
    HiveCompileError,
    build_unsupported_error,
    error_location,
    get_position,
    reject_unknown_clauses,
)
from mapmill_jobs.queries.hive.plan_builder import PartitionPruner, PlanBuilder, Relation
from mapmill_jobs.queries.hive.selects.clauses import TRAILING_CLAUSES, compile_select, compile_trailing_clauses
from mapmill_jobs.queries.hive.selects.expressions import compile_condition, compile_expression
from mapmill_jobs.queries.hive.selects.generators import compile_generator
from mapmill_jobs.queries.hive.selects.scope import Field, Scope, Source, build_source
from mapmill_jobs.queries.hive.selects.syntax import split_conjuncts
from mapmill_jobs.queries.hive.values.casts import cast_value
from mapmill_jobs.queries.hive.values.operators import cast_for_comparison, cast_to_common_type
from mapmill_jobs.queries.hive.values.types import Value, find_common_type

_NO_TABLE = Source("(SELECT 1 AS one)", [])


@dataclass(frozen=True)
class QueryCompiler:
    steps: PlanBuilder
    # Returns the relation of a table or view, and a pruner for each of its partition columns.
    resolve_table: Callable[[str], tuple[Relation, Mapping[str, PartitionPruner]]]
    common_tables: Mapping[str, Relation] = field(default_factory=dict)

    def with_common_tables(self, clause: exp.With | None) -> "QueryCompiler":
        if not clause:
            return self
        reject_unknown_clauses(clause, "expressions")
        compiler = self
        for table in clause.expressions:
            reject_unknown_clauses(table, "this", "alias")
            relation = rename_columns(compiler.compile_query(table.this), table.alias_column_names, table)
            # Use a view, so that the SQL of chained common tables is not repeated at each use.
            relation = replace(relation, sql=f"SELECT * FROM {self.steps.create_view(relation.sql)}")
            compiler = replace(compiler, common_tables={**compiler.common_tables, table.alias.lower(): relation})
        return compiler

    def compile_query(self, node: exp.Expr, outer: Scope | None = None, needs_stable_order: bool = False) -> Relation:
        """With `needs_stable_order`, the row order is the same in every run."""
        compiler = self.with_common_tables(node.args.get("with_"))
        with error_location(node):
            if isinstance(node, exp.Select):
                return compile_select(
                    node, compiler._create_scope(compiler._compile_from(node, outer), outer), needs_stable_order
                )
            if isinstance(node, exp.SetOperation):
                reject_unknown_clauses(node, "this", "expression", "distinct", "with_", *TRAILING_CLAUSES)
                relation = compiler._compile_set_operation(node, outer)
            elif isinstance(node, exp.Subquery):
                reject_unknown_clauses(node, "this", "alias", "with_", *TRAILING_CLAUSES)
                relation = compiler.compile_query(node.this, outer)
            elif isinstance(node, exp.Values):
                reject_unknown_clauses(node, "expressions", "alias", *TRAILING_CLAUSES)
                relation = compiler._compile_values(node)
            else:
                raise build_unsupported_error(node)
            source = build_source(self.steps, relation, "")
            return compile_trailing_clauses(
                node,
                compiler._create_scope(source, outer),
                [(column_field.name, column_field.value) for column_field in source.fields],
                needs_stable_order,
            )

    def _create_scope(self, source: Source, outer: Scope | None) -> Scope:
        return Scope(self.steps, source, self._compile_subquery, outer)

    def _compile_subquery(self, node: exp.Expr, scope: Scope) -> Relation:
        outer = replace(scope, inner_views=[], correlated_paths=[])
        relation = self.compile_query(node, outer)
        # Otherwise DuckDB would pair every outer row with every line of the files before filtering.
        for view in outer.inner_views if outer.correlated_paths else ():
            self.steps.materialize_view(view)
        return relation

    def _compile_set_operation(self, node: exp.SetOperation, outer: Scope | None) -> Relation:
        # Iterate over a chain of UNION ALL, which may be too long for recursion.
        nodes, first = [node.expression], node.this
        while isinstance(node, exp.Union) and _is_plain_union(first, node.args.get("distinct")):
            nodes, first = [first.expression, *nodes], first.this
        sides = [build_source(self.steps, self.compile_query(item, outer), "") for item in (first, *nodes)]
        if len({len(side.fields) for side in sides}) > 1:
            raise HiveCompileError(f"Each side of {node.key.upper()} must have the same number of columns.", nodes[-1])
        types = [
            find_common_type(column_field.value.type for column_field in column)
            for column in zip(*(side.fields for side in sides), strict=True)
        ]
        values = (
            [
                cast_result.sql
                for cast_result in map(cast_value, (column_field.value for column_field in side.fields), types)
            ]
            for side in sides
        )
        selects = (f"SELECT {', '.join(row)} FROM {side.sql}" for row, side in zip(values, sides, strict=True))
        operator = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
        columns = [
            (column_field.name, column_type) for column_field, column_type in zip(sides[0].fields, types, strict=True)
        ]
        return Relation(
            f" {operator} ".join(selects),
            columns,
            operator == "UNION ALL" and all(side.has_stable_order for side in sides),
        )

    def _compile_values(self, node: exp.Values) -> Relation:
        scope = self._create_scope(_NO_TABLE, None)
        rows = [[compile_expression(item, scope) for item in row.expressions] for row in node.expressions]
        if len(set(map(len, rows))) > 1 or not rows[0]:
            raise HiveCompileError("Each row of VALUES must have the same number of values.")
        columns = [cast_to_common_type(column) for column in zip(*rows, strict=True)]
        row_list = ", ".join(f"({', '.join(row)})" for row in zip(*(values for values, _ in columns), strict=True))
        return Relation(
            f"SELECT * FROM (VALUES {row_list})",
            [(f"col{index}", column_type) for index, (_, column_type) in enumerate(columns, 1)],
        )

    def _compile_from(self, select: exp.Select, outer: Scope | None) -> Source:
        source = self._compile_from_item(select.args["from_"].this, outer) if select.args.get("from_") else _NO_TABLE
        return self._apply_joins_and_laterals(source, select, outer)

    def _apply_joins_and_laterals(self, source: Source, node: exp.Expr, outer: Scope | None) -> Source:
        parts = [*(node.args.get("joins") or ()), *(node.args.get("laterals") or ())]
        for part in sorted(parts, key=lambda part: get_position(part) or 0):
            with error_location(part):
                if isinstance(part, exp.Join):
                    source = self._compile_join(source, part, outer)
                    continue
                if not part.args.get("view"):
                    raise build_unsupported_error(part)
                names = [name.lower() for name in part.alias_column_names]
                scope = self._create_scope(source, outer)
                source = compile_generator(part.this, scope, part.alias.lower(), names, bool(part.args.get("outer")))
        return source

    def _compile_from_item(self, node: exp.Expr, outer: Scope | None) -> Source:
        with error_location(node):
            if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table) and not node.alias:
                reject_unknown_clauses(node, "this")
                return self._compile_from_item(node.this, outer)
            if not isinstance(node, exp.Table):
                return build_source(
                    self.steps,
                    rename_columns(self.compile_query(node, outer), node.alias_column_names, node),
                    node.alias.lower(),
                )
            reject_unknown_clauses(node, "this", "db", "alias", "joins", "laterals")
            if not isinstance(node.this, exp.Identifier):
                raise build_unsupported_error(node.this)
            name = ".".join(part.name.lower() for part in node.parts)
            relation, pruners = (
                (self.common_tables[name], {}) if name in self.common_tables else self.resolve_table(name)
            )
            if outer:
                outer.inner_views.append(self.steps.create_view(relation.sql))
                relation = replace(relation, sql=f"SELECT * FROM {outer.inner_views[-1]}")
            if node.alias_column_names:
                relation, pruners = rename_columns(relation, node.alias_column_names, node), {}
            return self._apply_joins_and_laterals(
                build_source(self.steps, relation, node.alias.lower() or name, pruners), node, outer
            )

    def _compile_join(self, left: Source, join: exp.Join, outer: Scope | None) -> Source:
        reject_unknown_clauses(join, "this", "side", "kind", "on", "using")
        right = self._compile_from_item(join.this, outer)
        is_semi_or_anti = join.kind in ("SEMI", "ANTI")
        if join.kind not in ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI") or (
            is_semi_or_anti and join.side == "RIGHT"
        ):
            raise build_unsupported_error(f"{join.side} {join.kind} JOIN".strip())
        fields = [*left.fields, *right.fields]
        on = join.args.get("on")
        joined = Source("", fields, sides=(left, right))
        conditions = [compile_condition(on, self._create_scope(joined, outer))] if on else []
        conditions += [] if join.side or is_semi_or_anti else self._iter_where_equalities(join, joined)
        using_fields = []
        for name in (name_node.name.lower() for name_node in join.args.get("using") or ()):
            left_value, right_value = pair = [
                self._create_scope(side, None).resolve_column([name]) for side in (left, right)
            ]
            conditions.append(" = ".join(cast_for_comparison(pair)))
            (left_sql, right_sql), column_type = cast_to_common_type(pair)
            value = {"RIGHT": right_value, "FULL": Value(f"coalesce({left_sql}, {right_sql})", column_type)}.get(
                join.side, left_value
            )
            using_fields.append(Field("", name, value))
            fields = [
                replace(column_field, hidden=True) if column_field.name == name else column_field
                for column_field in fields
            ]
        join_type = join.kind if is_semi_or_anti else join.side
        sql = f"(SELECT * FROM {left.sql} {join_type} JOIN {right.sql} ON {' AND '.join(conditions) or 'true'})"
        return Source(sql, left.fields if is_semi_or_anti else using_fields + fields, has_stable_order=False)

    def _iter_where_equalities(self, join: exp.Join, joined: Source) -> Iterator[str]:
        """Yield the WHERE's equalities for `FROM a, b`, since DuckDB would test some on the cross product."""
        clauses = join.parent.args if join.parent else {}
        if clauses.get("where") and not any(
            other_join.side in ("RIGHT", "FULL") or other_join.args.get("using") for other_join in clauses["joins"]
        ):
            for part in split_conjuncts(clauses["where"].this):
                if isinstance(part, exp.EQ) and not part.find(exp.Query):
                    with suppress(HiveCompileError):
                        if "random()" not in (condition := compile_condition(part, self._create_scope(joined, None))):
                            yield condition


def rename_columns(relation: Relation, names: list[str], origin: exp.Expr | None = None) -> Relation:
    if names and len(names) != len(relation.columns):
        raise HiveCompileError(f"There are {len(names)} names for {len(relation.columns)} columns.", origin)
    renamed = [(name.lower(), column_type) for name, (_, column_type) in zip(names, relation.columns, strict=False)]
    return replace(relation, columns=renamed or relation.columns)


def _is_plain_union(node: exp.Expr, distinct: object) -> bool:
    clause_names = {name for name, part in node.args.items() if part} - {"distinct"}
    return (
        isinstance(node, exp.Union) and node.args.get("distinct") == distinct and clause_names == {"this", "expression"}
    )
