"""Format numbers and escape untrusted text for display."""

import re

# C0 and C1 characters can control a terminal, and bidirectional overrides can reorder its text.
_UNSAFE_CHARACTERS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_IN_TEXT = re.compile(f"[{_UNSAFE_CHARACTERS}]")
_UNSAFE_IN_LINE = re.compile(f"[\t\n{_UNSAFE_CHARACTERS}]")


def _escape_match(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def escape_text(text: str) -> str:
    """Escape every control character except tabs and newlines."""
    return _UNSAFE_IN_TEXT.sub(_escape_match, text.replace("\r\n", "\n"))


def escape_line(text: object) -> str:
    """Escape tabs and newlines too, so that a name cannot forge a table row or column."""
    return _UNSAFE_IN_LINE.sub(_escape_match, str(text))


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_size(byte_count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if byte_count < 999.95:
            return f"{byte_count:.{0 if unit == 'B' else 1}f} {unit}"
        byte_count /= 1000
    return f"{byte_count:,.1f} TB"


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    minutes, remaining_seconds = divmod(round(seconds), 60)
    return f"{minutes} min {remaining_seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
