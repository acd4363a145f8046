"""Names and types for the fields of a line, written as `word, count:long`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, Self

# Pig's, Hive's and Python's names for each type.
_TYPE_ALIASES = {
    "string": ("str", "text", "chararray", "varchar"),
    "long": ("int", "integer", "bigint"),
    "double": ("float",),
    "boolean": ("bool",),
}
_TYPES = {alias: name for name, aliases in _TYPE_ALIASES.items() for alias in (name, *aliases)}
_COLUMN = re.compile(r"\s*([^\W\d]\w*)\s*(?::\s*(\w+)\s*)?")
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_PARSERS: dict[str, Callable[[str], Any]] = {
    "long": int,
    "double": float,
    # The type that a query infers for a file with no schema. Integers stay exact.
    "number": lambda text: int(text) if text.lstrip("-").isdecimal() else float(text),
    "boolean": lambda text: _BOOLEANS[text.lower()],
}
# Hive writes `\N` in its files, and `NULL` in a SELECT's rows.
_NULLS = {"", "\\N", "NULL"}
# The output of a script's bare `print`, with the preceding newline.
_BLANK_LINE = re.compile(r"\n *\t?(?=\n)")


class Column(NamedTuple):
    name: str
    type: str
    # The text that represents null in a string column, if any.
    null: str | None = None
    # False if the schema gives only its name, so that it is a string by default.
    has_type: bool = True

    def parse_fields(self, fields: list[str]) -> list[Any]:
        if self.type == "string":
            return fields if self.null is None else [None if text == self.null else text for text in fields]
        parse = _PARSERS[self.type]
        # int() and float() would accept `2024_01`.
        if "_" not in "".join(fields):
            with suppress(ValueError, KeyError):
                return [None if text in _NULLS else parse(text) for text in map(str.strip, fields)]
        raise ValueError(
            f"{' '.join(fields)[:80]!r} is not a {self.type}, as {self.name!r} must be. Read it as a string."
        )


@dataclass(frozen=True)
class Schema:
    """Every error is a ValueError whose message names the cause and the fix."""

    columns: tuple[Column, ...]
    # Every line of a query's output is a record, even if all its fields are empty.
    is_query_output: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        columns: dict[str, Column] = {}
        for entry in text.strip().removeprefix("(").removesuffix(")").split(","):
            if not (match := _COLUMN.fullmatch(entry)):
                raise ValueError(f"{entry.strip()!r} is not a column. Write a schema like 'word, count:long'.")
            name, alias = match[1], (match[2] or "string").lower()
            if alias not in _TYPES:
                raise ValueError(f"There is no type {match[2]!r}. Use one of: {', '.join(_TYPE_ALIASES)}.")
            if name in columns:
                raise ValueError(f"The schema names {name!r} twice. Give each column its own name.")
            columns[name] = Column(name, _TYPES[alias], has_type=bool(match[2]))
        return cls(tuple(columns.values()))

    @classmethod
    def from_summary(cls, columns: Iterable[Mapping[str, Any]]) -> Self:
        """Build the schema of a query's output. Types with no parser, such as bags, become strings."""
        return cls(
            tuple(Column(entry["name"], entry["type"] if entry["type"] in _PARSERS else "string") for entry in columns)
        )

    def with_null_markers(self, summary: Sequence[Mapping[str, Any]]) -> Self:
        """Return a copy with the null markers of a query's `summary`, if its column count matches."""
        if len(summary) != len(self.columns):
            return self
        for entry in summary:
            if entry.get("ambiguous"):
                raise ValueError(
                    f"The column {entry['name']!r} holds both nulls and the word {entry['null']}, which look the same. "
                    f"Tell them apart in the query, as with coalesce({entry['name']}, '?')."
                )
        columns = zip(self.columns, summary, strict=True)
        return type(self)(
            tuple(column._replace(null=entry.get("null")) for column, entry in columns), is_query_output=True
        )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def parse_columns(self, text: str, separator: str = "\t") -> list[list[Any]]:
        """Parse complete lines into one list of values per column, which is much faster than row by row."""
        column_count, lines = len(self.columns), self._split_record_lines(text, separator)
        separator_counts = list(map(str.count, lines, repeat(separator)))
        for index in [index for index, count in enumerate(separator_counts) if count != column_count - 1]:
            # One extra empty field is a trailing separator.
            if separator_counts[index] != column_count or lines[index].split(separator)[-1]:
                raise ValueError(
                    f"{lines[index][:200]!r} has {separator_counts[index] + 1} fields when split at {separator!r}, "
                    f"and the schema has {column_count}. Name every column, or give the right separator."
                )
            lines[index] = lines[index].removesuffix(separator)
        fields = "\n".join(lines).replace(separator, "\n").split("\n") if lines else []
        return [column.parse_fields(fields[index::column_count]) for index, column in enumerate(self.columns)]

    def _split_record_lines(self, text: str, separator: str) -> list[str]:
        text = "\n" + text.removesuffix("\n") + "\n"
        # Each part file may start with a byte order mark from the script that wrote it.
        text = text.replace("\n\ufeff", "\n").replace("\r\n", "\n")
        if len(self.columns) > 1 and not self.is_query_output:
            text = _BLANK_LINE.sub("", text)
        if separator != "\t":
            # A line that a script wrote with no tab is stored with one at its end.
            text = text.replace("\t\n", "\n")
        return text.split("\n")[1:-1]
