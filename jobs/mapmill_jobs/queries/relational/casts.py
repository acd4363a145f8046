"""Pig's rules for casting values and formatting them as text."""

from collections.abc import Sequence
from dataclasses import replace

from mapmill_jobs.queries.relational.parser import CompileError
from mapmill_jobs.queries.relational.values import (
    BOOLEAN,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    NULL,
    NUMBER,
    NUMERIC_TYPES,
    TEXT,
    UNTYPED,
    Row,
    Type,
    Value,
    bind_operands,
    generate_name,
)
from mapmill_jobs.queries.sql_quoting import quote_literal

TYPES = {type.name: type for type in (UNTYPED, TEXT, BOOLEAN, INT, LONG, FLOAT, DOUBLE)} | {"string": TEXT}
# An int is stored in 64 bits so that it can wrap around as in Java. DuckDB's INTEGER would raise an error.
SQL_TYPES = {
    **dict.fromkeys([UNTYPED, TEXT], "VARCHAR"),
    **dict.fromkeys([INT, LONG], "BIGINT"),
    **dict.fromkeys([DOUBLE, NUMBER], "DOUBLE"),
    FLOAT: "FLOAT",
    BOOLEAN: "BOOLEAN",
}
# Unparsable text becomes null.
_FROM_TEXT = {
    INT: "pig_int({})",
    LONG: "pig_long({})",
    FLOAT: "pig_double({})::FLOAT",
    DOUBLE: "pig_double({})",
    NUMBER: "pig_double({})",
    BOOLEAN: "CASE lower({}) WHEN 'true' THEN true WHEN 'false' THEN false END",
}
_JOIN_WITH_COMMAS = "array_to_string({}, ',')"
_BITS = {INT: 31, LONG: 63}


def get_type_by_name(name: str) -> Type:
    if name.lower() not in TYPES:
        raise CompileError(f"The type {name!r} is not supported. Use one of: {', '.join(TYPES)}.")
    return TYPES[name.lower()]


def get_parse_template(type: Type) -> str:
    """Return SQL that parses text as `type`, with `{}` for the text."""
    return _FROM_TEXT.get(type, "{}")


def cast_value(value: Value, type: Type) -> Value:
    sql, source = value.sql, value.type
    if source == type:
        return value
    if source == NULL:
        sql = f"NULL::{SQL_TYPES[type]}" if type in SQL_TYPES else "NULL"
    elif source not in SQL_TYPES or type not in SQL_TYPES:
        if _get_type_shape(source) != _get_type_shape(type):
            raise CompileError(f"A {source.name} cannot be cast to a {type.name}. Use FLATTEN, or an aggregate.")
    elif type in (TEXT, UNTYPED):
        sql = as_text(value)
    elif source in (TEXT, UNTYPED):
        sql = bind_operands(lambda text: _parse_text(text, type), [value]).sql
    elif type == BOOLEAN:
        sql = f"({sql} <> 0)"
    elif (source, type) == (LONG, INT):
        sql = wrap_to_int32(sql)
    elif type in _BITS and source in (FLOAT, DOUBLE, NUMBER):
        sql = fill_template(f"java_truncated({{}}, {1 << _BITS[type]})", value)
    else:
        sql = f"({sql})::{SQL_TYPES[type]}"
    return replace(value, sql=sql, type=type, constant=None)


def _parse_text(text: Value, type: Type) -> Value:
    def build_cast(sql: str) -> str:
        return get_parse_template(type).replace("{}", sql)

    watcher = text.watcher
    return Value(watcher.watch_cast(build_cast, text.sql, type.name) if watcher else build_cast(text.sql), type)


def fill_template(template: str, value: Value) -> str:
    """Put `value` in place of `{}`, for a `template` that repeats it, perhaps inside a macro."""
    return bind_operands(lambda operand: Value(template.replace("{}", operand.sql), value.type), [value]).sql


def wrap_to_int32(sql: str) -> str:
    return f"(((({sql}) + {1 << 31}) & {(1 << 32) - 1}) - {1 << 31})"


def find_common_type(values: Sequence[Value]) -> Type:
    """Return the type to which all of `values` can be implicitly cast."""
    types = list(dict.fromkeys(value.type for value in values if value.type not in (NULL, UNTYPED)))
    if not types:
        return UNTYPED
    if all(type in NUMERIC_TYPES for type in types):
        return max(types, key=NUMERIC_TYPES.index)
    if len(set(map(_get_type_shape, types))) > 1:
        texts = [value for value in values if value.type == TEXT and value.name]
        cause = f"The types {types[0].name} and {types[1].name} are incompatible."
        raise (TextColumnError(cause, texts[0]) if texts else CompileError(f"{cause} Cast one, as in (long) x."))
    return types[0]


def cast_to_common_type(values: Sequence[Value]) -> list[Value]:
    type = find_common_type(values)
    return [cast_value(value, type) for value in values]


def as_number(value: Value) -> Value:
    if value.type in (UNTYPED, NULL):
        return cast_value(value, DOUBLE)
    if value.type not in NUMERIC_TYPES:
        cause = f"A number is needed here, not a {value.type.name}."
        raise TextColumnError(cause, value) if value.type == TEXT and value.name else CompileError(cause)
    return value


def as_string(value: Value) -> str:
    if value.type not in (TEXT, UNTYPED, NULL):
        raise CompileError(f"A string is needed here, not a {value.type.name}. Cast it, as in (chararray) x.")
    return cast_value(value, TEXT).sql


def as_condition(value: Value) -> str:
    if value.type not in (BOOLEAN, UNTYPED, NULL):
        raise CompileError(f"A condition is needed here, such as x > 0, not a {value.type.name}.")
    return cast_value(value, BOOLEAN).sql


class TextColumnError(CompileError):
    """A text column is used where another type is needed."""

    def __init__(self, cause: str, column: Value) -> None:
        self.column_name = name = column.name.rpartition("::")[2]
        super().__init__(
            f"{cause} {name!r} is text: give it a type in the schema, as in {name}:double, or cast it: (double) {name}."
        )


def as_text(value: Value) -> str:
    """Return SQL that formats `value` as Pig does. Null stays null."""
    sql, type = value.sql, value.type
    if type.name == "tuple":
        return f"CASE WHEN {sql} IS NOT NULL THEN '(' || {join_fields(Row.from_tuple(type, sql), ',')} || ')' END"
    if type.name == "bag":
        element = Value(generate_name(), type._replace(name="tuple"))
        texts = f"list_transform({sql}, lambda {element.sql}: {as_text(element)})"
        return f"('{{' || {fill_template(_JOIN_WITH_COMMAS, Value(texts, TEXT))} || '}}')"
    if type in (FLOAT, DOUBLE):
        return fill_template("java_text({})", value)
    if type == NUMBER:
        return f"regexp_replace(({sql})::VARCHAR, '\\.0$', '')"
    return sql if type in (TEXT, UNTYPED) else f"({sql})::VARCHAR"


def build_text_list(row: Row) -> str:
    """Return SQL for a list of the fields of `row` as text."""
    return row.schemaless_fields or f"[{', '.join(map(as_text, row.values))}]"


def join_fields(row: Row, delimiter: str) -> str:
    if row.schemaless_fields:
        return f"pig_joined({row.schemaless_fields}, {quote_literal(delimiter)})"
    return f"concat({f', {quote_literal(delimiter)}, '.join(map(as_text, row.values))})"


def _get_type_shape(type: Type) -> object:
    """Return the structure of `type` without member names."""
    return type.name, tuple(_get_type_shape(member) for _, member in type.members or ())
