"""The database's clock, which all machines share. Timestamps are milliseconds since the Unix epoch."""

from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import BigInteger
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class _Now(FunctionElement[int]):
    type = BigInteger()
    inherit_cache = True


@compiles(_Now, "sqlite")
def _compile_for_sqlite(*_: Any, **__: Any) -> str:
    return "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)"


@compiles(_Now, "postgresql")
def _compile_for_postgresql(*_: Any, **__: Any) -> str:
    # `now()` would stay at the start of the transaction, however long that waited for a lock.
    return "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)"


NOW = _Now()


def to_datetime(milliseconds: int) -> datetime:
    return _EPOCH + milliseconds * _MILLISECOND


def to_milliseconds(timestamp: datetime) -> int:
    """A naive `timestamp` is interpreted as UTC."""
    return (timestamp.replace(tzinfo=timestamp.tzinfo or UTC) - _EPOCH) // _MILLISECOND
