"""Array, map and struct functions."""

from collections.abc import Sequence
from functools import partial

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.functions.arguments import Function, require_constant, require_member_types
from mapmill_jobs.queries.hive.values.casts import pack_struct
from mapmill_jobs.queries.hive.values.operators import cast_for_comparison, cast_to_common_type
from mapmill_jobs.queries.hive.values.templates import build_map, transform_list
from mapmill_jobs.queries.hive.values.types import BOOLEAN, INT, Value, make_array_type, make_map_type, make_struct_type


def _compile_array(*values: Value) -> Value:
    items, element = cast_to_common_type(values)
    return Value(f"([{', '.join(items)}]::{element.sql}[])", make_array_type(element))


def _split_pairs(values: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
    if len(values) % 2:
        raise HiveCompileError("The arguments must come in pairs.")
    return values[::2], values[1::2]


def _compile_map(*values: Value) -> Value:
    keys, items = (_compile_array(*side) for side in _split_pairs(values))
    return Value(
        build_map(keys.sql, items.sql, last_wins=True),
        make_map_type(keys.type.member_types[0], items.type.member_types[0]),
    )


def _compile_struct(names: Sequence[str], values: Sequence[Value]) -> Value:
    struct_type = make_struct_type((name, value.type) for name, value in zip(names, values, strict=True))
    return Value(pack_struct(struct_type, [value.sql for value in values]), struct_type)


def _compile_named_struct(*values: Value) -> Value:
    names, parts = _split_pairs(values)
    return _compile_struct([require_constant(name, str, "field's name") for name in names], parts)


def _compile_size(value: Value) -> Value:
    if value.type.name not in ("array", "map", "void"):
        raise HiveCompileError(f"size takes an array or a map, not {value.type}. For a string, use length.")
    return Value(f"coalesce({'cardinality' if value.type.name == 'map' else 'len'}({value.sql}), -1)::INT", INT)


def _compile_array_contains(items: Value, target: Value) -> Value:
    element, target_sql = cast_for_comparison([Value("part", require_member_types(items, "array")[0]), target])
    return Value(f"coalesce(list_contains({transform_list(items.sql, element, 'part')}, {target_sql}), false)", BOOLEAN)


def _compile_sort_array(items: Value) -> Value:
    return Value(
        f"list_sort({items.sql}, 'ASC', 'NULLS FIRST')", make_array_type(*require_member_types(items, "array"))
    )


def _compile_map_keys_or_values(name: str, index: int, value: Value) -> Value:
    return Value(f"{name}({value.sql})", make_array_type(require_member_types(value, "map")[index]))


FUNCTIONS: dict[str, Function] = {
    "array": _compile_array,
    "map": _compile_map,
    "struct": lambda *values: _compile_struct([f"col{index + 1}" for index in range(len(values))], values),
    "named_struct": _compile_named_struct,
    "size": _compile_size,
    "array_contains": _compile_array_contains,
    "sort_array": _compile_sort_array,
    "map_keys": partial(_compile_map_keys_or_values, "map_keys", 0),
    "map_values": partial(_compile_map_keys_or_values, "map_values", 1),
}
