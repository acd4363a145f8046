"""Format a failed job's `error`, for both tracebacks and the command line."""

import signal
import textwrap
from collections.abc import Mapping
from typing import Any

from mapmill.text import escape_line, escape_text


def format_diagnosis(error: Mapping[str, Any]) -> str:
    """Put the cause first and the fix last, where they are most visible, with the details between them."""
    blocks = [escape_text(error["message"])]
    if details := _list_details(error):
        blocks.append("\n".join(f"  {label:<8}{escape_line(text)}" for label, text in details))
    if stderr := escape_text(error.get("stderr") or "").strip("\n"):
        blocks.append("  The end of its stderr:\n" + textwrap.indent(stderr, "  | ", lambda _: True))
    if error.get("fix"):
        blocks.append(f"Fix: {escape_text(error['fix'])}")
    return "\n\n".join(blocks)


def _list_details(error: Mapping[str, Any]) -> list[tuple[str, str]]:
    record = error.get("record") or {}
    details = [
        ("Script", _format_location(error.get("script"), error.get("line"))),
        ("", (error.get("source") or "").strip()),
        ("Input", _format_location(error.get("input"), record.get("line"))),
        ("Record", (record["text"] or "(an empty line)") if record else error.get("record_search")),
        ("Task", ", ".join(filter(None, [error.get("task"), _format_exit_status(error.get("exit_status"))]))),
    ]
    return [(label, text) for label, text in details if text]


def _format_location(file: str | None, line: int | None) -> str | None:
    return f"{file}, line {line}" if file and line else file


def _format_exit_status(status: int | None) -> str | None:
    if status is None:
        return None
    if status >= 0:
        return f"exit status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"killed by {names.get(-status, f'signal {-status}')}"
