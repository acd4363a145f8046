"""The values of a Pig script's parameters, from files and from flags."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mapmill.cli.flags import parse_assignments
from mapmill.errors import LocalError
from mapmill.job_files import read_script

_PARAMETER_LINE = re.compile(r"""(?P<name>\w+)\s*=\s*(?:(?P<quoted>'.*?'|".*?")\s*(?:#.*)?|(?P<bare>.*))""")
_PARAMETER_REFERENCE = re.compile(r"(?<!\\)\$(?:\{(\w+)\}|(\w+))")


def read_pig_parameters(files: Iterable[Path], flags: Sequence[str]) -> dict[str, str]:
    """Flags take precedence over files. As in Pig, a value in a file may reference earlier parameters."""
    values: dict[str, str] = {}
    flag_values = {name: _strip_quotes(value.strip()) for name, value in parse_assignments("-param", flags).items()}
    for name, value in (pair for file in files for pair in _read_parameter_file(file)):
        values[name] = _PARAMETER_REFERENCE.sub(
            lambda reference: (values | flag_values).get(reference[1] or reference[2], reference[0]), value
        )
    return values | flag_values


def _read_parameter_file(file: Path) -> Iterator[tuple[str, str]]:
    for line_number, line in enumerate(map(str.strip, read_script(file).split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        location = f"Line {line_number} of {file}"
        if not (match := _PARAMETER_LINE.fullmatch(line)):
            raise LocalError(f"{location} is not a parameter. Write NAME=VALUE.")
        unquoted_value = match["bare"] or ""
        if re.search(r"(^|\s)#", unquoted_value):
            raise LocalError(f"{location}: the # may begin a comment, or belong to the value. Quote the value.")
        if unquoted_value.startswith("`"):
            raise LocalError(f"{location}: a parameter cannot come from a command. Give its value.")
        yield match["name"], _strip_quotes(match["quoted"] or unquoted_value)


def _strip_quotes(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
