"""A step's `when`: comparisons and arithmetic, joined by `and`, `or` and `not`."""

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import Any

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.workflows.references import REFERENCE, ReferenceScope

_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_ALLOWED_NODE_TYPES = (ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.USub, ast.Compare, ast.BinOp, ast.Load)
_KEYWORDS = ("succeeded", "failed", "skipped", "cancelled", "true", "false")
_PLACEHOLDER = re.compile(r"_value(\d+)_")
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_SYNTAX_HINT = (
    "Write `failed`, `always`, or a condition such as ${count.counters.Lines.Bad} > 0 and ${load.state} == 'succeeded'"
)


class Condition:
    def __init__(self, text: str) -> None:
        """Parse `text` with a placeholder for each reference, so that no value can change the syntax tree."""
        self._text = text
        self._references: list[str] = []
        try:
            self._tree = ast.parse(f"({REFERENCE.sub(self._add_placeholder, text)})", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._build_error(f"cannot be read. {_SYNTAX_HINT}") from None
        if not all(map(self._is_allowed, ast.walk(self._tree))) or not self._references:
            raise self._build_error(f"cannot be read. {_SYNTAX_HINT}")

    def resolve_references(self, scope: ReferenceScope) -> list[str]:
        return [scope.resolve(reference) or "" for reference in self._references]

    def evaluate(self, scope: ReferenceScope) -> bool:
        try:
            return bool(self._evaluate_node(self._tree, self.resolve_references(scope)))
        except (TypeError, RecursionError):
            raise self._build_error("uses a string as a number. Check its values") from None
        except ZeroDivisionError:
            raise self._build_error("divides by zero. Test the divisor first, with `and`") from None

    def _add_placeholder(self, match: re.Match[str]) -> str:
        self._references.append(match["inside"])
        return f"_value{len(self._references) - 1}_"

    def _is_allowed(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Name):
            return node.id in _KEYWORDS or bool(_PLACEHOLDER.fullmatch(node.id) and node.id not in self._text)
        if isinstance(node, ast.Constant):
            return isinstance(node.value, str | int | float) and not _PLACEHOLDER.search(self._text)
        return isinstance(node, _ALLOWED_NODE_TYPES) or type(node) in _OPERATORS

    def _evaluate_node(self, node: ast.expr, values: list[str]) -> Any:
        match node:
            case ast.BoolOp(op, operands):
                combine = all if isinstance(op, ast.And) else any
                return combine(self._evaluate_node(child, values) for child in operands)
            case ast.UnaryOp(op, operand):
                value = self._evaluate_node(operand, values)
                return not value if isinstance(op, ast.Not) else -value
            case ast.BinOp(left, op, right):
                # Adding 0 raises TypeError for a string, which `*` would repeat.
                return _OPERATORS[type(op)](
                    self._evaluate_node(left, values) + 0, self._evaluate_node(right, values) + 0
                )
            case ast.Compare(left, ops, comparators):
                operand_pairs = pairwise(self._evaluate_node(comparand, values) for comparand in (left, *comparators))
                return all(_OPERATORS[type(op)](*pair) for op, pair in zip(ops, operand_pairs, strict=True))
        literal = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
        text = _PLACEHOLDER.sub(lambda placeholder: values[int(placeholder[1])], literal)
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        return Fraction(text) if _NUMBER.fullmatch(text) else text

    def _build_error(self, cause: str) -> InvalidRequestError:
        return InvalidRequestError(f"The condition {self._text[:200]!r} {cause}.", "when")
