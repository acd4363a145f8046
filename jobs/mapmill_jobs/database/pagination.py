"""Cursor pagination. A query fetches one item more than the page size, to detect a following page."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from sqlalchemy import ColumnElement, true

from mapmill_jobs.core.errors import InvalidRequestError

T = TypeVar("T")

MAX_PAGE_ITEMS = 1000


def clamp_page_size(limit: int) -> int:
    return max(1, min(limit, MAX_PAGE_ITEMS))


def get_next_cursor(items: Sequence[T], limit: int, get_cursor: Callable[[T], object]) -> str | None:
    return str(get_cursor(items[limit - 1])) if len(items) > limit else None


def build_cursor_filter(number: ColumnElement[int], cursor: str | None) -> ColumnElement[bool]:
    if cursor and not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise create_cursor_error()
    return number < int(cursor) if cursor else true()


def create_cursor_error() -> InvalidRequestError:
    return InvalidRequestError("The cursor is not valid for this request. Pass back `next` unchanged.", "cursor")
