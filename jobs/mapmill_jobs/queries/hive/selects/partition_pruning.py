"""Skips the files of partitions that a WHERE excludes. The WHERE is still applied to every row."""

import operator
from collections.abc import Callable
from datetime import date
from typing import Any

from sqlglot import exp

from mapmill_jobs.queries.hive.selects.scope import Scope
from mapmill_jobs.queries.hive.selects.syntax import get_column_path, split_conjuncts
from mapmill_jobs.queries.hive.values.types import DATE, Type

_PREDICATES: dict[type, Callable[..., bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.In: lambda value, *choices: value in choices,
    exp.Between: lambda value, low, high: low <= value <= high,
}


def prune_partitions(condition: exp.Expr, scope: Scope) -> None:
    for conjunct in split_conjuncts(condition):
        if type(conjunct) in _PREDICATES and isinstance(conjunct.this, exp.Column) and not conjunct.args.get("negate"):
            _prune_by_conjunct(conjunct, scope)


def _prune_by_conjunct(conjunct: exp.Expr, scope: Scope) -> None:
    if not (match := scope.find_field(get_column_path(conjunct.this))) or not match[0].pruner:
        return
    column_type = match[0].value.type
    operands = [conjunct.args[name] for name in ("expression", "low", "high", "query") if conjunct.args.get(name)]
    literals = operands + conjunct.expressions
    if not all(
        isinstance(operand, exp.Literal) and (operand.is_string or column_type.is_integer) for operand in literals
    ):
        return

    def is_included(text: str) -> bool:
        try:
            return _PREDICATES[type(conjunct)](
                *(
                    _parse_partition_value(operand, column_type)
                    for operand in (text, *(operand.name for operand in literals))
                )
            )
        except ValueError:
            return True

    match[0].pruner(is_included)


def _parse_partition_value(text: str, column_type: Type) -> Any:
    """Raise ValueError unless Python parses `text` exactly as Hive does."""
    value = int(text) if column_type.is_integer else date.fromisoformat(text) if column_type == DATE else text
    if str(value) != text or column_type.size or (column_type.is_integer and len(text) > 15):
        raise ValueError(text)
    return value
