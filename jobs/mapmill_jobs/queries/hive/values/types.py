"""Hive's types, and the rules for their common type."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from sqlglot import exp

from mapmill_jobs.queries.cast_counting import CastWatcher
from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.limits import describe_oversized_type
from mapmill_jobs.queries.sql_quoting import quote_identifier

MAX_PRECISION = 38
INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
_INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19, "void": 1}
# From narrowest to widest.
_NUMERIC_TYPES = (*INTEGER_BITS, "decimal", "float", "double")


@dataclass(frozen=True)
class Type:
    name: str
    # The precision of a decimal, or the length of a VARCHAR.
    size: int = 0
    scale: int = 0
    # An array's element, a map's key and value, or a struct's fields.
    member_types: tuple["Type", ...] = ()
    field_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A deeper type is usable as long as no SQL must convert all of it.
        self.check_size(limit_depth=False)

    def check_size(self, limit_depth: bool = True) -> None:
        if message := describe_oversized_type(self, lambda item_type: item_type.member_types, limit_depth=limit_depth):
            raise HiveCompileError(message)

    def __str__(self) -> str:
        if self.member_types:
            labels = [f"{name}:" for name in self.field_names] or [""] * len(self.member_types)
            members = (f"{label}{member}" for label, member in zip(labels, self.member_types, strict=True))
            return f"{self.name}<{','.join(members)}>"
        if self.name == "decimal":
            return f"decimal({self.size},{self.scale})"
        return f"varchar({self.size})" if self.size else self.name

    @property
    def sql(self) -> str:
        parts = [part.sql for part in self.member_types]
        match self.name:
            case "array":
                return f"{parts[0]}[]"
            case "map":
                return f"MAP({', '.join(parts)})"
            case "struct":
                members = (f"{quote_identifier(name)} {sql}" for name, sql in zip(self.field_names, parts, strict=True))
                return f"STRUCT({', '.join(members)})"
            # DuckDB has no type with both nanoseconds and the years up to 9999. So a timestamp is held as the
            # text that Hive prints, which sorts in time order.
            case "string" | "void" | "timestamp":
                return "VARCHAR"
            case "microsecond_timestamp":
                return "TIMESTAMP"
        return str(self).upper()

    @property
    def parquet_type(self) -> "Type":
        """This type with each timestamp replaced by DuckDB's native one."""
        if self == TIMESTAMP:
            return Type("microsecond_timestamp")
        return replace(self, member_types=tuple(part.parquet_type for part in self.member_types))

    @property
    def storable_type(self) -> "Type":
        """This type with each VOID replaced by STRING."""
        return (
            STRING
            if self == VOID
            else replace(self, member_types=tuple(part.storable_type for part in self.member_types))
        )

    @property
    def is_integer(self) -> bool:
        return self.name in INTEGER_BITS

    @property
    def is_number(self) -> bool:
        return self.name in _NUMERIC_TYPES

    @property
    def is_floating_point(self) -> bool:
        return self.name in ("float", "double")

    @property
    def is_temporal(self) -> bool:
        return self.name in ("date", "timestamp")


# The type of a bare NULL.
VOID = Type("void")
BOOLEAN, INT, BIGINT, DOUBLE = Type("boolean"), Type("int"), Type("bigint"), Type("double")
STRING, DATE, TIMESTAMP = Type("string"), Type("date"), Type("timestamp")


@dataclass(frozen=True)
class Value:
    """A typed expression. `sql` needs no parentheses as an operand, and has exactly the type `type.sql`."""

    sql: str
    type: Type
    # The value of a literal.
    constant: Any = None
    # Counts the rows in which a cast of this value gives NULL.
    watcher: CastWatcher | None = field(default=None, compare=False)


def make_array_type(element: Type) -> Type:
    return Type("array", member_types=(element,))


def make_map_type(key: Type, value: Type) -> Type:
    if key.member_types:
        raise HiveCompileError(f"A map's key cannot be {key}.")
    return Type("map", member_types=(key, value))


