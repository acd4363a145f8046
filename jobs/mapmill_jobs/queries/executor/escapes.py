"""Quoted fields that use an escape character, which DuckDB cannot read beside doubled quotes.

Blocks consist of whole lines that end in LF. A quoted field may continue in the next block.
"""

import re
from collections.abc import Iterable

from mapmill_jobs.queries.plan import TextFormat


def needs_fallback_escape(blocks: Iterable[bytes | bytearray], text_format: TextFormat) -> bool:
    """Return whether the file is malformed if quotes are escaped only by doubling them."""
    quote, delimiter, _ = _escape_patterns(text_format)
    unclosed_field = f"{quote}(?:[^{quote}]++|{quote}{quote})*+"
    unquoted_field = rf"[^{delimiter}\n{quote}]*+"
    fields = rf"(?:(?:{unclosed_field}{quote}|{unquoted_field})[{delimiter}\n])*+({unclosed_field})?"
    pattern, open_quote = re.compile(fields.encode()), b""
    for block in blocks:
        if not (match := pattern.fullmatch(open_quote + block)):
            return True
        open_quote = text_format.quote.encode() if match[1] else b""
    return bool(open_quote)


class Unescaper:
    """Rewrites the blocks of one file, in order, so that quotes are escaped only by doubling them."""

    def __init__(self, text_format: TextFormat) -> None:
        quote, delimiter, escape = _escape_patterns(text_format)
        content = f"(?:[^{quote}{escape}]++|{escape}.|{quote}{quote})*+"
        self._quoted_field = re.compile(rf"(?s)(?<![^{delimiter}\n])({quote}{content}(?:{quote}|\Z))".encode())
        self._closed_field = re.compile(f"(?s){quote}{content}{quote}".encode())
        # As in OpenCSV, an escape before any other character is dropped.
        self._escaped = re.compile(f"{escape}(?:({quote})|({escape}))?".encode())
        self._escaped_stray_quote = re.compile(rf"(?<=[^{delimiter}\n\r]){escape}(?={quote})".encode())
        self._quote = text_format.quote.encode()
        self.is_inside_quotes = False

    def rewrite_block(self, block: bytes | bytearray) -> bytes:
        prefix = self._quote if self.is_inside_quotes else b""
        parts = self._quoted_field.split(prefix + block)
        if len(parts) > 1:
            self.is_inside_quotes = not parts[-1] and not self._closed_field.fullmatch(parts[-2])
            # No block contains CR, so it can separate the parts during one substitution.
            parts[1::2] = self._escaped.sub(rb"\1\1\2", b"\r".join(parts[1::2])).split(b"\r")
        parts[::2] = self._escaped_stray_quote.sub(b"", b"\r".join(parts[::2])).split(b"\r")
        return b"".join(parts)[len(prefix) :]


def _escape_patterns(text_format: TextFormat) -> tuple[str, str, str]:
    return re.escape(text_format.quote), re.escape(text_format.delimiter or ""), re.escape(text_format.escape)
