"""Compile errors in a Hive statement, with their offsets in its text."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import ErrorLevel, exp

from mapmill_jobs.core.errors import MapmillError, RequestError
from mapmill_jobs.queries.regexes import RegexError


class HiveCompileError(MapmillError):
    """If `origin` is None, the innermost `error_location` block supplies the position."""

    def __init__(self, message: str, origin: exp.Expr | int | None = None) -> None:
        super().__init__(message)
        self.position = get_position(origin) if isinstance(origin, exp.Expr) else origin


def get_position(node: exp.Expr) -> int | None:
    starts = [part.meta["start"] for part in node.walk() if "start" in part.meta]
    return min(starts, default=None)


@contextmanager
def error_location(origin: exp.Expr | int) -> Iterator[None]:
    try:
        yield
    except HiveCompileError as compile_error:
        if compile_error.position is None:
            compile_error.position = HiveCompileError("", origin).position
        raise
    except (RequestError, RegexError) as error:
        raise HiveCompileError(str(error), origin) from error


def build_unsupported_error(construct: exp.Expr | str) -> HiveCompileError:
    if isinstance(construct, str):
        return HiveCompileError(f"{construct} is not supported.")
    text = construct.sql("hive", unsupported_level=ErrorLevel.IGNORE)[:80].strip()
    return HiveCompileError(f"{text or construct.key.upper()!r} is not supported.", construct)


def reject_unknown_clauses(node: exp.Expr, *known_clauses: str) -> None:
    """Raise an error for any other clause, since sqlglot parses the clauses of every dialect."""
    for name, part in node.args.items():
        if part and name not in known_clauses:
            first = part[0] if isinstance(part, list) else part
            raise build_unsupported_error(first if isinstance(first, exp.Expr) else node)
