"""A job's log, as rows of whole lines."""

from sqlalchemy import Connection, bindparam, func, select

from mapmill_jobs.database.connection import upsert
from mapmill_jobs.database.tables import logs

_ROW_BYTES = 256 << 10
_PAGE_BYTES = 1 << 20

_IS_OF_JOB = logs.c.job == bindparam("job")
_FIRST_ROW = select(func.max(logs.c.start)).where(_IS_OF_JOB, logs.c.start <= bindparam("cursor")).correlate(None)
_PAGE = select(logs).where(_IS_OF_JOB, logs.c.start.between(_FIRST_ROW.scalar_subquery(), bindparam("last")))


def append_log(conn: Connection, job_id: str, start: int, lines: bytes) -> None:
    """Idempotent, even if `lines` has grown since the last call. The caller sets the job's `log_bytes`."""
    rows, offset = [], 0
    while offset < len(lines):
        end = lines.find(b"\n", offset + _ROW_BYTES) + 1 or len(lines)
        rows.append({"job": job_id, "start": start + offset, "data": lines[offset:end]})
        offset = end
    upsert(conn, logs, rows)


def read_log(conn: Connection, job_id: str, cursor: int) -> bytes:
    """Return about `_PAGE_BYTES` of the log, from the byte offset `cursor` to the end of a line."""
    rows = conn.execute(_PAGE.order_by(logs.c.start), {"job": job_id, "cursor": cursor, "last": cursor + _PAGE_BYTES})
    return b"".join(row.data[max(cursor - row.start, 0) :] for row in rows)
