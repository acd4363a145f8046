"""Parses the key ranges that determine partition and order: Unix sort's -k syntax, and a keyword syntax."""

import re
from dataclasses import dataclass, replace

_OPTION_PATTERN = re.compile(
    r"\s*(?:-k\s*(?P<field>\d+)(?:\.(?P<char>\d+))?(?P<flags>[nr]*)"
    r"(?:,(?P<end_field>\d+)(?:\.(?P<end_char>\d+))?(?P<end_flags>[nr]*))?|-(?P<bare>[nr]+))(?=\s|$)",
    re.ASCII,
)
_FLAG_BY_KEYWORD = {
    "numeric": "n",
    "desc": "r",
    "descending": "r",
    "reverse": "r",
    "asc": "",
    "ascending": "",
    "text": "",
}
_MAX_POSITION = 1_000_000


@dataclass(frozen=True)
class KeySpec:
    """Positions count from 1. An end field of 0 is the end of the key; an end char of 0, of the field."""

    field: int = 1
    char: int = 1
    end_field: int = 0
    end_char: int = 0
    numeric: bool = False
    reverse: bool = False

    def with_flags(self, flags: str) -> "KeySpec":
        return replace(self, numeric="n" in flags, reverse="r" in flags)


def parse_key_options(options: str) -> tuple[KeySpec, ...]:
    """Parse `options` such as `-k1,1 -k2.3,2nr`. Raises ValueError."""
    specs: list[tuple[KeySpec, str]] = []
    global_flags, remaining = "", options.strip()
    while remaining:
        match = _OPTION_PATTERN.match(remaining)
        if not match:
            raise ValueError(f"has {remaining.split()[0]!r}, which is not a key option. Write them as -k1,1 -k2,2nr")
        remaining = remaining[match.end() :]
        if match["bare"]:
            global_flags += match["bare"]
            continue
        field, char = int(match["field"]), int(match["char"] or 1)
        spec = KeySpec(field, char, int(match["end_field"] or 0), int(match["end_char"] or 0))
        if not field or not char or max(field, char, spec.end_field, spec.end_char) > _MAX_POSITION:
            raise ValueError(f"has {match[0].strip()!r}. Count fields and characters from 1")
        specs.append((spec, match["flags"] + (match["end_flags"] or "")))
    if global_flags and not specs:
        return (KeySpec().with_flags(global_flags),)
    return tuple(spec.with_flags(flags or global_flags) for spec, flags in specs)


def parse_sort_order(order: str) -> tuple[KeySpec, ...]:
    """Parse an `order` such as `1, 2 numeric desc`, or -k options. Raises ValueError."""
    if order.lstrip().startswith("-"):
        return parse_key_options(order)
    options = []
    for term in order.lower().split(","):
        words = term.split()
        field = words.pop(0) if words and words[0].isdecimal() else None
        if unknown := [word for word in words if word not in _FLAG_BY_KEYWORD]:
            raise ValueError(f"has the word {unknown[0]!r}. Write it as `numeric`, `desc` or `1, 2 numeric desc`")
        options.append((f"-k{field},{field}" if field else "-k1") + "".join(_FLAG_BY_KEYWORD[word] for word in words))
    return parse_key_options(" ".join(options))
