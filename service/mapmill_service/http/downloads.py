"""Send an object's content, with HTTP range and conditional requests."""

from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO
from urllib.parse import quote

from flask import Response, request, stream_with_context
from werkzeug.wsgi import wrap_file

from mapmill_service.http.problem_details import HttpError, ProblemKind
from mapmill_service.http.routing import BYTES
from mapmill_service.limits import CHUNK_BYTES
from mapmill_storage import ObjectInfo, Store


def send_object(store: Store, file: ObjectInfo) -> Response:
    """Raises ObjectChanged if the store no longer holds this version."""
    name = file.key.rpartition("/")[2]
    if request.if_match and not request.if_match.contains(file.etag):
        raise HttpError(ProblemKind.CHANGED, f"{name!r} has changed since you saw it (If-Match). Read it again.")
    response = mark_as_attachment(Response(mimetype=BYTES), name)
    response.set_etag(file.etag)
    response.last_modified = file.modified
    response.accept_ranges = "bytes"
    if request.if_none_match.contains_weak(file.etag):
        response.status_code = 304
        return response

    start, stop = 0, file.size
    if byte_range := _get_requested_range(file):
        start, stop = byte_range
        response.status_code = 206
        response.headers["Content-Range"] = f"bytes {start}-{stop - 1}/{file.size}"
    response.content_length = stop - start
    if request.method == "HEAD":
        return response

    reader = store.open(file.key, start=start, end=stop, etag=file.etag)
    if stop == file.size:
        # The server uses sendfile for a real file, and reads any other stream to EOF.
        response.response = wrap_file(request.environ, reader, CHUNK_BYTES)
        response.direct_passthrough = True
    else:
        response.response = _read_prefix(reader, stop - start)
        response.call_on_close(reader.close)
    return response


def stream_response(chunks: Iterator[bytes], media_type: str) -> Response:
    """Read the first chunk eagerly, while an error can still be returned as a problem document."""
    first_chunk = next(chunks, b"")
    return Response(stream_with_context(chain([first_chunk], chunks)), mimetype=media_type)


def mark_as_attachment(response: Response, filename: str) -> Response:
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(filename, safe='')}"
    return response


def _get_requested_range(file: ObjectInfo) -> tuple[int, int] | None:
    """Return None for the whole object, which HTTP allows in response to an unsupported range."""
    requested = request.range
    if not requested or requested.units != "bytes" or len(requested.ranges) != 1:
        return None
    if "If-Range" in request.headers and request.if_range.etag != file.etag:
        return None
    start, stop, _ = slice(*requested.ranges[0]).indices(file.size)
    if start >= stop:
        raise HttpError(
            ProblemKind.BAD_RANGE,
            f"The object has {file.size:,} bytes, and none is in the range. Ask for an earlier one.",
            {"Content-Range": f"bytes */{file.size}"},
        )
    return start, stop


def _read_prefix(reader: BinaryIO, byte_count: int) -> Iterator[bytes]:
    for offset in range(0, byte_count, CHUNK_BYTES):
        yield reader.read(min(byte_count - offset, CHUNK_BYTES))
