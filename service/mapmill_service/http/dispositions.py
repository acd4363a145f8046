"""The field name and the file name of a form's part."""

import re
from urllib.parse import unquote

from werkzeug.http import parse_options_header

from mapmill_jobs.core.errors import InvalidRequestError

_TOKEN = r"[\w!#$%&'*+\-.^`|~]"
# An unterminated string matches too, so that the scan is linear.
_QUOTED_STRING = re.compile(r'"(?:[^"\\]|\\.?)*+("?)')
_VALUE_PATTERNS = {
    "filename": re.compile(rf'""|{_TOKEN}*', re.ASCII),
    # RFC 8187, in which .NET and the SDK send file names.
    "filename*": re.compile(
        rf"(?P<charset>utf-8|iso-8859-1|(?:us-)?ascii)'[\w-]*'(?P<name>{_TOKEN}+)", re.ASCII | re.IGNORECASE
    ),
}


def parse_content_disposition(header: str) -> tuple[str, str | None]:
    """Return `name` and `filename`. Reject a malformed file name, which Werkzeug would silently truncate."""
    for parameter in _QUOTED_STRING.sub(r'"\1', header).split(";"):
        key, _, value = parameter.strip().partition("=")
        if (pattern := _VALUE_PATTERNS.get(key.lower())) and not _is_valid_value(pattern, value):
            raise InvalidRequestError(
                f"The `{key}` parameter of a form's part is malformed: {header[:200]!r}. Put a `filename` in "
                "double quotes. Send a `filename*` as UTF-8''NAME, with every byte of NAME percent-encoded "
                "except letters, digits and '-._~'."
            )
    _, options = parse_options_header(header)
    return options.get("name", ""), options.get("filename")


def _is_valid_value(pattern: re.Pattern[str], value: str) -> bool:
    if not (match := pattern.fullmatch(value)):
        return False
    if match.groupdict():
        try:
            unquote(match["name"], match["charset"], errors="strict")
        except UnicodeDecodeError:
            return False
    return True
