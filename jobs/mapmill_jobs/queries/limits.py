"""Bounds that keep the cost of compiling a query proportional to its text, in every query language."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

# SQL longer than this is computed once and named, wherever it would be repeated.
MAX_REPEATED_CHARACTERS = 300
# DuckDB plans a relation again for each use. One that repeats more of its inputs than this is stored in a table.
MAX_REPEATED_RELATIONS = 16
_MAX_TYPE_DEPTH = 8
_MAX_TYPE_FIELDS = 4096


def describe_oversized_type(
    type: T, get_members: Callable[[T], Sequence[T]], *, limit_depth: bool = True
) -> str | None:
    """Return an error message if `type` is over a limit. The SQL that converts it doubles with each level."""
    level, depth, field_count = [type], 0, 0
    while level := [member for parent in level for member in get_members(parent)]:
        depth, field_count = depth + 1, field_count + len(level)
        if field_count > _MAX_TYPE_FIELDS:
            return f"A value can have at most {_MAX_TYPE_FIELDS:,} fields, counting nested ones. Use fewer."
        if limit_depth and depth > _MAX_TYPE_DEPTH:
            return f"A value can be nested at most {_MAX_TYPE_DEPTH} levels deep here. Select its inner fields."
    return None
