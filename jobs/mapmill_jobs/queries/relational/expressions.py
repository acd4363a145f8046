"""Compiles expression syntax trees to typed SQL."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lark import Tree

from mapmill_jobs.queries.relational import bags, functions
from mapmill_jobs.queries.relational.casts import (
    SQL_TYPES,
    as_condition,
    as_number,
    as_string,
    cast_to_common_type,
    cast_value,
    fill_template,
    get_type_by_name,
    wrap_to_int32,
)
from mapmill_jobs.queries.relational.parser import CompileError, Node, error_location, unquote_string
from mapmill_jobs.queries.relational.relations import Relation, concatenate_rows
from mapmill_jobs.queries.relational.values import (
    BOOLEAN,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    NULL,
    TEXT,
    Row,
    Value,
    bind_operands,
    check_sql_length,
)
from mapmill_jobs.queries.sql_quoting import quote_literal

_ASCENDING, _DESCENDING = "ASC NULLS FIRST", "DESC NULLS LAST"


@dataclass(frozen=True)
class Scope:
    """Resolves names. The method `_compile_x` compiles the grammar rule `x`."""

    row: Row
    # Defined in a nested FOREACH block. They shadow the row's columns.
    aliases: Mapping[str, Value] = field(default_factory=dict)
    # For the rows of a bag: the scope of the row that contains the bag.
    outer: "Scope | None" = None
    # A relation with a single row can be used as a tuple.
    relations: Mapping[str, Relation] = field(default_factory=dict)

    def compile_expression(self, node: Node) -> Value:
        if node.data == "compiled":
            return typing.cast(Value, node.children[0])
        with error_location(node):
            value: Value = getattr(self, f"_compile_{node.data}")(*node.children)
            check_sql_length(value.sql)
        return self.row.watch_casts(value)

    def compile_with_star(self, node: Node) -> Sequence[Value]:
        """Like `compile_expression`, but `*` expands to all columns."""
        if node.data == "star" and not self.row.schemaless_fields:
            return list(map(self.row.watch_casts, self.row.values))
        return [self.compile_expression(node)]

    def compile_condition(self, node: Node) -> str:
        with error_location(node):
            return as_condition(self.compile_expression(node))

    def compile_sort_keys(self, orderings: Node) -> list[tuple[str, str]]:
        """Return the SQL and direction of each key. Null sorts before all other values."""
        return [
            (value.sql, _DESCENDING if (direction or "").lower() == "desc" else _ASCENDING)
            for expression, direction in (ordering.children for ordering in orderings.children)
            for value in self.compile_with_star(expression)
        ]

    def create_nested_scope(self, row: Row) -> "Scope":
        return Scope(row, outer=self)

    def _compile_name(self, token: str) -> Value:
        name = str(token).strip("`")
        scope: Scope | None = self
        while scope:
            if value := scope.aliases.get(name) or scope.row.find_column(name):
                return value
            scope = scope.outer
        if name in self.relations:
            raise CompileError(f"{name!r} is a relation, not a column here. GROUP it to make it a bag.")
        return self.row.get_column(name)

    def _compile_position(self, token: str) -> Value:
        return self.row.get_column_at(int(token[1:]))

    def _compile_star(self, _: str) -> Value:
        return self.row.as_tuple()

    def _compile_member(self, owner: Node, *members: Node) -> Value:
        def select_fields(row: Row) -> list[Value]:
            return [Scope(row).compile_expression(member) for member in members]

        name = owner.children[0] if owner.data == "name" else ""
        if name in self.relations and name not in self.aliases and not self._has_column(name):
            relation = self.relations[name]
            selected, *others = select_fields(relation.row)
            selected = Row([selected, *others]).as_tuple() if others else selected
            return Value(f"(SELECT {selected.sql} FROM ({relation.to_sql(False)}))", selected.type, selected.name)
        container = self.compile_expression(owner)
        if container.type.name == "bag":
            return bags.project_bag(container, select_fields)
        if container.type.name != "tuple":
            raise CompileError(f"A {container.type.name} has no fields. After a JOIN, write ALIAS::field.")
        if len(members) == 1:
            return select_fields(Row.from_tuple(container.type, container.sql))[0]
        return bind_operands(
            lambda operand: Row(select_fields(Row.from_tuple(operand.type, operand.sql))).as_tuple(), [container]
        )

    def _has_column(self, name: str) -> bool:
        return any(name in (column.name, column.name.rpartition("::")[2]) for column in self.row.values)

    def _compile_number(self, token: str) -> Value:
        digits = token.rstrip("lLfF")
        if token[-1] in "fF" or not digits.isdecimal():
            type = FLOAT if token[-1] in "fF" else DOUBLE
            return Value(f"'{digits}'::{SQL_TYPES[type]}", type)
        if len(digits) > 19 or int(digits) >> 63:
            raise CompileError("This number is too large for a long. Add .0 to make it a double.")
        return Value(str(int(digits)), LONG if digits != token or int(digits) >> 31 else INT)

    def _compile_string(self, token: Node) -> Value:
        return Value(quote_literal(text := unquote_string(token)), TEXT, constant=text)

    def _compile_boolean(self, token: str) -> Value:
        return Value(token.lower(), BOOLEAN)

    def _compile_null(self) -> Value:
        return Value("NULL::VARCHAR", NULL)

    def _compile_tuple(self, *members: Node) -> Value:
        def build_tuple(*values: Value) -> Value:
            pairs = zip(members, values, strict=True)
            return concatenate_rows(
                [self.row if node.data == "star" else Row([operand]) for node, operand in pairs]
            ).as_tuple()

        return bind_operands(
            build_tuple,
            [
                self._compile_null() if operand.data == "star" else self.compile_expression(operand)
                for operand in members
            ],
        )

    def _compile_call(self, name: str, *arguments: Node) -> Value:
        if self.row.schemaless_fields and any(argument.data == "star" for argument in arguments):
            if name.upper() == "TOTUPLE":
                return self._compile_tuple(*arguments)
            raise CompileError(
                f"With no schema, * gives {name} an unknown number of arguments. "
                "Write TOTUPLE(*) for the whole row, or list the fields, as in $0, $1."
            )
        return functions.compile_call(
            name, [value for argument in arguments for value in self.compile_with_star(argument)]
        )

    def _compile_cast(self, token: str, operand: Node) -> Value:
        return cast_value(self.compile_expression(operand), get_type_by_name(token[1:-1].strip()))

    def _compile_negative(self, _: str, operand: Node) -> Value:
        number = as_number(self.compile_expression(operand))
        return Value(f"-{number.sql}" if number.sql.isdecimal() else f"(- {number.sql})", number.type)

    def _compile_arithmetic(self, left: Node, operator: str, right: Node) -> Value:
        first, second = map(
            as_number, cast_to_common_type([self.compile_expression(left), self.compile_expression(right)])
        )
        type, divisor = first.type, second.sql
        if operator in "/%":
            operator, divisor = (
                "//" if operator == "/" and type in (INT, LONG) else operator,
                fill_template("nullif({}, 0)", second),
            )
        sql = f"(({first.sql})::{SQL_TYPES[type]} {operator} {divisor})"
        return Value(wrap_to_int32(sql) if type == INT and operator in "+-*" else sql, type)

    def _compile_comparison(self, left: Node, operator: str, right: Node) -> Value:
        first, second = cast_to_common_type([self.compile_expression(left), self.compile_expression(right)])
        return Value(f"({first.sql} {operator} {second.sql})", BOOLEAN)

    def _compile_is_null(self, operand: Node, negated: str | None) -> Value:
        return Value(f"({self.compile_expression(operand).sql} IS {negated or ''} NULL)", BOOLEAN)

    def _compile_in_list(self, operand: Node, negated: str | None, *choices: Node) -> Value:
        def build_test(first: Value, *others: Value) -> Value:
            return Value(f"({first.sql} {negated or ''} IN ({', '.join(operand.sql for operand in others)}))", BOOLEAN)

        values = cast_to_common_type([self.compile_expression(node) for node in (operand, *choices)])
        return bind_operands(build_test, values) if values[0].is_long else build_test(*values)

    def _compile_between(self, operand: Node, negated: str | None, *bounds: Node) -> Value:
        first, lower_bound, upper_bound = (
            operand.sql
            for operand in cast_to_common_type([self.compile_expression(node) for node in (operand, *bounds)])
        )
        return Value(f"({first} {negated or ''} BETWEEN {lower_bound} AND {upper_bound})", BOOLEAN)

    def _compile_like(self, text: Node, negated: str | None, pattern: Node) -> Value:
        return Value(
            f"({as_string(self.compile_expression(text))} {negated or ''} LIKE "
            f"{as_string(self.compile_expression(pattern))})",
            BOOLEAN,
        )

    def _compile_matches(self, text: Node, pattern: Node) -> Value:
        with error_location(pattern):
            regex = quote_literal(functions.compile_pattern(self.compile_expression(pattern)).text)
        return Value(f"regexp_full_match({as_string(self.compile_expression(text))}, {regex})", BOOLEAN)

    def _compile_negated(self, operand: Node) -> Value:
        return Value(f"(NOT {self.compile_condition(operand)})", BOOLEAN)

    def _compile_conjunction(self, *operands: Node) -> Value:
        return Value(f"({' AND '.join(map(self.compile_condition, operands))})", BOOLEAN)

    def _compile_disjunction(self, *operands: Node) -> Value:
        return Value(f"({' OR '.join(map(self.compile_condition, operands))})", BOOLEAN)

    def _compile_ternary(self, condition: Node, then: Node, otherwise: Node) -> Value:
        return _build_conditional(
            [self.compile_condition(condition)], [self.compile_expression(then), self.compile_expression(otherwise)]
        )

    def _compile_case(self, subject: Node, *rest: Node) -> Value:
        *whens, otherwise = rest
        condition_nodes = [when.children[0] for when in whens]
        results = [self.compile_expression(when.children[1]) for when in whens]
        results.append(self.compile_expression(otherwise) if otherwise else self._compile_null())
        if not subject:
            return _build_conditional(list(map(self.compile_condition, condition_nodes)), results)

        def build_case(compared: Value, *values: Value) -> Value:
            nodes = map(wrap_value, values[: len(condition_nodes)])
            conditions = [self._compile_comparison(wrap_value(compared), "=", node).sql for node in nodes]
            return _build_conditional(conditions, values[len(condition_nodes) :])

        values = [self.compile_expression(subject), *map(self.compile_expression, condition_nodes), *results]
        return bind_operands(build_case, values) if values[0].is_long else build_case(*values)


def wrap_value(value: Value) -> Node:
    """Return a syntax node that evaluates to `value`."""
    return Tree("compiled", [value])


def _build_conditional(conditions: Sequence[str], results: Sequence[Value]) -> Value:
    """Select the result of the first true condition. Unlike in SQL, a null condition makes the result null."""

    def build_branch(condition_value: Value, then: Value, otherwise: Value) -> Value:
        return Value(
            f"(CASE {condition_value.sql} WHEN true THEN {then.sql} WHEN false THEN {otherwise.sql} END)", then.type
        )

    *branches, conditional = cast_to_common_type(results)
    for condition, result in reversed(list(zip(conditions, branches, strict=True))):
        operands = [Value(condition, BOOLEAN), result, conditional]
        # Binding evaluates both branches, so it is used only for a condition that is too long to repeat.
        conditional = bind_operands(build_branch, operands) if operands[0].is_long else build_branch(*operands)
    return conditional
