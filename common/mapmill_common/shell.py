"""Enough of the shell's grammar to find the commands in a command line, and the scripts that they run."""

import re
import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mapmill_common.commands import find_script_index, split_command

_TOKEN = re.compile(
    r"""\\\n|\#[^\n]*|(?P<redirect>\d*[<>][<>&]*)[ \t]*[^\s|&;()<>]*|(?P<end>&&|\|\||[|&;()`\n])"""
    r"""|(?P<word>(?:[^\s'"\\|&;()<>`]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)""",
    re.DOTALL,
)
_NO_SHELL_SYNTAX = re.compile(r"""(?:[\w./+:=,@%^ -]|'[^']*'|"[^"$`\\]*")+""")
_BEFORE_PROGRAM = re.compile(r"[A-Za-z_]\w*=.*|[!{]|if|then|elif|else|while|until|do|time|exec", re.DOTALL)
_BUILT_IN = re.compile(r"[.:]|cd|command|eval|exit|export|read|set|source|trap|type|ulimit|umask|unset|wait")


class Word(NamedTuple):
    text: str  # Without its quotes.
    start: int
    end: int


def needs_shell(line: str) -> bool:
    """Return False if `line` is one program with arguments, which parses the same as a streaming command."""
    if not _NO_SHELL_SYNTAX.fullmatch(line) or not (words := split_command(line)) or words != shlex.split(line):
        return True
    return bool(_BEFORE_PROGRAM.fullmatch(words[0]) or _BUILT_IN.fullmatch(words[0]))


def find_standalone_operators(line: str) -> Iterator[str]:
    """Yield the operators with a space on each side. Without a shell, each would be a separate argument."""
    for token in _TOKEN.finditer(line):
        operator = token["end"] or token["redirect"]
        if operator and line.startswith(f" {operator} ", token.start() - 1):
            yield operator


def split_simple_commands(line: str) -> Iterator[tuple[list[Word], str]]:
    """Yield each command's words, starting at its program, and its terminating operator."""
    words: list[Word] = []
    for token in _TOKEN.finditer(line + "\n"):
        if token["end"] and words:
            yield words, token["end"]
            words = []
        elif (word := token["word"]) and (words or not _BEFORE_PROGRAM.fullmatch(word)):
            words.append(Word("".join(shlex.split(word)), *token.span()))


def find_script_word(words: list[Word]) -> Word | None:
    index = find_script_index([word.text for word in words])
    return None if index is None or "$" in words[index].text else words[index]


def replace_script_paths(line: str, localize_script: Callable[[str], str]) -> str:
    """Replace each script path with its name in the task's working directory, from `localize_script`."""
    for words, _ in reversed(list(split_simple_commands(line))):
        if (script := find_script_word(words)) and (name := localize_script(script.text)) != script.text:
            line = line[: script.start] + shlex.quote(f"./{name}") + line[script.end :]
    return line
