"""Lexical analysis of a Hive script: its statements, variables and files."""

import re
from collections.abc import Iterator, Mapping

VARIABLE = re.compile(r"\$\{([^}$\s]+)\}")

_SET = re.compile(r"SET\s+([^\s=]+)\s*(?:=(.*))?", re.IGNORECASE | re.DOTALL)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`"""
_COMMENT = re.compile(rf"({_QUOTED}|['\"`].*)|--[^\r\n]*|(?<![\w/])/\*.*?(?:\*/|\Z)|\A\ufeff", re.DOTALL)
# An unterminated quote extends to the end of the script.
_STATEMENT = re.compile(rf"(?=[^;\s])(?:{_QUOTED}|['\"`].*|[^;])++", re.DOTALL)
_ADD = re.compile(r"ADD\s+(FILE|ARCHIVE)S?\s(.*)", re.IGNORECASE | re.DOTALL)
_LOAD_LOCAL = re.compile(r"""LOAD\s+DATA\s+LOCAL\s+INPATH\s*(['"])(.*?)\1""", re.IGNORECASE)


def blank_out_comments(script: str) -> str:
    """Replace comments with spaces, so that offsets and line numbers are preserved."""
    return _COMMENT.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), script)


def find_statement_spans(code: str) -> Iterator[tuple[int, int]]:
    """Return the span of each statement in comment-free `code`, excluding its semicolon."""
    return (match.span() for match in _STATEMENT.finditer(code))


def split_statements(script: str) -> list[str]:
    code = blank_out_comments(script)
    return [code[start:end] for start, end in find_statement_spans(code)]


def is_complete(script: str) -> bool:
    """Return whether every statement ends with a semicolon and every quote is closed."""
    return split_statements(script + "\nend")[-1:] == ["end"]


def parse_added_files(statement: str) -> list[tuple[str, str]]:
    """For ADD FILE and ADD ARCHIVE, return (field, path) pairs. The field is `files` or `archives`."""
    match = _ADD.fullmatch(statement)
    words = re.findall(r"""'([^']+)'|"([^"]+)"|(\S+)""", match[2]) if match else []
    return [(f"{match[1].lower()}s", "".join(word)) for word in words if match]


def parse_local_load_path(statement: str) -> str | None:
    match = _LOAD_LOCAL.match(statement)
    return match[2] if match else None


def qualify_name(name: str, default_namespace: str) -> str:
    return name if name.startswith(("hivevar:", "hiveconf:")) else f"{default_namespace}:{name}"


def parse_set_statement(statement: str) -> tuple[str, str | None] | None:
    """For SET, return the qualified name and the value, which is None if the statement only queries it."""
    if not (match := _SET.fullmatch(statement.strip())):
        return None
    return qualify_name(match[1], "hiveconf"), None if match[2] is None else match[2].strip()


def get_variable(name: str, variables: Mapping[str, str]) -> str | None:
    """Look up `name`. An unqualified name is searched in hivevar, then in hiveconf."""
    return variables.get(qualify_name(name, "hivevar"), variables.get(f"hiveconf:{name}"))
