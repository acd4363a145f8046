"""Searches the blocks of a file for prefilter patterns."""

import re
from functools import cache

import stringzilla

from mapmill_jobs.queries.plan import PrefilterPattern

_LETTERS_ONLY = re.sub(rb"[^a-z]", b" ", bytes(range(256)).lower())


def find_patterns(
    lines: bytes | bytearray, start: int, patterns: set[PrefilterPattern], matched_patterns: set[PrefilterPattern]
) -> None:
    """Add to `matched_patterns` each of `patterns` that occurs in `lines` at or after `start`."""

    @cache
    def get_letters() -> bytes:
        translated: bytes = stringzilla.translate(lines, _LETTERS_ONLY)
        return translated

    def is_present(pattern: PrefilterPattern) -> bool:
        block, text = get_letters() if pattern.ignores_case else lines, pattern.text.encode()
        # A block starts just after a line break, and the last block may not end with one.
        if block.startswith(text.lstrip(b" " if pattern.ignores_case else b"\n"), start):
            return True
        return (pattern.ignores_case and block.endswith(text.rstrip())) or stringzilla.find(block, text, start) >= 0

    for pattern in patterns - matched_patterns:
        # After one case-insensitive match, every row is tested for all such patterns.
        if not (pattern.ignores_case and any(matched.ignores_case for matched in matched_patterns)) and is_present(
            pattern
        ):
            matched_patterns.add(pattern)
