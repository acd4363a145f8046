"""Hadoop's glob syntax for input paths.

It has `*`, `?`, `[a-c]`, `[^a]`, `[!a]` and `{a,b}`. An invalid glob raises ValueError.
"""

import re

from mapmill_common.limits import MAX_EXPANDED_CHARACTERS, MAX_GLOB_ALTERNATIVES, MAX_PATH_CHARACTERS, abbreviate_text

WILDCARD = re.compile(r"[*?\[\\]")
_BRACES = re.compile(r"(?<!\\)\{([^{}]*)\}")
_TOKEN = re.compile(r"\\(.)|\[([!^]?)([^\]]+)\]|(\*+)|(.)", re.DOTALL)
_TOKEN_WITHOUT_CLASS = re.compile(r"\\(.)|()()(\*+)|(.)", re.DOTALL)


def is_hidden(name: str) -> bool:
    """Return whether `name` is excluded from job input, as `_SUCCESS` is."""
    return name.startswith(("_", "."))


def expand_braces(glob: str) -> list[str]:
    """Return the distinct brace-free globs that `glob` expands to."""
    expansions: dict[str, None] = {}
    pending = [glob]
    alternative_count, character_count = 1, 0
    while pending:
        text = pending.pop()
        if not (braces := _BRACES.search(text)):
            expansions[text] = None
            continue
        before, choices, after = text[: braces.start()], braces[1].split(","), text[braces.end() :]
        # Counted before the strings are built: their size is the product of two lengths.
        alternative_count += len(choices) - 1
        character_count += len(choices) * (len(before) + len(after)) + len(braces[0])
        if alternative_count > MAX_GLOB_ALTERNATIVES or character_count > MAX_EXPANDED_CHARACTERS:
            raise ValueError(
                f"The glob {abbreviate_text(glob)!r} expands to over {MAX_GLOB_ALTERNATIVES:,} alternatives or "
                f"{MAX_EXPANDED_CHARACTERS:,} characters. Use * or [a-z]."
            )
        pending += [before + choice + after for choice in reversed(choices)]
    return list(expansions)


def compile_segment(segment: str) -> re.Pattern[str]:
    """Compile one path segment of a glob, for `fullmatch` on a file name."""
    if len(segment) > MAX_PATH_CHARACTERS:
        raise ValueError(
            f"The glob {abbreviate_text(segment)!r} has over {MAX_PATH_CHARACTERS:,} characters. Shorten it."
        )
    # No class can start after the last `]`. Searching for its end from each `[` there would be quadratic.
    end_index = segment.rfind("]") + 1
    tokens = _TOKEN.findall(segment, 0, end_index) + _TOKEN_WITHOUT_CLASS.findall(segment, end_index)
    fragments = [""]
    for escaped, negated, members, star, literal in tokens:
        if star:
            fragments.append("")
        elif members:
            fragments[-1] += f"[{'^' if negated else ''}{'-'.join(map(re.escape, members.split('-')))}]"
        else:
            fragments[-1] += "." if literal == "?" else re.escape(escaped or literal)
    # Atomic groups commit each inner fragment to its first match, which prevents exponential backtracking.
    inner = "".join(f"(?>.*?{fragment})" for fragment in fragments[1:-1])
    try:
        return re.compile(fragments[0] + inner + (f".*{fragments[-1]}" if fragments[1:] else ""), re.DOTALL)
    except re.error as error:
        raise ValueError(
            f"The glob {abbreviate_text(segment)!r} is not valid: {error.msg}. Write ranges as [a-z]."
        ) from None
