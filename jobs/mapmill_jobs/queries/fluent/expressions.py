"""The ways in which expressions in a fluent query differ from Pig's."""

from dataclasses import dataclass, field, replace

from lark import Tree

from mapmill_jobs.queries.fluent.sources.text_columns import TextColumns
from mapmill_jobs.queries.relational import bags, functions
from mapmill_jobs.queries.relational.casts import (
    as_number,
    cast_to_common_type,
    cast_value,
    fill_template,
    get_type_by_name,
)
from mapmill_jobs.queries.relational.expressions import Scope, wrap_value
from mapmill_jobs.queries.relational.parser import CompileError, Node
from mapmill_jobs.queries.relational.relations import Relation
from mapmill_jobs.queries.relational.values import (
    DOUBLE,
    INT,
    LONG,
    NUMBER,
    NUMERIC_TYPES,
    TEXT,
    UNTYPED,
    Group,
    Row,
    Value,
)
from mapmill_jobs.specs.queries import AGGREGATES

_NUMERIC_FUNCTIONS = {"abs", "round", "round_to", "ceil", "floor", "exp", "sqrt", "log", "log10"}


@dataclass(frozen=True)
class FluentScope(Scope):
    """Compiles expressions with the semantics that users of SQL or spreadsheets expect."""

    relation: Relation = field(kw_only=True)
    text_columns: TextColumns = field(kw_only=True)
    # Set where aggregates are allowed: the rows of each group, and the relation before grouping.
    group: Group | None = None
    ungrouped_relation: Relation | None = None

    def compile_sort_keys(self, orderings: Node) -> list[tuple[str, str]]:
        converted = [
            Tree(ordering.data, [wrap_value(value), ordering.children[1]])
            for ordering in orderings.children
            for value in map(self._convert_sort_key, self.compile_with_star(ordering.children[0]))
        ]
        return super().compile_sort_keys(Tree(orderings.data, converted))

    def _convert_sort_key(self, value: Value) -> Value:
        return self.text_columns.guard_order(self._convert_amount(value), self.relation)

    def _convert_amount(self, value: Value) -> Value:
        is_amount = self.text_columns.is_amount(value)
        return self.text_columns.cast_text(value, NUMBER, self.relation) if is_amount else value

    def _convert_operands(self, *nodes: Node) -> list[Node]:
        """Amounts are compared as numbers, unless another operand is ordinary text."""
        values = list(map(self.compile_expression, nodes))
        if all(value.type in NUMERIC_TYPES or self.text_columns.is_amount(value) for value in values):
            values = list(map(self._convert_amount, values))
        return list(map(wrap_value, values))

    def _compile_name(self, token: str) -> Value:
        if self.group and not self.row.find_column(name := token.strip("`")):
            self.group.row.get_column(name)
            raise CompileError(f"{name!r} is not in group_by. Add it there, or aggregate it, as in max({name}).")
        return super()._compile_name(token)

    def _compile_number(self, token: str) -> Value:
        number = super()._compile_number(token)
        return cast_value(number, LONG if number.type in (INT, LONG) else NUMBER)

    def _compile_cast(self, token: str, operand: Node) -> Value:
        value, type = self.compile_expression(operand), get_type_by_name(token[1:-1].strip())
        if value.type not in (TEXT, UNTYPED) or type == UNTYPED:
            return cast_value(value, type)
        if type == TEXT:
            return self.text_columns.declare_string(cast_value(value, type))
        return self.text_columns.cast_text(value, type, self.relation)

    def _compile_negative(self, sign: str, operand: Node) -> Value:
        return super()._compile_negative(sign, *self._convert_operands(operand))

    def _compile_comparison(self, left: Node, operator: str, right: Node) -> Value:
        left, right = self._convert_operands(left, right)
        return super()._compile_comparison(left, operator, right)

    def _compile_in_list(self, operand: Node, negated: str | None, *choices: Node) -> Value:
        first, *others = self._convert_operands(operand, *choices)
        return super()._compile_in_list(first, negated, *others)

    def _compile_between(self, operand: Node, negated: str | None, *bounds: Node) -> Value:
        first, *others = self._convert_operands(operand, *bounds)
        return super()._compile_between(first, negated, *others)

    def _compile_arithmetic(self, left: Node, operator: str, right: Node) -> Value:
        operands = [self._convert_amount(self.compile_expression(node)) for node in (left, right)]
        if operator != "/":
            return super()._compile_arithmetic(wrap_value(operands[0]), operator, wrap_value(operands[1]))
        first, second = cast_to_common_type(list(map(as_number, operands)))
        divisor = fill_template("nullif({}, 0)", second)
        return Value(f"({first.sql} / {divisor})", DOUBLE if first.type == DOUBLE else NUMBER)

    def _compile_call(self, name: str, *arguments: Node) -> Value:
        if (function := name.lower()) not in AGGREGATES:
            # Some functions need numeric literals without a cast.
            values = [
                Scope(self.row).compile_expression(node) if node.data == "number" else self.compile_expression(node)
                for node in arguments
            ]
            is_numeric = function in _NUMERIC_FUNCTIONS
            return functions.compile_call(name, list(map(self._convert_amount, values)) if is_numeric else values)
        if len(arguments) != 1:
            raise CompileError(f"{name} takes one column.")
        [argument] = arguments
        column = str(argument.children[0]).strip("`") if argument.data == "name" else ""
        if not (self.group and self.ungrouped_relation):
            if existing_column := self.row.find_column(f"{function}_{column}"):
                return existing_column
            raise CompileError(f"{name} is an aggregate. Use it in select, or as a step after group_by.")
        scope = FluentScope(self.group.row, relation=self.ungrouped_relation, text_columns=self.text_columns)
        if function == "count":
            value = Value("1", LONG) if argument.data == "star" else scope.compile_expression(argument)
        elif function in ("min", "max"):
            value = scope._convert_sort_key(scope.compile_expression(argument))
        else:
            value = scope._convert_amount(scope.compile_expression(argument))
        row = Row([value])
        bag = Value("", bags.make_bag_type(row.as_tuple().type), group=replace(self.group, row=row))
        column_name = f"{function}_{value.name}".rstrip("_")
        return replace(functions.compile_call(name, [bag]), name=column_name, aliases=(function, value.name))
