"""Conditional writes and deletes, in whichever form the server accepts."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from mapmill_storage.errors import ObjectChangedError
from mapmill_storage.s3 import objects
from mapmill_storage.s3.bucket import Bucket
from mapmill_storage.s3.error_mapping import UnsupportedRequestError
from mapmill_storage.store import ABSENT

T = TypeVar("T")


def send_conditionally(
    bucket: Bucket, key: str, expected_etag: str | None, send: Callable[[Mapping[str, str]], T]
) -> T:
    """Call `send` with the parameters that require `expected_etag` at `key`, or no object for `ABSENT`.

    The caller has just compared the ETag itself, which is the only check on a server without conditions.
    """
    for condition in _list_conditions(expected_etag):
        try:
            return send(condition)
        except (ObjectChangedError, UnsupportedRequestError) as error:
            if isinstance(error, ObjectChangedError) and expected_etag == ABSENT:
                raise
            response = objects.head_object(bucket, key)
            if (objects.get_etag(response) if response else ABSENT) != expected_etag:
                raise ObjectChangedError(f"{key!r} no longer has the ETag {expected_etag!r}.") from error
    # The condition holds, and the server rejects every form of it, as Backblaze B2 does.
    return send({})


def _list_conditions(expected_etag: str | None) -> list[dict[str, str]]:
    if expected_etag is None:
        return []
    if expected_etag == ABSENT:
        return [{"IfNoneMatch": "*"}]
    # Cloudflare R2 requires the quotes. Some versions of Ceph match only an ETag without them.
    return [{"IfMatch": objects.quote_etag(expected_etag)}, {"IfMatch": expected_etag}]
