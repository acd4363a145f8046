"""A job's state changes, stored as lines in its own row, so that a transition is a single UPDATE."""

from sqlalchemy import ColumnElement, Text, bindparam, cast

from mapmill_jobs.database.clock import NOW, to_datetime
from mapmill_jobs.database.models import Change, State


def build_line(state: State) -> ColumnElement[str]:
    """The statement takes the parameter `detail`: one line of text."""
    return cast(NOW, Text) + f" {state} " + bindparam("detail", type_=Text) + "\n"


def parse_history(history: str) -> list[Change]:
    lines = (text.split(" ", 2) for text in history.split("\n")[:-1])
    return [
        Change(at=to_datetime(int(timestamp_ms)), state=State(state), detail=detail)
        for timestamp_ms, state, detail in lines
    ]
