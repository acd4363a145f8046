"""Date functions that take a pattern or a unit."""

import re

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.functions.arguments import Function, coerce_argument, require_constant
from mapmill_jobs.queries.hive.values.types import BIGINT, DATE, STRING, TIMESTAMP, Value
from mapmill_jobs.queries.sql_quoting import quote_literal

_DEFAULT_TIME_PATTERN = Value("", STRING, "yyyy-MM-dd HH:mm:ss")
_UNITS = {"MONTH MON MM": "month", "QUARTER Q": "quarter", "YEAR YYYY YY": "year"}
_STRFTIME_CODES = {
    "yyyy": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%-m",
    "dd": "%d",
    "d": "%-d",
    "a": "%p",
    "HH": "%H",
    "H": "%-H",
    "hh": "%I",
    "h": "%-I",
    "mm": "%M",
    "m": "%-M",
    "ss": "%S",
    "s": "%-S",
    "SSS": "%g",
    "EEEE": "%A",
    "EEE": "%a",
    "EE": "%a",
    "E": "%a",
    "DDD": "%j",
    "D": "%-j",
}


def _translate_date_pattern(java_pattern: str, *, for_parsing: bool) -> str:
    # Java and DuckDB parse a two-digit year into different centuries.
    codes = _STRFTIME_CODES | ({"Z": "%z"} if for_parsing else {"Z": "+0000", "yy": "%y"})

    def translate_match(match: re.Match[str]) -> str:
        if not match[1]:
            return (match[0][1:-1] or "'" if match[0][0] == "'" else match[0]).replace("%", "%%")
        if match[0] not in codes:
            raise HiveCompileError(f"In a date pattern, {match[0]!r} is not supported. Use: {', '.join(codes)}.")
        return codes[match[0]]

    return re.sub(r"([A-Za-z])\1*|'[^']*'|%", translate_match, java_pattern)


def _format_time(time: str, pattern: Value) -> Value:
    translated = _translate_date_pattern(require_constant(pattern, str, "date pattern"), for_parsing=False)
    return Value(f"strftime({time}, {quote_literal(translated)})", STRING)


def _compile_from_unixtime(seconds: Value, pattern: Value = _DEFAULT_TIME_PATTERN) -> Value:
    return _format_time(f"make_timestamp({coerce_argument(seconds, BIGINT)} * 1000000)", pattern)


def _compile_unix_timestamp(time: Value | None = None, pattern: Value = _DEFAULT_TIME_PATTERN) -> Value:
    time = time or Value("now()", TIMESTAMP)
    sql = coerce_argument(time, TIMESTAMP)
    if time.type.name == "string":
        translated = _translate_date_pattern(require_constant(pattern, str, "date pattern"), for_parsing=True)
        sql = f"try_strptime({time.sql}, {quote_literal(translated)})"
    return Value(f"floor(epoch({sql}))::BIGINT", BIGINT)


def _compile_trunc(day: Value, unit: Value) -> Value:
    for names, part in _UNITS.items():
        if unit.constant in names.split():
            return Value(f"date_trunc('{part}', {coerce_argument(day, DATE)})::DATE::VARCHAR", STRING)
    raise HiveCompileError("trunc takes a date, and 'MM', 'Q' or 'YY'.")


FUNCTIONS: dict[str, Function] = {
    "date_format": lambda time, pattern: _format_time(coerce_argument(time, TIMESTAMP), pattern),
    "from_unixtime": _compile_from_unixtime,
    "unix_timestamp": _compile_unix_timestamp,
    "trunc": _compile_trunc,
}
