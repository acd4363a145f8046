"""Splits a Hive script into statements and substitutes variables, tracking each character's source offset."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mapmill_common.hiveql import VARIABLE, blank_out_comments, find_statement_spans, get_variable
from mapmill_jobs.core.source_location import SourceLocation
from mapmill_jobs.core.text_decoding import decode_text

_MAX_SCRIPT_CHARACTERS = 1_000_000
_MAX_VARIABLE_DEPTH = 40


@dataclass(frozen=True)
class Statement:
    text: str
    script: str
    # For each character of `text`, its offset in `script`.
    source_offsets: list[int]

    def get_location(self, position: int | None = None) -> SourceLocation:
        return SourceLocation.from_offset(
            self.script, self.source_offsets[min(position or 0, len(self.source_offsets) - 1)]
        )


def iter_statements(script: str, variables: Mapping[str, str]) -> Iterator[Statement]:
    """Yield lazily, so that each statement sees what earlier SET statements added to `variables`."""
    script = decode_text(script.encode())
    code, remaining_characters = blank_out_comments(script), _MAX_SCRIPT_CHARACTERS
    for start, end in find_statement_spans(code):
        statement = Statement(code[start:end], script, list(range(start, end)))
        for _ in range(_MAX_VARIABLE_DEPTH):
            previous, statement = statement, _substitute_variables(statement, variables, remaining_characters)
            if statement.text == previous.text:
                break
        else:
            raise statement.get_location().create_error("A variable's value names that variable again.")
        remaining_characters -= len(statement.text)
        if statement.text.strip():
            yield statement


def _substitute_variables(statement: Statement, variables: Mapping[str, str], remaining_characters: int) -> Statement:
    text, source_offsets, copied_offset = "", list[int](), 0
    for match in VARIABLE.finditer(statement.text):
        name, locate = match[1], statement.get_location
        value = get_variable(name, variables)
        if value is None and name.startswith(("hivevar:", "hiveconf:", "env:", "system:")):
            unqualified_name = name.partition(":")[2]
            raise locate(match.start()).create_error(
                f"The variable {name} has no value. Give one with --hivevar {unqualified_name}=VALUE or in the job's "
                f"`variables`, and write ${{hivevar:{unqualified_name}}}."
            )
        # Any other ${...} stays, as in Hive: it may be meant for a shell.
        if value is not None:
            text += statement.text[copied_offset : match.start()] + value
            source_offsets += statement.source_offsets[copied_offset : match.start()] + [
                statement.source_offsets[match.start()]
            ] * len(value)
            copied_offset = match.end()
        if len(text) > remaining_characters:
            raise locate().create_error(
                f"With its variables, the script has over {_MAX_SCRIPT_CHARACTERS:,} characters."
            )
    return Statement(
        text + statement.text[copied_offset:],
        statement.script,
        source_offsets + statement.source_offsets[copied_offset:],
    )
