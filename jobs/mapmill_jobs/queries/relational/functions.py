"""Pig's built-in functions. Their parameter names appear in the error for a wrong argument count."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial
from inspect import signature

from mapmill_jobs.queries import regexes
from mapmill_jobs.queries.relational import bags
from mapmill_jobs.queries.relational.casts import as_number, as_string, build_text_list, cast_to_common_type, cast_value
from mapmill_jobs.queries.relational.parser import CompileError
from mapmill_jobs.queries.relational.values import (
    BOOLEAN,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    NUMBER,
    SCHEMALESS_TUPLE,
    TEXT,
    UNTYPED,
    Row,
    Type,
    Value,
    bind_operands,
)
from mapmill_jobs.queries.sql_quoting import quote_literal

Function = Callable[..., Value]

_TOKEN_DELIMITERS = ' ",()*'
_JAVA_SPACE = quote_literal("".join(map(chr, range(1, 33))))


def compile_call(name: str, arguments: Sequence[Value]) -> Value:
    if not (function := _FUNCTIONS.get(name.upper())):
        close_matches = get_close_matches(name.upper(), _FUNCTIONS, n=1)
        hint = f"Did you mean {close_matches[0]}?" if close_matches else "docs/pig.md lists those that are."
        raise CompileError(f"The function {name} is not supported. {hint}")
    try:
        signature(function).bind(*arguments)
    except TypeError:
        expected = ", ".join(parameter.replace("_", " ") for parameter in signature(function).parameters)
        raise CompileError(f"{name} takes: {expected}.") from None
    return bind_operands(function, arguments)


def compile_pattern(value: Value) -> regexes.Regex:
    return regexes.translate_regex(_require_constant(value))


def _require_constant(value: Value) -> str:
    if value.constant is None:
        raise CompileError("A string literal is needed here, not an expression.")
    return value.constant


def _require_integer(value: Value) -> str:
    if value.type not in (INT, LONG, UNTYPED):
        raise CompileError(f"An integer is needed here, not a {value.type.name}.")
    return cast_value(value, LONG).sql


def _make_text_function(template: str, type: Type = TEXT) -> Function:
    return lambda text: Value(template.replace("{}", as_string(text)), type)


def _make_text_predicate(template: str) -> Function:
    return lambda text, other: Value(template.format(as_string(text), as_string(other)), BOOLEAN)


def _make_number_function(template: str) -> Function:
    def compile_function(number: Value) -> Value:
        type = NUMBER if number.type == NUMBER else DOUBLE
        return Value(template.replace("{}", cast_value(as_number(number), type).sql), type)

    return compile_function


def _compile_size(value: Value) -> Value:
    if value.type.name == "bag":
        return Value(f"len({value.sql})", LONG)
    if value.type.name == "tuple":
        return Value(f"len({build_text_list(Row.from_tuple(value.type, value.sql))})", LONG)
    # Java counts a character outside the Basic Multilingual Plane as two.
    sizes = {TEXT: "length(regexp_replace({}, '[\\x{10000}-\\x{10FFFF}]', '..', 'g'))", UNTYPED: "strlen({})"}
    return Value(sizes.get(value.type, "if({} IS NULL, NULL, 1)").replace("{}", value.sql), LONG)


def _compile_tokenize(text: Value, delimiters: Value | None = None) -> Value:
    first, *others = list((_require_constant(delimiters) if delimiters else _TOKEN_DELIMITERS) or "\n")
    sql = as_string(text)
    for other in others:
        sql = f"replace({sql}, {quote_literal(other)}, {quote_literal(first)})"
    tokens = f"list_filter(string_split({sql}, {quote_literal(first)}), lambda token: token <> '')"
    bag = f"list_transform({tokens}, lambda token: {{'f0': token}})"
    return Value(bag, Type("bag", (("token", TEXT),)), f"bag_of_tokenTuples_from_{text.name or 'null'}")


def _compile_concat(text: Value, other: Value, *more: Value) -> Value:
    parts = (text, other, *more)
    type = UNTYPED if all(part.type == UNTYPED for part in parts) else TEXT
    return Value(f"({' || '.join(map(as_string, parts))})", type)


def _compile_substring(text: Value, start: Value, end: Value) -> Value:
    sql, first, last = as_string(text), _require_integer(start), _require_integer(end)
    is_in_range = f"{first} BETWEEN 0 AND least({last}, length({sql}))"
    return Value(f"CASE WHEN {is_in_range} THEN substring({sql}, {first} + 1, {last} - {first}) END", TEXT)


def _compile_index_of(text: Value, part: Value, start: Value | None = None) -> Value:
    skipped = f"greatest({_require_integer(start)}, 0)" if start else "0"
    position = f"strpos(substring({as_string(text)}, {skipped} + 1), {as_string(part)})"
    return Value(f"if({position} = 0, -1, {position} - 1 + {skipped})", INT)


def _compile_replace(text: Value, regex: Value, replacement: Value) -> Value:
    old = compile_pattern(regex)
    new = regexes.translate_replacement(_require_constant(replacement), old.group_count)
    return Value(f"regexp_replace({as_string(text)}, {quote_literal(old.text)}, {quote_literal(new)}, 'g')", TEXT)


def _compile_regex_extract(text: Value, regex: Value, group: Value) -> Value:
    if not group.sql.isdecimal() or int(group.sql) > min(compile_pattern(regex).group_count, 9):
        raise CompileError("The last argument is the number of one of the pattern's first nine groups, or 0.")
    return Value(
        f"regexp_extract_all({as_string(text)}, {quote_literal(compile_pattern(regex).text)}, {group.sql})[1]", TEXT
    )


def _compile_regex_extract_all(text: Value, regex: Value) -> Value:
    sql, anchored_pattern = as_string(text), quote_literal(f"^(?:{compile_pattern(regex).text})$")
    groups = [
        f"regexp_extract_all({sql}, {anchored_pattern}, {index + 1})[1]"
        for index in range(compile_pattern(regex).group_count)
    ]
    return Value(
        f"CASE WHEN regexp_matches({sql}, {anchored_pattern}) THEN [{', '.join(groups)}]::VARCHAR[] END",
        SCHEMALESS_TUPLE,
    )


def _compile_strsplit(text: Value, regex: Value | None = None, limit: Value | None = None) -> Value:
    if regex and compile_pattern(regex).can_be_empty:
        raise CompileError("A pattern that can match an empty string is not supported here.")
    sql, separator = as_string(text), compile_pattern(regex).text if regex else r"\s"
    parts = f"regexp_split_to_array({sql}, {quote_literal(separator)})"
    if limit and not re.fullmatch(r"-?[0-9]{1,3}", limit.sql):
        raise CompileError("The limit must be an integer literal below 1000.")
    if (max_parts := int(limit.sql) if limit else 0) == 0:
        # As in Java, trailing empty strings are dropped.
        last = f"list_max(list_transform({parts}, lambda part, n: if(part <> '' OR {sql} = '', n, 0)))"
        parts = f"{parts}[1:{last}]"
    elif max_parts > 0:
        rest = f"regexp_replace({sql}, {quote_literal(f'^(?:(?s:.*?)(?:{separator})){{{max_parts - 1}}}')}, '')"
        parts = f"if(len({parts}) > {max_parts}, list_append({parts}[1:{max_parts - 1}], {rest}), {parts})"
    return Value(parts, SCHEMALESS_TUPLE)


def _compile_abs(number: Value) -> Value:
    return Value(f"abs({as_number(number).sql})", as_number(number).type)


def _compile_round(number: Value) -> Value:
    half_up = Value(f"floor({cast_value(as_number(number), DOUBLE).sql} + 0.5)", DOUBLE)
    return cast_value(half_up, INT if number.type == FLOAT else LONG)


def _compile_round_to(number: Value, digits: Value) -> Value:
    if not digits.sql.isdecimal() or int(digits.sql) > 15:
        raise CompileError("The number of digits must be an integer literal from 0 to 15.")
    type = number.type if number.type in (FLOAT, NUMBER) else DOUBLE
    rounded = Value(f"pig_round_to({cast_value(as_number(number), type).sql}, {digits.sql})", DOUBLE)
    return cast_value(rounded, type)


def _compile_to_bag(value: Value, *more: Value) -> Value:
    tuples = [
        item if item.type.name == "tuple" else Row([item]).as_tuple() for item in cast_to_common_type([value, *more])
    ]
    type = tuples[0].type
    unnamed = type._replace(members=type.members and tuple(("", member) for _, member in type.members))
    return Value(f"[{', '.join(item.sql for item in tuples)}]", bags.make_bag_type(unnamed))


def _compile_bag_to_string(bag: Value, delimiter: Value | None = None) -> Value:
    texts = bags.project_bag(bag, lambda row: [Value(build_text_list(row), SCHEMALESS_TUPLE)])
    fields = f"flatten(list_transform({texts.sql}, lambda texts: texts.f0))"
    non_null_fields = f"list_transform({fields}, lambda text: coalesce(text, 'null'))"
    return Value(
        f"array_to_string({non_null_fields}, {quote_literal(_require_constant(delimiter) if delimiter else '_')})", TEXT
    )


AGGREGATES: dict[str, Function] = {
    "COUNT": bags.build_count,
    "COUNT_STAR": bags.build_count_star,
    "SUM": bags.build_sum,
    "AVG": bags.build_average,
    "MIN": partial(bags.build_min_or_max, "min"),
    "MAX": partial(bags.build_min_or_max, "max"),
}
_FUNCTIONS: dict[str, Function] = {
    **AGGREGATES,
    "ISEMPTY": lambda bag: Value(f"({bags.build_count_star(bag).sql} = 0)", BOOLEAN),
    "SIZE": _compile_size,
    "TOTUPLE": lambda value, *more: Row([value, *more]).as_tuple(),
    "TOBAG": _compile_to_bag,
    "BAGTOSTRING": _compile_bag_to_string,
    "TOKENIZE": _compile_tokenize,
    "CONCAT": _compile_concat,
    "UPPER": _make_text_function("upper(replace({}, 'ß', 'SS'))"),
    "LOWER": _make_text_function("lower({})"),
    "TRIM": _make_text_function(f"trim({{}}, {_JAVA_SPACE})"),
    "LTRIM": _make_text_function("ltrim({}, ' ')"),
    "RTRIM": _make_text_function("rtrim({}, ' ')"),
    "STARTSWITH": _make_text_predicate("starts_with({}, {})"),
    "ENDSWITH": _make_text_predicate("ends_with({}, {})"),
    "EQUALSIGNORECASE": _make_text_predicate("(lower({}) = lower({}))"),
    "SUBSTRING": _compile_substring,
    "INDEXOF": _compile_index_of,
    "REPLACE": _compile_replace,
    "REGEX_EXTRACT": _compile_regex_extract,
    "REGEX_EXTRACT_ALL": _compile_regex_extract_all,
    "STRSPLIT": _compile_strsplit,
    "ABS": _compile_abs,
    "ROUND": _compile_round,
    "ROUND_TO": _compile_round_to,
    **{name: _make_number_function(f"{name}({{}})") for name in ("CEIL", "FLOOR", "EXP")},
    # DuckDB would fail outside their domains.
    "SQRT": _make_number_function("if({} < 0, 'NaN'::DOUBLE, sqrt({}))"),
    **{
        name: _make_number_function(
            f"CASE WHEN {{}} < 0 THEN 'NaN'::DOUBLE WHEN {{}} = 0 THEN '-inf' ELSE {sql}({{}}) END"
        )
        for name, sql in (("LOG", "ln"), ("LOG10", "log10"))
    },
}
