"""Substitutes values into paths, commands and queries, escaped so that each stays one value, or rejects them.

A template has a placeholder in place of each value, so that no value is parsed as syntax here.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mapmill_common.commands import get_language, quote_word, split_command
from mapmill_common.limits import MAX_COMMAND_REFERENCES
from mapmill_common.shell import split_simple_commands
from mapmill_jobs.core.errors import InvalidRequestError

# No field can contain a NUL.
PLACEHOLDER = re.compile(r"\0(\d+)\0")

_SAFE_LITERAL = re.compile(r"(?!.*--)[\w./:-]+")
_GLOB_SYNTAX = re.compile(r"[*?\[\]{},\\]")
_SHELL_QUOTING = re.compile(r"""\\.|\$\(|['"()]|(?<!\S)#.*""")
_INLINE_OPTION = re.compile(r"-[a-zA-Z]*[ceEpr]|--eval|(?i:-command)")
# An opening quote or comment that is never closed must not be tried again at each later one: that is quadratic.
_SQL_TOKEN = (
    r"""(?P<comment>--[^\n]*{block_comment})|(?<!\\)(?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
    r"|`[^`]*`|\0\d+\0"
)
_SQL_SEGMENT = re.compile(_SQL_TOKEN.format(block_comment=r"|/\*.*?\*/") + r"|/\*(?P<unclosed>.*)", re.DOTALL)
_SQL_SEGMENT_AFTER_LAST_COMMENT = re.compile(_SQL_TOKEN.format(block_comment=""), re.DOTALL)
_BEFORE_PATH = re.compile(r"(?i)\b(load|into|location|inpath|directory|rmf?|rmr|mv|cp|mkdir)\s*$|\s-rm(r|\s+-\w+)*\s*$")
_BEFORE_CODE = re.compile(r"(?i)(\busing|%(declare|default)\s+\w+|\bset\s+[\w.:]+\s*=)\s*$")
_SQL_WORD = re.compile(r"\w+(\.\w+)*|-\d+(\.\d+)?")


@dataclass(frozen=True)
class TemplateValue:
    reference: str
    text: str

    def build_error(self, cause: str) -> InvalidRequestError:
        return InvalidRequestError(f"${{{self.reference}}} is {self.text[:100]!r}, which {cause}")


class Template:
    def __init__(self, text: str, values: Sequence[TemplateValue], env: dict[str, str]) -> None:
        """`env` receives the variables through which values are passed to a shell."""
        self._text, self._values, self._env = text, values, env

    def render_text(self) -> str:
        return self._substitute(self._text, lambda value: value.text)

    def render_safe_literal(self) -> str:
        """For a string that Hive or Pig will insert into a script unescaped."""
        return self._substitute(
            self._text, lambda value: _require_safe_literal(value, "Name it in the script itself, in quotes")
        )

    def render_path(self) -> str:
        return self._substitute(self._text, _format_for_path)

    def render_glob(self) -> str:
        return self._substitute(self._text, lambda value: _GLOB_SYNTAX.sub(r"\\\g<0>", _format_for_path(value)))

    def render_command(self) -> str:
        """For a command that is split into words by Hadoop's rules."""
        self._validate_reference_count()
        words = split_command(self._text)
        return " ".join(map(self._render_word, words, _find_program_languages(words))) if self._values else self._text

    def render_shell(self) -> str:
        self._validate_reference_count()
        return self._render_shell_line(self._text)

    def render_query(self) -> str:
        """For Hive, Pig and the steps of a fluent query, whose strings have the same escapes."""

        def render_segment(match: re.Match[str]) -> str:
            if "\0" not in match[0]:
                return match[0]
            if match.lastgroup == "unclosed":
                return "/*" + _SQL_SEGMENT_AFTER_LAST_COMMENT.sub(render_segment, match["unclosed"])
            prefix = match.string[max(match.start() - 200, 0) : match.start()]
            if match["comment"]:
                return self._substitute(match[0], lambda value: value.reference)
            if _BEFORE_CODE.search(prefix) or match[0][0] == "`":
                return self._substitute(
                    match[0], lambda value: _require_safe_literal(value, "Pass it to the script in `env`")
                )
            if not match["string"]:
                return self._substitute(match[0], _format_sql_word)
            get_text = _format_for_query_path if _BEFORE_PATH.search(prefix) else lambda value: value.text
            if escaped_placeholder := re.search(r"(?<!\\)(?:\\\\)*\\\0(\d+)", match[0]):
                raise self._values[int(escaped_placeholder[1])].build_error(
                    "follows a backslash. Double that backslash."
                )
            return self._substitute(match[0], lambda value: _escape_query_string(get_text(value)))

        return _SQL_SEGMENT.sub(render_segment, self._text)

    def _validate_reference_count(self) -> None:
        if len(self._values) > MAX_COMMAND_REFERENCES:
            raise InvalidRequestError(
                f"The command has over {MAX_COMMAND_REFERENCES:,} references. Pass the values in `env`."
            )

    def _substitute(self, text: str, format_value: Callable[[TemplateValue], str]) -> str:
        return PLACEHOLDER.sub(lambda placeholder: format_value(self._values[int(placeholder[1])]), text)

    def _render_word(self, template: str, language: str | None) -> str:
        if not (placeholder := PLACEHOLDER.search(template)):
            return quote_word(template)
        if language == "shell":
            word = self._render_shell_line(template)
            if "'" in word and '"' in word:
                word = f'eval "${self._add_variable(TemplateValue("command", word))}"'
            return quote_word(word)
        word = self._substitute(
            template, lambda value: _format_for_program(value, language) if language else value.text
        )
        if split_command(quote_word(word)) != [word]:
            raise self._values[int(placeholder[1])].build_error(
                "cannot be a word of a streaming command, as those are never empty and never hold both kinds "
                "of quote. Pass it in `env`."
            )
        return quote_word(word)

    def _render_shell_line(self, line: str) -> str:
        """Pass all but safe literals through variables, whose content a shell never parses as syntax."""
        languages = {
            placeholder: language
            for words, _ in split_simple_commands(line)
            for word, language in zip(words, _find_program_languages([word.text for word in words]), strict=True)
            for placeholder in PLACEHOLDER.findall(word.text)
        }
        quote_offsets, open_quotes = _find_open_quotes(line)

        def format_placeholder(placeholder: re.Match[str]) -> str:
            value, prefix = self._values[int(placeholder[1])], line[: placeholder.start()]
            if language := languages.get(placeholder[1]):
                return _format_for_program(value, language)
            if re.search(r"(?<!<)<<(?!<)", prefix) or prefix.count("((") > prefix.count("))"):
                return _require_safe_literal(value, "Pass it in `env`")
            touches_syntax = re.search(r"[$\\]\w*$", prefix[-200:]) or line[placeholder.end() :].startswith(("<", ">"))
            if _SAFE_LITERAL.fullmatch(value.text) and not touches_syntax:
                return value.text
            expansion = f"${{{self._add_variable(value)}}}"
            quote = open_quotes[bisect_right(quote_offsets, placeholder.start()) - 1]
            return {'"': expansion, "'": f"'\"{expansion}\"'"}.get(quote, f'"{expansion}"')

        return PLACEHOLDER.sub(format_placeholder, line)

    def _add_variable(self, value: TemplateValue) -> str:
        name = "MAPMILL_" + re.sub(r"[^A-Za-z0-9]", "_", value.reference).upper()
        while self._env.setdefault(name, value.text) != value.text:
            name += "_"
        return name


def _escape_query_string(text: str) -> str:
    """Hive and Pig would replace a variable even within a string."""
    return re.sub(r"""[\\'"$;\n\r]""", lambda match: f"\\u{ord(match[0]):04x}", text)


def _require_safe_literal(value: TemplateValue, fix: str) -> str:
    if not _SAFE_LITERAL.fullmatch(value.text):
        raise value.build_error(f"could become syntax there. {fix}, or use only letters, digits and _ . / : -")
    return value.text


def _format_for_program(value: TemplateValue, language: str) -> str:
    fix = "Give it to that program as an argument or in `env`"
    if "/" in value.text and language in ("sed", "perl", "awk"):
        raise value.build_error(f"could end a pattern in the {language} program. {fix}.")
    return _require_safe_literal(value, fix)


def _format_for_path(value: TemplateValue) -> str:
    names = [name.strip() for name in value.text.split("/")]
    if not any(names) or "." in names or ".." in names:
        raise value.build_error("would make the path name a parent directory. Give a name other than empty, . or ..")
    return value.text


def _format_for_query_path(value: TemplateValue) -> str:
    if _GLOB_SYNTAX.search(value.text):
        raise value.build_error("would make the path a glob or a list. Write those in the script itself.")
    return _format_for_path(value)


def _format_sql_word(value: TemplateValue) -> str:
    if not _SQL_WORD.fullmatch(value.text):
        raise value.build_error(f"is neither a number nor a name. Put it in quotes: '${{{value.reference}}}'.")
    # Two minus signs would open a comment.
    return f" {value.text}" if value.text.startswith("-") else value.text


def _find_open_quotes(line: str) -> tuple[list[int], list[str]]:
    """Return ascending offsets in `line`, and the quote, if any, that is open from each of them on."""
    offsets, quotes = [0], [""]
    quote_stack, position = [""], 0
    while match := _SHELL_QUOTING.search(line, position):
        token, open_quote, position = match[0], quote_stack[-1], match.end()
        if open_quote == "'" or (open_quote == '"' and token[0] == "#"):
            position = match.start() + 1
        if (token, open_quote) in (("'", "'"), ('"', '"'), (")", "(")):
            quote_stack.pop()
        elif open_quote != "'" and (token == "$(" or (open_quote != '"' and token in ("'", '"', "("))):
            quote_stack.append(token[-1])
        offsets.append(position)
        quotes.append(quote_stack[-1])
    return offsets, quotes


def _find_program_languages(words: Sequence[str]) -> list[str | None]:
    """For each word: its language if it is itself a program, as after `sh -c` or `awk`. Takes linear time."""
    # For each index: that of the first operand from there on, after awk's and sed's options.
    operand_indexes: list[int | None] = [None] * (len(words) + 2)
    for index, word in reversed(list(enumerate(words))):
        if not word.startswith("-"):
            operand_indexes[index] = index
        elif word not in ("-", "-f"):
            operand_indexes[index] = operand_indexes[index + (2 if word in ("-F", "-v") else 1)]

    languages: list[str | None] = []
    # Each candidate is the index and language of an earlier word. The nearest one that applies wins.
    evaluator = interpreter = no_candidate = (-1, "")
    by_operand_index: dict[int | None, tuple[int, str]] = {}
    for index, word in enumerate(words):
        is_inline = index > 0 and _INLINE_OPTION.fullmatch(words[index - 1])
        nearest = max(evaluator, interpreter if is_inline else no_candidate, by_operand_index.get(index, no_candidate))
        languages.append(nearest[1] or None)
        if word in ("eval", "ssh", "trap"):
            evaluator = index, word
        elif language := get_language(word):
            interpreter = index, language
            if language in ("awk", "sed"):
                by_operand_index[operand_indexes[index + 1]] = interpreter
    return languages
