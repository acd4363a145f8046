"""Resolves a `${...}` reference to a parameter, a time, or an attribute of an earlier step."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.execution.protocols import Counters
from mapmill_jobs.specs.validation import format_suggestion
from mapmill_jobs.workflows.hadoop_counters import find_hadoop_counter

TIME_PARAMETER = "time"
REFERENCE = re.compile(r"\$(?P<escape>\$?)\{(?P<inside>[^{}]*)\}")

_PARAMETER = re.compile(r"(?P<name>[A-Za-z_]\w*)(?:(?P<shift>[+-]\d{1,9})(?P<unit>[smhdw]))?(?::(?P<format>[^%]*%.*))?")
_STEP_REFERENCE = re.compile(r"(?P<step>[\w-]+)\.(?P<fact>.*)")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_STEP_ATTRIBUTES = ("output", "state", "id", "error", "counters.GROUP.NAME")
# C's strftime pads a field to any requested width.
_WIDE_FIELD = re.compile(r"%%|%[-_0^#+]*([1-9]\d)")
_HIVE_VARIABLE = re.compile(r"(hivevar|hiveconf|system|env):.*")


@dataclass(frozen=True)
class StepResult:
    """The outcome of a finished step."""

    output: str
    state: str
    id: str
    error: str
    counters: Counters
    kind: str
    # Returns the `summary` of the step's job, which is empty unless that has succeeded.
    get_summary: Callable[[], Mapping[str, Any]] = dict


@dataclass(frozen=True)
class ReferenceScope:
    parameters: Mapping[str, str]
    get_step_result: Callable[[str], StepResult | None] = field(default=lambda name: None)
    step_names: Collection[str] = ()

    def resolve(self, expression: str, script_variables: Collection[str] | None = None) -> str | None:
        """Return None for a variable of the command's or script's language, such as one in `script_variables`."""
        name = re.split(r"\W", expression, maxsplit=1)[0]
        if script_variables is not None and (name in script_variables or _HIVE_VARIABLE.fullmatch(expression)):
            return None
        if match := _STEP_REFERENCE.fullmatch(expression):
            return self._resolve_step_attribute(match["step"], match["fact"])
        if name in self.parameters:
            if not (parts := _PARAMETER.fullmatch(expression)):
                raise _build_reference_error(
                    expression, f"A parameter is written ${{{name}}}, a time ${{{name}-1d:%Y/%m/%d}}."
                )
            return _format_parameter(self.parameters[name], parts)
        if script_variables is not None and (expression.isupper() or not expression.isidentifier()):
            return None
        raise _build_reference_error(
            expression, f"There is no such parameter. {format_suggestion(name, self.parameters)}"
        )

    def _resolve_step_attribute(self, step: str, attribute: str) -> str:
        if not (result := self.get_step_result(step)):
            hint = f" {format_suggestion(step, self.step_names)}" if self.step_names else ""
            raise _build_reference_error(f"{step}.{attribute}", f"There is no such step.{hint}")
        if attribute in _STEP_ATTRIBUTES[:-1]:
            return str(getattr(result, attribute))
        if not re.fullmatch(r"counters\..+\..+", attribute):
            raise _build_reference_error(f"{step}.{attribute}", f"A step has: {', '.join(_STEP_ATTRIBUTES)}.")
        # Both a group and a name may contain dots. A counter that was never incremented is 0.
        counters = {
            f"counters.{group}.{name}": count
            for group, names in result.counters.items()
            for name, count in names.items()
        }
        if attribute in counters:
            return str(counters[attribute])
        try:
            read_counter = find_hadoop_counter(attribute.removeprefix("counters."), result.kind)
        except LookupError as error:
            raise _build_reference_error(f"{step}.{attribute}", str(error)) from None
        return str(read_counter(result.get_summary()) if read_counter else 0)


def resolve_parameters(parameters: Mapping[str, str | None]) -> dict[str, str]:
    """Add `time`, and substitute it into the other values, as in `day: ${time:%F}`."""
    if missing := [name for name, value in parameters.items() if value is None and name != TIME_PARAMETER]:
        raise InvalidRequestError(f"The parameter {missing[0]!r} has no default. Give it a value.", "parameters")
    time_scope = ReferenceScope(
        {TIME_PARAMETER: parameters.get(TIME_PARAMETER) or datetime.now(UTC).isoformat(timespec="seconds")}
    )

    def substitute_time(match: re.Match[str]) -> str:
        parts = _PARAMETER.fullmatch(match["inside"])
        is_time = parts and parts["name"] == TIME_PARAMETER and not match["escape"]
        return (is_time and time_scope.resolve(match["inside"])) or match[0]

    return {name: REFERENCE.sub(substitute_time, value or "") for name, value in parameters.items()} | {
        **time_scope.parameters
    }


def find_references(data: Any) -> Iterator[str]:
    """Yield the expression of each `${...}` in every string of JSON-like `data`."""
    if isinstance(data, str):
        yield from (match["inside"] for match in REFERENCE.finditer(data) if not match["escape"])
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from find_references(item)


def get_referenced_step(expression: str) -> str | None:
    return match["step"] if (match := _STEP_REFERENCE.fullmatch(expression)) else None


def _format_parameter(value: str, parts: re.Match[str]) -> str:
    if not parts["shift"] and not parts["format"]:
        return value
    if any(_WIDE_FIELD.findall(parts["format"] or "")):
        raise _build_reference_error(parts[0], "A field of a time is at most 9 wide. Write a percent sign as %%.")
    try:
        timestamp = datetime.fromisoformat(value)
        if parts["shift"]:
            timestamp += timedelta(**{_UNITS[parts["unit"]]: int(parts["shift"])})
        return timestamp.strftime(parts["format"]) if parts["format"] else timestamp.isoformat()
    except (ValueError, OverflowError):
        raise InvalidRequestError(
            f"${{{parts[0]}}} needs a time such as 2030-01-31T06:00:00+01:00, and has {value[:100]!r}."
        ) from None


def _build_reference_error(expression: str, cause: str) -> InvalidRequestError:
    text = f"${{{expression[:200]}}}"
    return InvalidRequestError(f"{text} cannot be resolved. {cause} For the text itself, write ${text}.")
