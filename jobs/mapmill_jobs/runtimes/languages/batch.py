"""Windows batch files that only start another program, as Hadoop on Windows needed."""

import os
import re

from mapmill_common.commands import get_base_name
from mapmill_jobs.runtimes.invocation import Invocation

_NO_OP_LINE = re.compile(r"(?i)|echo\s+off|rem(\s.*)?|::.*|(set|end)local.*|exit(\s+/b)?(\s+%errorlevel%)?|chcp\s.*")
_WORD = re.compile(r'(?:"[^"]*"|[^\s"])+')


def extract_wrapped_command(invocation: Invocation) -> list[str]:
    """Return the words of the batch file's only command."""
    lines = [line.strip().lstrip("@").strip() for line in os.fsdecode(invocation.source or b"").split("\n")]
    commands = [(line_number, line) for line_number, line in enumerate(lines, 1) if not _NO_OP_LINE.fullmatch(line)]
    if not commands:
        raise invocation.make_error(
            f"{invocation.script} starts no program. Name the {invocation.role}'s script instead."
        )
    line_number, line = commands[-1]
    words = _expand_command_line(invocation, re.sub(r"(?i)^call\s+", "", line))
    if commands[1:] or not words or re.search(r"[|&<>]", re.sub(r'"[^"]*"', "", line)):
        raise invocation.make_error(
            f"{invocation.script}, line {line_number}: a batch file can only be a wrapper that starts one program. "
            "Name that program's script instead, or rewrite the file for sh or PowerShell."
        )
    return words


def _expand_command_line(invocation: Invocation, line: str) -> list[str]:
    # File names are case-insensitive on Windows.
    shipped_names = {entry.name.casefold(): entry.name for entry in invocation.files.iterdir() if entry.suffix}
    words: list[str] = []
    for raw_word in _WORD.findall(line):
        word = re.sub(r"(?i)%~dp0\\?", "", raw_word.replace('"', ""))
        if word == "%*":
            words += invocation.arguments
        elif re.fullmatch("%~?[1-9]", word):
            words += invocation.arguments[int(word[-1]) - 1 : int(word[-1])]
        else:
            words.append(shipped_names.get(get_base_name(word).casefold(), word))
    return words
