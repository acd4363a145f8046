"""Redacts the secrets in a schedule's job spec, and restores them in an update."""

from typing import Any

from mapmill_jobs.schedules.repository import ScheduleContents
from mapmill_jobs.specs.redaction import Redactor


def create_redactor(contents: ScheduleContents) -> Redactor:
    return Redactor({value: value for value in contents.secrets})


def redact_value(value: Any, redactor: Redactor) -> Any:
    """Unlike a parsed spec, a schedule's may hold a secret as a number."""
    if isinstance(value, dict):
        return {name: redact_value(item, redactor) for name, item in value.items()}
    if isinstance(value, list):
        return [redact_value(item, redactor) for item in value]
    text = redactor.redact_text(str(value))
    return text if value is not None and text != str(value) else value


def restore_secrets(new: Any, old: Any, redactor: Redactor) -> Any:
    """Return `new`, with the value from `old` wherever `new` equals the redacted form of that value."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: restore_secrets(item, old.get(name), redactor) for name, item in new.items()}
    if isinstance(new, list) and isinstance(old, list):
        return [
            restore_secrets(item, old[index] if index < len(old) else None, redactor) for index, item in enumerate(new)
        ]
    return old if new == redact_value(old, redactor) else new
