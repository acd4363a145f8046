"""Signing a request so that the server rejects it after a deadline, wherever it was delayed."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

from botocore import auth
from botocore.awsrequest import AWSRequest, AWSResponse

from mapmill_storage.errors import DeadlineExceededError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_SIGNATURE_VERSION = "mapmill-expiring"
_VALIDITY = "mapmill_validity"
_READ_OPERATIONS = ("Get", "Head", "List")
# S3 rejects a signature that is valid for more than a week.
_MAX_VALIDITY_SECONDS = 3600
_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def expire_changes_at(deadline: float) -> Iterator[None]:
    """Applies to this thread's requests, except those that only read."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


class ExpiryHooks:
    """Converts each deadline to the server's clock, so that the two clocks need not agree."""

    def __init__(self) -> None:
        # The server's clock minus ours. Truncation and latency make it too low, which expires requests early.
        self._offset_seconds = 0.0

    def register(self, client: "S3Client") -> None:
        client.meta.events.register_first("choose-signer.s3", self._choose_signer)
        client.meta.events.register("after-call.s3", self._inspect_response)

    def _choose_signer(self, operation_name: str, context: dict[str, Any], **_: object) -> Any:
        deadline, offset_seconds = _deadline.get(), self._offset_seconds
        if deadline == math.inf or operation_name.startswith(_READ_OPERATIONS):
            return None
        signed_at = math.floor(time.time() + offset_seconds)
        # A server that compares whole seconds accepts a request throughout the second in which it expires.
        expires_at = math.floor(deadline + offset_seconds) - 1
        if expires_at <= signed_at:
            raise DeadlineExceededError
        context[_VALIDITY] = signed_at, min(expires_at, signed_at + _MAX_VALIDITY_SECONDS)
        return _SIGNATURE_VERSION

    def _inspect_response(self, http_response: AWSResponse, context: Mapping[str, Any], **_: object) -> None:
        with suppress(ValueError):
            server_time = parsedate_to_datetime(http_response.headers.get("Date", "")).timestamp()
            self._offset_seconds = server_time - time.time()
        # Servers differ in their error code for an expired signature, and AWS's is a plain AccessDenied.
        if http_response.status_code in (400, 401, 403) and _VALIDITY in context:
            _signed_at, expires_at = context[_VALIDITY]
            if time.time() + self._offset_seconds >= expires_at:
                raise DeadlineExceededError


class _ExpiringAuth(auth.S3SigV4QueryAuth):
    """The signature of a presigned URL, with an absolute expiry that a pause before signing cannot extend."""

    def _modify_request_before_signing(self, request: AWSRequest) -> None:
        signed_at, expires_at = request.context[_VALIDITY]
        request.context["timestamp"] = time.strftime(auth.SIGV4_TIMESTAMP, time.gmtime(signed_at))
        self._expires = expires_at - signed_at
        # The base class would move the body into the query string.
        body, request.data = request.data, b""
        super()._modify_request_before_signing(request)  # type: ignore[misc]
        request.data = body


auth.AUTH_TYPE_MAPS[_SIGNATURE_VERSION] = _ExpiringAuth
