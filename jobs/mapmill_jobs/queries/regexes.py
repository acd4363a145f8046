"""Translates the subset of Java's regular expressions that DuckDB's RE2 can express."""

import re
import warnings
from re import _parser
from typing import NamedTuple

from mapmill_common.limits import MAX_REGEX_CHARACTERS, abbreviate_text
from mapmill_jobs.core.errors import MapmillError

_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|$)|\\[pP]\{\w+\}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\0[0-3]?[0-7]{1,2}|\\.|\[\^?\]?|&&"
    r"|\(\?(?:<[A-Za-z]\w*>|[ism]*(?:-[ism]+)?[:)]|.)|(?:[*+?]|\{\d+(?:,\d*)?\})\+?|.",
    re.DOTALL,
)
_POSIX_CLASSES = {
    "Alpha": "A-Za-z",
    "Digit": "0-9",
    "Alnum": "A-Za-z0-9",
    "Upper": "A-Z",
    "Lower": "a-z",
    "Punct": r"!-/:-@\[-`{-~",
    "Space": r"\t-\r ",
    "Blank": r"\t ",
    "XDigit": "0-9A-Fa-f",
    "ASCII": r"\x00-\x7f",
    "Print": " -~",
    "Graph": "!-~",
    "Cntrl": r"\x00-\x1f\x7f",
}
_MAX_REPEAT_COUNT = 1000


class RegexError(MapmillError):
    pass


class Regex(NamedTuple):
    text: str
    group_count: int
    can_be_empty: bool


def translate_regex(java_pattern: str) -> Regex:
    """Return `java_pattern` in RE2 syntax. Python's parser validates an equivalent Python pattern."""
    if len(java_pattern) > MAX_REGEX_CHARACTERS:
        raise RegexError(
            f"The regular expression has over {MAX_REGEX_CHARACTERS:,} characters. "
            "Put a long list of values in a file, and join with it."
        )
    is_dotall = re.search(r"\(\?[im]*s", java_pattern)
    tokens, python_pattern, in_class, offset = list[str](), "", False, 0
    while match := _TOKEN.match(java_pattern, offset):
        # Inside a character class, only escapes and a few characters are special.
        token = match[0][0] if in_class and match[0][0] in "(*+?{" else match[0]
        offset += len(token)
        translated = _translate_token(token, in_class)
        if token == "." and not in_class and not is_dotall:
            translated = r"[^\n\r]"
        in_class = token != "]" if in_class else token[0] == "["
        tokens.append(translated)
        flagless = re.sub(r"^\(\?[ism-]*\)$", "", translated)
        python_pattern += {r"\z": "$"}.get(flagless, re.sub(r"^\\[pP]\{\w+\}$", r"\\w", flagless))
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(python_pattern)
    except RecursionError:
        raise RegexError("The regular expression is nested too deeply. Use fewer parentheses.") from None
    except (re.error, OverflowError) as error:
        raise RegexError(
            f"The regular expression {abbreviate_text(java_pattern)!r} is not valid: {getattr(error, 'msg', error)}."
        ) from None
    return Regex("".join(tokens), parsed.state.groups - 1, parsed.getwidth()[0] == 0)


def _translate_token(token: str, in_class: bool) -> str:
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if token[:2] in (r"\u", r"\0") and token[2:]:
        return re.escape(chr(int(token[2:], 16 if token[1] == "u" else 8)))
    class_name = {r"\s": "Space", r"\S": "Space"}.get(token) or (token[3:-1] if token[:2] in (r"\p", r"\P") else "")
    if class_name in _POSIX_CLASSES and not (in_class and token[1].isupper()):
        return _POSIX_CLASSES[class_name] if in_class else f"[{'^' * token[1].isupper()}{_POSIX_CLASSES[class_name]}]"
    if re.fullmatch(r"\(\?<\w+>", token):
        return "("
    is_supported = (
        re.fullmatch(r"\\([^A-Za-z0-9]|[dDwWStnrf]|x..|[pP]\{(L[ul]?|N[d]?|[MPSZ])\})", token, re.DOTALL)
        or (not in_class and re.fullmatch(r"\\[bBAz]|\(\?[ism-]*[:)]|\[\^?\]?", token))
        or (len(token) == 1 and token != "[")
        or (token == "&&" and not in_class)
        or (token[0] + token[-1] == "{}" and max(map(int, re.findall(r"\d{1,9}", token))) <= _MAX_REPEAT_COUNT)
    )
    if not is_supported:
        raise RegexError(f"In a regular expression, {token!r} is not supported. Write it another way.")
    return token[1] if token[0] == "\\" and not token.isascii() else token


def translate_replacement(java_replacement: str, group_count: int) -> str:
    """Convert Java's group references to RE2's: $1 becomes \\1."""

    def translate_match(match: re.Match[str]) -> str:
        if match[0][0] == "\\" and match[0][1:]:
            return match[0][1].replace("\\", "\\\\")
        if not match[0][1:] or int(match[0][1]) > group_count or group_count > 9:
            raise RegexError(
                f"The replacement {java_replacement!r} names no group from $0 to $9. A literal $ is written \\\\$."
            )
        return "\\" + match[0][1]

    return re.sub(r"\\.?|\$[0-9]?", translate_match, java_replacement, flags=re.DOTALL)
