"""Idempotency keys: a request takes effect once, however often it is sent."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from mapmill_jobs.core.errors import ConflictError, InvalidRequestError, RequestError
from mapmill_jobs.database.connection import AnyRow

T = TypeVar("T")

MAX_KEY_LENGTH = 255


@dataclass(frozen=True)
class IdempotentRequest:
    """Stored in the row that the request creates. A request with no `key` is never a duplicate."""

    key: str | None = None
    hash: str | None = None

    @classmethod
    def from_content(cls, key: str | None, get_content: Callable[[], object]) -> "IdempotentRequest":
        """`get_content` returns the whole request as JSON-serializable data."""
        if not key:
            return cls()
        if len(key) > MAX_KEY_LENGTH or not key.isprintable():
            raise InvalidRequestError(
                f"An Idempotency-Key is up to {MAX_KEY_LENGTH} printable characters. Use a UUID.", "Idempotency-Key"
            )
        return cls(key, hashlib.sha256(json.dumps(get_content(), sort_keys=True).encode()).hexdigest())

    @property
    def columns(self) -> dict[str, str | None]:
        return {"idempotency_key": self.key, "request_hash": self.hash}

    def check_same_content(self, row: AnyRow, resource_name: str) -> None:
        """Raise a conflict if `row`, which has this key, was created by a different request."""
        if row.request_hash != self.hash:
            raise ConflictError(
                f"The Idempotency-Key {self.key!r} was used for a different request, which made {resource_name}. "
                "Send a new key for a new request.",
                "Idempotency-Key",
            )

    def run_idempotently(self, find_existing: Callable[[], T | None], create: Callable[[], T]) -> T:
        """Return the existing result, or call `create`, which must check for one again in its transaction."""
        if self.key and (existing := find_existing()):
            return existing
        try:
            return create()
        except RequestError:
            # The conflict may come from a concurrent duplicate of this request.
            if self.key and (existing := find_existing()):
                return existing
            raise
