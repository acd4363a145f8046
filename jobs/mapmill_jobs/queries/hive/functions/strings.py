"""String functions that concatenate or use a pattern."""

import re

from mapmill_jobs.queries import regexes
from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.functions.arguments import Function, coerce_argument, require_constant
from mapmill_jobs.queries.hive.values.casts import cast_value
from mapmill_jobs.queries.hive.values.serialization import join_strings
from mapmill_jobs.queries.hive.values.templates import build_map, fill_null_propagating, fill_template, transform_list
from mapmill_jobs.queries.hive.values.types import BOOLEAN, STRING, Value, make_array_type, make_map_type
from mapmill_jobs.queries.sql_quoting import quote_literal


def _compile_concat(first: Value, *others: Value) -> Value:
    return Value(f"({' || '.join(coerce_argument(value, STRING) for value in (first, *others))})", STRING)


def _compile_concat_ws(separator: Value, first: Value, *others: Value) -> Value:
    # A NULL argument is skipped, but a NULL array element becomes 'null'.
    lists = (
        transform_list(cast_value(value, make_array_type(STRING)).sql, "coalesce(w, 'null')", "w")
        if value.type.member_types
        else f"[{coerce_argument(value, STRING)}]"
        for value in (first, *others)
    )
    words = f"list_filter(flatten([{', '.join(lists)}]), lambda w: w IS NOT NULL)"
    return Value(fill_null_propagating(join_strings("$1", "$0"), coerce_argument(separator, STRING), words), STRING)


def _compile_pattern(pattern: Value) -> regexes.Regex:
    return regexes.translate_regex(require_constant(pattern, str, "regular expression"))


def _reject_empty_matches(pattern: Value) -> None:
    # Java and RE2 differ on the positions of empty matches.
    if _compile_pattern(pattern).can_be_empty:
        raise HiveCompileError(
            f"The regular expression {pattern.constant!r} can match an empty string, which is not supported "
            "here. Use + in place of *, and write a literal | as \\\\|."
        )


def compile_rlike(text: Value, pattern: Value) -> Value:
    if pattern.constant == "":
        return Value(fill_null_propagating("false", text.sql), BOOLEAN)
    return Value(
        f"regexp_matches({coerce_argument(text, STRING)}, {quote_literal(_compile_pattern(pattern).text)})", BOOLEAN
    )


def compile_like(text: Value, pattern: Value) -> Value:
    if isinstance(pattern.constant, str) and "\\" not in pattern.constant:
        return Value(f"({coerce_argument(text, STRING)} LIKE {pattern.sql})", BOOLEAN)
    # A backslash escapes only % and _.
    template = r"$0 LIKE replace(replace(replace($1, '\', '\\'), '\\_', '\_'), '\\%', '\%') ESCAPE '\'"
    return Value(fill_template(template, coerce_argument(text, STRING), coerce_argument(pattern, STRING)), BOOLEAN)


def _compile_split(text: Value, pattern: Value) -> Value:
    if pattern.constant == "":
        sql = fill_null_propagating("list_append(regexp_extract_all($0, '(?s).'), '')", coerce_argument(text, STRING))
        return Value(sql, make_array_type(STRING))
    _reject_empty_matches(pattern)
    if literal_match := re.fullmatch(r"([\w\s,;:/=@#&~-]+)|\\([^\w\s])", pattern.constant):
        return Value(
            f"string_split({coerce_argument(text, STRING)}, {quote_literal(literal_match[1] or literal_match[2])})",
            make_array_type(STRING),
        )
    return Value(
        f"string_split_regex({coerce_argument(text, STRING)}, {quote_literal(_compile_pattern(pattern).text)})",
        make_array_type(STRING),
    )


def _compile_regexp_extract(text: Value, pattern: Value, index: Value | None = None) -> Value:
    regex, group = _compile_pattern(pattern), require_constant(index, int, "group's number") if index else 1
    if not 0 <= group <= regex.group_count:
        raise HiveCompileError(f"The regular expression has no group {group}. Group 0 is the whole match.")
    # No match returns an empty string, but a group that does not participate in the match returns NULL.
    template = f"list_append(regexp_extract_all($0, $1, {group}), '')[1]"
    return Value(fill_null_propagating(template, coerce_argument(text, STRING), quote_literal(regex.text)), STRING)


def _compile_regexp_replace(text: Value, pattern: Value, replacement: Value) -> Value:
    regex = _compile_pattern(pattern)
    if replacement.constant != "" and pattern.constant not in ("^", "$"):
        _reject_empty_matches(pattern)
    rewrite = quote_literal(
        regexes.translate_replacement(require_constant(replacement, str, "replacement"), regex.group_count)
    )
    return Value(
        f"regexp_replace({coerce_argument(text, STRING)}, {quote_literal(regex.text)}, {rewrite}, 'g')", STRING
    )


def _compile_str_to_map(text: Value, entry_separator: Value | None = None, key_separator: Value | None = None) -> Value:
    key_separator = key_separator or Value("", STRING, ":")
    _reject_empty_matches(key_separator)
    pairs, key_pattern = (
        _compile_split(text, entry_separator or Value("", STRING, ",")).sql,
        _compile_pattern(key_separator).text,
    )
    keys = transform_list("$0", "string_split_regex(pair, $1)[1]", "pair")
    values = transform_list("$0", "if(regexp_matches(pair, $1), regexp_replace(pair, $2, ''), NULL)", "pair")
    entries = fill_template(
        f"[{keys}, {values}]", pairs, quote_literal(key_pattern), quote_literal(f"^(?s:.*?)(?:{key_pattern})")
    )
    return Value(fill_template(build_map("$0[1]", "$0[2]", last_wins=True), entries), make_map_type(STRING, STRING))


FUNCTIONS: dict[str, Function] = {
    "concat": _compile_concat,
    "concat_ws": _compile_concat_ws,
    "split": _compile_split,
    "regexp_extract": _compile_regexp_extract,
    "regexp_replace": _compile_regexp_replace,
    "str_to_map": _compile_str_to_map,
}
