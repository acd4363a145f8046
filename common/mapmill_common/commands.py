"""Split a streaming command as Hadoop does, and find the user's script in it."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

# Not shell syntax: spaces separate words, quotes group and also end a word, and other characters are literal.
_WORD = re.compile(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""")
_BUILT_IN = re.compile(r"org\.apache\.hadoop\..*|(?i:aggregate)|NONE")
# Not all of /usr: users keep their own scripts in /usr/src/app and /usr/local/hadoop.
_SYSTEM_DIRECTORY = re.compile(
    r"(/usr(/local)?)?/(s?bin|lib|lib64|libexec|share)/|/(opt/homebrew|snap|nix|System)/|(?i:[a-z]:/windows/)"
)
_NEVER_MATCHES = "(?!)"


class _InterpreterSyntax(NamedTuple):
    """An interpreter's command-line syntax. Each field is a pattern for one whole word."""

    names: str
    inline: str = _NEVER_MATCHES  # The program is not in a file.
    naming: str = _NEVER_MATCHES  # The next word is the script.
    valued: str = _NEVER_MATCHES  # The next word is this option's value.
    option: str = "-.+"
    script: str = "[^-].*"  # The first positional argument is the script if it matches this.


_INTERPRETERS = {
    "python": _InterpreterSyntax(r"(python|pypy)[\d.]*|py", inline="-[bBdEiIOPqsStuvx3]*[cm].*", valued="-[WXQ]"),
    "shell": _InterpreterSyntax(
        "(ba|da|k|z)?sh", inline="-[a-z]*[cs][a-z]*", valued="[-+][a-z]*[oO]|--rcfile", option="[-+].+"
    ),
    "awk": _InterpreterSyntax("[gmn]?awk", naming="-[fE]|--file", valued="-[Fvil]", script=_NEVER_MATCHES),
    "sed": _InterpreterSyntax("g?sed", naming="-[nErsuz]*f|--file", valued="-[nErsuz]*e", script=_NEVER_MATCHES),
    "perl": _InterpreterSyntax(r"perl[\d.]*", inline=r"-[acnplswtTW\d]*[eE].*", valued="-I"),
    "ruby": _InterpreterSyntax(r"j?ruby[\d.]*", inline=r"-[acdlnpsvwW\d]*e.*", valued="-[IrCE]"),
    "php": _InterpreterSyntax(r"php[\d.]*", inline="-[rR].*", naming="-[fF]", valued="-[cdzBE]"),
    "r": _InterpreterSyntax("rscript", inline="-e"),
    "lua": _InterpreterSyntax(r"lua(jit)?[\d.]*", valued="-[el]"),
    "javascript": _InterpreterSyntax(
        "node(js)?", inline="-(e|p|pe)|--(eval|print)(=.*)?", valued="-r|--(require|import|loader)"
    ),
    "java": _InterpreterSyntax("java", naming="-jar", valued="-cp|-classpath|--class-path|-p", script=r".*\.java"),
    "mono": _InterpreterSyntax("mono", valued="--config"),
    "dotnet": _InterpreterSyntax(
        "dotnet",
        valued="--(runtimeconfig|depsfile|roll-forward|fx-version)",
        option="-.+|exec|fsi|run",
        script=r"(?i).*\.(dll|exe|fsx|cs)",
    ),
    "fsharp": _InterpreterSyntax("fsi|fsharpi"),
    "powershell": _InterpreterSyntax(
        "pwsh|powershell",
        naming="(?i)-f(i|il|ile)?",
        valued="(?i)-(ex[a-z]*|ep|inp[a-z]*|if|o[a-z]*|w[a-z]*|version)",
        script=r"(?i)(?!\. )[^&|;$(]*\.ps1",
    ),
    "cmd": _InterpreterSyntax("cmd", option="/[a-zA-Z]", script=r"(?i).*\.(cmd|bat)"),
}


class CommandStructure(NamedTuple):
    """The indexes of the program and the script among a command's words."""

    program: int  # Not 0 after `env NAME=VALUE`.
    language: str | None  # Set if the program is a known interpreter.
    script: int | None  # The interpreter's script argument, or else the program itself.


def split_command(command: str) -> list[str]:
    return [word for groups in _WORD.findall(command) if (word := "".join(groups))]


def quote_word(word: str) -> str:
    """Quote `word` so that `split_command` returns it unchanged."""
    if not re.search(r"""[ '"]""", word):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'


def find_script_index(words: Sequence[str]) -> int | None:
    """Return the index of the word that may name the user's script: an interpreter's argument, or the program.

    Return None if there is no script, as in `sh -c ...` or for a program in a system directory.
    """
    if not words or _BUILT_IN.fullmatch(words[0]):
        return None
    index = parse_command_structure(words).script
    return None if index is None or is_in_system_directory(words[index]) else index


def parse_command_structure(words: Sequence[str]) -> CommandStructure:
    program = _find_program_index(words)
    language = get_language(words[program])
    if language is None:
        return CommandStructure(program, None, program)
    return CommandStructure(program, language, _find_script_argument(words, program + 1, _INTERPRETERS[language]))


def get_language(program: str) -> str | None:
    name = get_program_name(program).lower()
    return next((key for key, syntax in _INTERPRETERS.items() if re.fullmatch(syntax.names, name)), None)


def get_base_name(path: str) -> str:
    """Return the last segment of a POSIX or Windows path."""
    return path.replace("\\", "/").rpartition("/")[2]


def get_program_name(path: str) -> str:
    return re.sub(r"(?i)\.exe$", "", get_base_name(path))


def is_in_system_directory(path: str) -> bool:
    return bool(_SYSTEM_DIRECTORY.match(posixpath.normpath(path.replace("\\", "/"))))


def _find_program_index(words: Sequence[str]) -> int:
    if get_base_name(words[0]) != "env":
        return 0
    index = 1
    while index < len(words) and re.match(r"-|\w+=", words[index]):
        index += 2 if words[index] in ("-u", "--unset") else 1
    return index if index < len(words) else 0


def _find_script_argument(words: Sequence[str], index: int, syntax: _InterpreterSyntax) -> int | None:
    while index < len(words):
        word = words[index]
        if re.fullmatch(syntax.inline, word, re.DOTALL):
            return None
        if re.fullmatch(syntax.naming, word):
            return index + 1 if words[index + 1 :] and words[index + 1] != "-" else None
        if re.fullmatch(syntax.valued, word):
            index += 2
        elif re.fullmatch(syntax.option, word):
            index += 1
        else:
            return index if re.fullmatch(syntax.script, word) else None
    return None