def make_struct_type(fields: Iterable[tuple[str, Type]]) -> Type:
    pairs = [(name.lower(), part) for name, part in fields]
    if len(dict(pairs)) != len(pairs) or not pairs or not all(re.fullmatch(r"\w+", name) for name, _ in pairs):
        raise HiveCompileError("A struct's fields need different names, of letters, digits and underscores.")
    return Type("struct", member_types=tuple(dict(pairs).values()), field_names=tuple(dict(pairs)))


def make_decimal_type(integer_digits: int, scale: int) -> Type:
    """If the precision exceeds 38, reduce the scale, but not below 6."""
    scale = min(scale, max(MAX_PRECISION - integer_digits, 6))
    return Type("decimal", max(1, min(integer_digits + scale, MAX_PRECISION)), scale)


def get_decimal_type(value: Value) -> Type:
    """Return the decimal type that can hold the integer or decimal `value`."""
    if value.type.name == "decimal":
        return value.type
    return make_decimal_type(len(str(abs(value.constant))) if value.constant else _INTEGER_DIGITS[value.type.name], 0)


def parse_type(node: exp.Expr) -> Type:
    name = node.this.name.lower() if isinstance(node, exp.DataType) else ""
    sizes = [int(part.name) if part.name.isdecimal() else -1 for part in node.expressions]
    match name, sizes:
        case "text", []:
            return STRING
        case "varchar", [size] if size > 0:
            return Type("string", size)
        case "decimal", [] | [_] | [_, _]:
            size, scale = (*(sizes or [10]), 0)[:2]
            if 0 <= scale <= size <= MAX_PRECISION and size:
                return Type("decimal", size, scale)
        case "array", [_]:
            return make_array_type(parse_type(node.expressions[0]))
        case "map", [_, _]:
            return make_map_type(*map(parse_type, node.expressions))
        case "struct", _ if all(part.args.get("kind") for part in node.expressions):
            return make_struct_type((part.name, parse_type(part.args["kind"])) for part in node.expressions)
        case _, [] if name in (*_NUMERIC_TYPES, "boolean", "date", "timestamp"):
            return Type(name)
    raise HiveCompileError(
        f"The type {node.sql()} is not supported. Use one of: {', '.join(INTEGER_BITS)}, float, double, decimal(p,s) "
        "up to 38 digits, string, varchar(n), boolean, date, timestamp, array, map, struct.",
        node,
    )


def find_common_type(types: Iterable[Type]) -> Type:
    """Return the result type for the branches of a CASE or a UNION."""
    return reduce(_unify_types, types, VOID)


def find_comparison_type(types: Iterable[Type]) -> Type:
    """A string is compared with a number as a double, and with a date as a date."""
    types = list(types)
    others = find_common_type(item_type for item_type in types if item_type.name != "string")
    if others != VOID and any(item_type.name == "string" for item_type in types):
        if not (others.is_number or others.is_temporal):
            raise HiveCompileError(f"A string cannot be compared with {others}. Use CAST.")
        return DOUBLE if others.is_number else others
    return find_common_type(types)


def _unify_types(left: Type, right: Type) -> Type:
    names = {left.name, right.name}
    if left == right or VOID in (left, right):
        return left if right == VOID else right
    if left.member_types and (left.name, left.field_names) == (right.name, right.field_names):
        return Type(
            left.name,
            member_types=tuple(map(_unify_types, left.member_types, right.member_types)),
            field_names=left.field_names,
        )
    if left.is_number and right.is_number:
        if (widest := max(names, key=_NUMERIC_TYPES.index)) != "decimal":
            return Type(widest)
        decimal_types = [get_decimal_type(Value("", item_type)) for item_type in (left, right)]
        integer_digits = max(item_type.size - item_type.scale for item_type in decimal_types)
        return make_decimal_type(
            integer_digits, min(max(item_type.scale for item_type in decimal_types), MAX_PRECISION - integer_digits)
        )
    if names == {"date", "timestamp"}:
        return TIMESTAMP
    if "string" in names and "boolean" not in names and not (left.member_types or right.member_types):
        return STRING
    raise HiveCompileError(f"The types {left} and {right} are incompatible. Use CAST.")
