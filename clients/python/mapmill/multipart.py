"""Local files as one multipart request, read from disk as it is sent."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from mapmill.localfiles import LocalFile
from mapmill.transport import Body

# A form field's name, and a file to send in it.
Part = tuple[str, LocalFile]


def build_form_body(parts: Sequence[Part], spec: Mapping[str, Any] | None = None) -> Body:
    boundary = os.urandom(16).hex()

    def format_part_header(disposition: str) -> bytes:
        return f"\r\n--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n".encode()

    spec_part = b"" if spec is None else format_part_header('name="spec"').lstrip() + json.dumps(spec).encode()
    # Only the RFC 8187 encoding preserves every name, including quotes, backslashes and newlines.
    part_headers = [
        format_part_header(f"name=\"{field}\"; filename*=UTF-8''{quote(file.name, safe='')}") for field, file in parts
    ]
    closing_boundary = f"\r\n--{boundary}--\r\n".encode()
    size = sum(map(len, [spec_part, *part_headers, closing_boundary])) + sum(file.size for _, file in parts)

    def generate_chunks() -> Iterator[bytes]:
        yield spec_part
        for header, (_, file) in zip(part_headers, parts, strict=True):
            yield header
            yield from file.read_chunks()
        yield closing_boundary

    return Body(generate_chunks, size, f"multipart/form-data; boundary={boundary}")
