"""Substitutes `$parameters` in a script before parsing, as Pig does."""

import re
from collections import defaultdict
from collections.abc import Mapping

from mapmill_jobs.core.source_location import SourceLocation
from mapmill_jobs.core.text_decoding import decode_text

_PARAMETER = r"\$(?:\{(?P<braced>\w+)\}|(?P<bare>_*[A-Za-z]\w*))"
_REFERENCE = re.compile(rf"(?P<escape>\\\$)|\\.|{_PARAMETER}")
# An escaped quote starts no string. Otherwise a line of escaped quotes would take quadratic time.
_QUOTED = r"""(?<!\\)'(?:[^'\\\n]|\\.)*'|(?<!\\)"(?:[^"\\\n]|\\.)*"|`[^`]*`"""
_TOKEN = re.compile(
    rf"^[ \t]*%(?P<directive>(?i:default|declare))[ \t]+(?P<name>\w+)[ \t]+(?P<value>{_QUOTED}|[^\s;]+)[ \t]*;?"
    rf"|(?P<comment>--.*|/\*(?s:.*?)(?:\*/|\Z))|{_QUOTED}|{_PARAMETER}",
    re.MULTILINE,
)
_MAX_ADDED_CHARACTERS = 200_000


class SubstitutedScript:
    """`%declare` overrides a value in `parameters`, which overrides `%default`."""

    def __init__(self, script: str, parameters: Mapping[str, str]) -> None:
        self._script, self._values, self._added_characters = decode_text(script.encode()), dict(parameters), 0
        # By line: the original column of each reference, its length, and the length of its value.
        self._changes: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        self.text = _TOKEN.sub(self._substitute_token, self._script)

    def get_original_location(self, line: int, column: int) -> SourceLocation:
        """Map a position in `text` to the original script."""
        for start, reference_length, value_length in self._changes[line]:
            if column > start:
                column = (
                    max(start, column + reference_length - value_length) if column >= start + value_length else start
                )
        return SourceLocation(line, column)

    def _substitute_token(self, token: re.Match[str]) -> str:
        if token["comment"]:
            return token[0]
        if not token["directive"]:
            return _REFERENCE.sub(lambda reference: self._substitute_reference(reference, token.start()), token[0])
        value = token["value"]
        if value.startswith("`"):
            raise SourceLocation.from_offset(self._script, token.start("value")).create_error(
                "A parameter cannot come from a command. Give its value."
            )
        if token["directive"].lower() == "declare" or token["name"] not in self._values:
            value = _REFERENCE.sub(lambda reference: self._substitute_reference(reference, token.start("value")), value)
            self._values[token["name"]] = value[1:-1] if value[:1] in ("'", '"') else value
        return ""

    def _substitute_reference(self, reference: re.Match[str], offset: int) -> str:
        if not (name := reference["braced"] or reference["bare"]) and not reference["escape"]:
            return reference[0]
        location = SourceLocation.from_offset(self._script, offset + reference.start())
        if name and name not in self._values:
            raise location.create_error(f"The parameter {name!r} has no value. Give one, as -param {name}=VALUE does.")
        value = self._values[name].replace("\n", " ") if name else "$"
        self._changes[location.line].append((location.column, len(reference[0]), len(value)))
        self._added_characters += len(value)
        if self._added_characters > _MAX_ADDED_CHARACTERS:
            raise location.create_error(
                f"The parameters add over {_MAX_ADDED_CHARACTERS:,} characters. Put long lists in a file."
            )
        return value
