"""Functions with fixed argument and result types, each defined by one SQL template."""

import re
from functools import partial

from mapmill_jobs.queries.hive.functions.arguments import Function, build_argument_count_error, coerce_argument
from mapmill_jobs.queries.hive.values.serialization import join_strings
from mapmill_jobs.queries.hive.values.templates import fill_null_propagating, fill_template, transform_list
from mapmill_jobs.queries.hive.values.types import DATE, DOUBLE, INT, STRING, TIMESTAMP, Type, Value

_SUBSTR = "if(abs($1::BIGINT) > length($0), '', substr($0, if($1 = 0, 1, $1){}))"
_PAD = "CASE WHEN $1 >= 0 AND ($2 <> '' OR $1 <= length($0)) THEN {}($0, $1, $2) END"
_MONTHS = "(year($0) - year($1)) * 12 + month($0) - month($1)"
# Names, parameter types, result type, SQL. Each returns NULL if any argument is NULL.
_FUNCTION_TEMPLATES = (
    ("length char_length character_length", "string", INT, "length($0)"),
    ("octet_length", "string", INT, "strlen($0)"),
    ("upper ucase", "string", STRING, "upper(replace($0, 'ß', 'SS'))"),
    ("lower lcase", "string", STRING, "lower($0)"),
    (
        "initcap",
        "string",
        STRING,
        join_strings(transform_list(r"regexp_extract_all($0, '\S+|\s+')", "upper(w[1]) || lower(w[2:])", "w"), "''"),
    ),
    *((name, "string", STRING, f"{name}($0, ' ')") for name in ("trim", "ltrim", "rtrim")),
    ("reverse", "string", STRING, join_strings("list_reverse(regexp_extract_all($0, '(?s).'))", "''")),
    ("substr substring", "string int", STRING, _SUBSTR.format("")),
    ("substr substring", "string int int", STRING, _SUBSTR.format(", greatest($2, 0)")),
    (
        "substring_index",
        "string string int",
        STRING,
        "if($1 = '' OR $2 = 0, '', array_to_string(if($2 > 0, string_split($0, $1)[:$2], "
        "string_split($0, $1)[greatest(len(string_split($0, $1)) + $2 + 1, 1):]), $1))",
    ),
    ("instr", "string string", INT, "strpos($0, $1)"),
    ("locate", "string string", INT, "strpos($1, $0)"),
    ("locate", "string string int", INT, "if($2 < 1 OR strpos($1[$2:], $0) = 0, 0, strpos($1[$2:], $0) + $2 - 1)"),
    ("find_in_set", "string string", INT, "coalesce(list_position(string_split($1, ','), $0), 0)"),
    *((name, "string int string", STRING, _PAD.format(name)) for name in ("lpad", "rpad")),
    *((name, "string string string", STRING, f"{name}($0, $1, $2)") for name in ("replace", "translate")),
    ("repeat", "string int", STRING, "repeat($0, $1)"),
    ("space", "int", STRING, "repeat(' ', $0)"),
    ("md5", "string", STRING, "md5($0)"),
    ("sha1 sha", "string", STRING, "sha1($0)"),
    ("sqrt", "double", DOUBLE, "CASE WHEN $0 >= 0 THEN sqrt($0) END"),
    *((name, "double", DOUBLE, f"CASE WHEN $0 > 0 THEN {name}($0) END") for name in ("ln", "log10")),
    ("log", "double", DOUBLE, "CASE WHEN $0 > 0 THEN ln($0) END"),
    ("log2", "double", DOUBLE, "CASE WHEN $0 > 0 THEN ln($0) / ln(2) END"),
    ("log", "double double", DOUBLE, "CASE WHEN $0 > 1 AND $1 > 0 THEN ln($1) / ln($0) END"),
    ("pow power", "double double", DOUBLE, "pow($0, $1)"),
    *((name, "double", DOUBLE, f"{name}($0)") for name in ("exp", "sin", "cos", "tan", "asin", "acos", "atan")),
    ("degrees", "double", DOUBLE, "$0 * 180 / pi()"),
    ("radians", "double", DOUBLE, "$0 / 180 * pi()"),
    ("sign", "double", DOUBLE, "sign($0)"),
    ("pi", "", DOUBLE, "pi()"),
    ("e", "", DOUBLE, "exp(1)"),
    ("rand", "", DOUBLE, "random()"),
    ("to_date", "date", DATE, "$0"),
    *((name, "date", INT, f"{name}($0)") for name in ("year", "quarter", "month", "weekofyear")),
    ("day dayofmonth", "date", INT, "day($0)"),
    ("dayofweek", "date", INT, "dayofweek($0) + 1"),
    *((name, "timestamp", INT, f"{name}($0)") for name in ("hour", "minute", "second")),
    ("datediff", "date date", INT, "$0 - $1"),
    ("date_add", "date int", DATE, "$0 + $1"),
    ("date_sub", "date int", DATE, "$0 - $1"),
    ("last_day", "date", STRING, "last_day($0)"),
    (
        "add_months",
        "date int",
        STRING,
        "if($0 = last_day($0), last_day($0 + to_months($1)), ($0 + to_months($1))::DATE)",
    ),
    (
        "months_between",
        "timestamp timestamp",
        DOUBLE,
        f"{_MONTHS} + if(day($0) = day($1) OR ($0::DATE = last_day($0) AND $1::DATE = last_day($1)), 0, "
        "(floor(epoch($0 - date_trunc('month', $0))) - floor(epoch($1 - date_trunc('month', $1)))) / 2678400)"
        "::DECIMAL(18, 8)",
    ),
    ("current_date", "", DATE, "current_date"),
    ("current_timestamp", "", TIMESTAMP, "date_trunc('millisecond', now()::TIMESTAMP)"),
)


def _compile_template_function(name: str, *values: Value) -> Value:
    for names, parameters, result, template in _FUNCTION_TEMPLATES:
        if name in names.split() and len(values) == len(parameters.split()):
            arguments = [
                coerce_argument(value, Type(type_name))
                for value, type_name in zip(values, parameters.split(), strict=True)
            ]
            # These templates would not propagate NULL.
            needs_guard = re.search(r"\b(if|coalesce)\(|^CASE", template)
            return Value(
                f"{(fill_null_propagating if needs_guard else fill_template)(template, *arguments)}::{result.sql}",
                result,
            )
    raise build_argument_count_error(name, values)


FUNCTIONS: dict[str, Function] = {
    name: partial(_compile_template_function, name) for names, *_ in _FUNCTION_TEMPLATES for name in names.split()
}
