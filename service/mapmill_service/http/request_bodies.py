"""Read a request's body, and parse its fields from JSON, YAML or URL encoding."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl

from flask import g, request
from gunicorn.http.errors import ParseException

from mapmill_common.json_text import TooManyValuesError, decode_json
from mapmill_common.limits import MAX_FIELDS_BYTES, MAX_FORM_PARTS, MAX_SPEC_FILE_BYTES
from mapmill_common.specfiles import parse_fields
from mapmill_jobs.core.errors import InvalidRequestError, TooLargeError
from mapmill_service.limits import CHUNK_BYTES, SMALL_FIELDS_BYTES

# cmd.exe does not strip single quotes.
_STARTS_LIKE_JSON = re.compile(r"[\s']*[{\[]")
_NAME_WITHOUT_QUOTES = re.compile(r"""\s*+'?\s*+\{\s*[^\s"}]""")


def read_body_chunks(max_bytes: int, fix: str) -> Iterator[bytes]:
    """Yield the body, and raise if it is truncated: the server reports a disconnect as a normal EOF."""
    expected_bytes, received_bytes = request.content_length, 0
    too_large_error = TooLargeError(f"The request's body is over the limit of {max_bytes:,} bytes. {fix}")
    truncated_error = InvalidRequestError("The request's body was truncated, so nothing was stored. Send it again.")
    if (expected_bytes or 0) > max_bytes:
        raise too_large_error
    while True:
        try:
            chunk = request.stream.read(CHUNK_BYTES)
        except (OSError, ParseException):
            raise truncated_error from None
        if not chunk:
            break
        if (received_bytes := received_bytes + len(chunk)) > max_bytes:
            raise too_large_error
        yield chunk
    if received_bytes < (expected_bytes or 0):
        raise truncated_error


def read_body_fields() -> dict[str, Any]:
    """Parse JSON or a URL-encoded form, detected from the body, since curl labels both as a form."""
    return parse_fields_body(read_fields_body())


def read_fields_body() -> bytes:
    max_bytes = MAX_FIELDS_BYTES if "user" in g else SMALL_FIELDS_BYTES
    return b"".join(read_body_chunks(max_bytes, "Upload large data as files, and name them."))


def parse_fields_body(body: bytes) -> dict[str, Any]:
    if body.strip() and (request.is_json or _is_json_like(body)):
        return parse_json_fields(body)
    return parse_url_encoded_fields(body.strip())


def _is_json_like(body: bytes) -> bool:
    return bool(_STARTS_LIKE_JSON.match(body.decode(json.detect_encoding(body), "replace")))


def parse_json_fields(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(decode_json(body))
    except TooManyValuesError as error:
        raise TooLargeError(f"The JSON is too large: {error}") from None
    except UnicodeDecodeError:
        raise build_encoding_error("The JSON") from None
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError) and _NAME_WITHOUT_QUOTES.match(error.doc):
            raise InvalidRequestError(
                "The JSON's names are not in double quotes: a Windows shell (PowerShell or cmd) has probably "
                "stripped or mangled the quotes. Send form fields instead (-d name=value), or put the JSON "
                'in a file (--data-binary "@job.json").'
            ) from None
        raise InvalidRequestError(f"The JSON is not valid: {error}. Correct it, or send form fields.") from None
    if not isinstance(fields, dict):
        raise InvalidRequestError('The JSON is not an object. Send one, such as {"name": "value"}.')
    return fields


def parse_yaml_fields(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_SPEC_FILE_BYTES:
        raise TooLargeError(f"The YAML is over the limit of {MAX_SPEC_FILE_BYTES:,} bytes. Send it as JSON.", "spec")
    try:
        return parse_fields(body, "spec.yaml")
    except ValueError as error:
        raise InvalidRequestError(f"The spec is not valid: {error}", "spec") from None


def parse_url_encoded_fields(encoded: bytes) -> dict[str, Any]:
    try:
        pairs = parse_qsl(encoded.decode(), True, errors="strict", max_num_fields=MAX_FORM_PARTS)
    except UnicodeDecodeError:
        raise build_encoding_error("A field or parameter") from None
    except ValueError:
        raise build_too_many_parts_error() from None
    return group_fields(pairs)


def group_fields(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A repeated name becomes a list. An empty value is omitted, as for a blank input in a browser's form."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        if value:
            values.setdefault(name, []).append(value)
    return {name: items if len(items) > 1 else items[0] for name, items in values.items()}


def build_encoding_error(subject: str, field: str | None = None) -> InvalidRequestError:
    return InvalidRequestError(
        f"{subject} is not valid UTF-8. Send it as UTF-8; in Windows PowerShell, "
        "add '; charset=utf-8' to -ContentType.",
        field,
    )


def build_too_many_parts_error() -> TooLargeError:
    return TooLargeError(
        f"The form has more than {MAX_FORM_PARTS:,} fields and files. "
        "Upload the files to a directory, and name the directory."
    )
