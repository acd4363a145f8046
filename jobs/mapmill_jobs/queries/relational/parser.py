"""Parses query text into syntax trees, and converts compile errors into request errors with a location."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from mapmill_jobs.core.errors import MapmillError
from mapmill_jobs.core.source_location import SourceLocation
from mapmill_jobs.queries.regexes import RegexError

# A Tree or a Token. The grammar determines which, and its children.
Node = Any

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", "'": "'", '"': '"'}
_UNSUPPORTED_TOKEN_HINTS = {
    **dict.fromkeys(["register", "define", "import"], "Run your own code with STREAM ... THROUGH."),
    **dict.fromkeys(["rm", "rmf", "fs", "sh"], "To replace an earlier output, set `overwrite`."),
    **dict.fromkeys(["rank", "sample", "cube", "assert", "mapreduce", "native", "partition"], ""),
    **dict.fromkeys(["explain", "illustrate", "exec", "run", "inner", "outer"], ""),
    **dict.fromkeys(["bag", "tuple", "map", "#", "[", "{"], "Bags and tuples come from GROUP and functions."),
}
_TERMINAL_DESCRIPTIONS = {"NAME": "a name", "STRING": "a string literal", "NUMBER": "a number", "$END": "the end"}
_MAX_EXPECTED_TOKENS = 4


class CompileError(MapmillError):
    """If `node` is None, the innermost `error_location` block supplies the position."""

    def __init__(self, message: str, node: Node = None) -> None:
        super().__init__(message)
        self.position = get_position(node)


class UnknownColumnError(CompileError):
    pass


def get_position(node: Node) -> tuple[int, int] | None:
    source = node.meta if isinstance(node, Tree) else node
    return (source.line, source.column) if hasattr(source, "line") else None


@contextmanager
def error_location(node: Node) -> Iterator[None]:
    try:
        yield
    except CompileError as compile_error:
        compile_error.position = compile_error.position or get_position(node)
        raise
    except RegexError as error:
        raise CompileError(str(error), node) from None


@contextmanager
def convert_compile_errors(get_location: Callable[[int, int], SourceLocation]) -> Iterator[None]:
    try:
        yield
    except CompileError as compile_error:
        raise get_location(*(compile_error.position or (1, 1))).create_error(str(compile_error)) from None
    except RecursionError:
        raise get_location(1, 1).create_error("This nests too deeply. Break it into several jobs.") from None


def parse_text(text: str, start_rule: str) -> Node:
    try:
        return _get_parser().parse(text, start_rule)
    except UnexpectedCharacters as error:
        if error.char in "'\"`":
            raise CompileError(f"This quote is never closed. End the text with {error.char}.", error) from None
        raise _build_unsupported_error(error.char, error) or CompileError(
            f"{error.char!r} has no meaning here.", error
        ) from None
    except UnexpectedToken as error:
        token, expected = error.token, error.accepts or error.expected
        for word in (token, *filter(None, error.token_history or ())):
            if compile_error := _build_unsupported_error(word, word):
                raise compile_error from None
        cause = "The text ends too soon" if token.type == "$END" else f"{str(token)[:50]!r} is unexpected here"
        raise CompileError(f"{cause}. {_build_syntax_hint(set(expected))}".strip(), token) from None


def unquote_string(token: Node) -> str:
    def decode_escape(escape: re.Match[str]) -> str:
        if len(escape[1]) > 1 and not 0xD800 <= (code := int(escape[1][1:], 16)) < 0xE000:
            return chr(code)
        if escape[1] not in _ESCAPES:
            raise CompileError(f"There is no escape {escape[0]}. Write a backslash twice: \\{escape[0]}", token)
        return _ESCAPES[escape[1]]

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", decode_escape, token[1:-1])


def parse_integer(token: Token) -> int:
    if not re.fullmatch(r"[0-9]{1,18}[lL]?", token):
        raise CompileError("An integer of up to 18 digits is needed here.", token)
    return int(token.rstrip("lL"))


def _build_unsupported_error(word: str, node: Node) -> CompileError | None:
    if (hint := _UNSUPPORTED_TOKEN_HINTS.get(word.lower())) is None:
        return None
    return CompileError(f"{str(word).upper()!r} is not supported here. {hint}".strip(), node)


def _build_syntax_hint(expected: set[str]) -> str:
    if "SEMICOLON" in expected:
        return "Is a ';' or a ',' missing before it?"
    if "POSITION" in expected:
        return "A value or a column is expected."
    if len(expected) > _MAX_EXPECTED_TOKENS:
        return ""
    descriptions = (
        _TERMINAL_DESCRIPTIONS.get(name) or repr(_get_parser().get_terminal(name).pattern.value.upper())
        for name in expected
    )
    return f"Expected {' or '.join(sorted(descriptions))}."


@cache
def _get_parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text()
    starts = ["script", "condition", "selection", "orderings"]
    return Lark(grammar, parser="lalr", start=starts, propagate_positions=True)
