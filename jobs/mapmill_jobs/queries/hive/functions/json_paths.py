"""get_json_object, with Hive's rules for paths through arrays."""

import re

from mapmill_jobs.queries.hive.errors import HiveCompileError
from mapmill_jobs.queries.hive.functions.arguments import Function, coerce_argument, require_constant
from mapmill_jobs.queries.hive.values.templates import bind_name, fill_template, transform_list
from mapmill_jobs.queries.hive.values.types import STRING, Value
from mapmill_jobs.queries.sql_quoting import quote_literal

_MAX_PATH_STEPS = 32
# A member name, or consecutive indexes.
_STEP = re.compile(r"\.(?P<name>[\w:\s-]+)|(?P<indexes>(?:\[(?:[0-9]{1,9}|\*)\])+)")


def extract_member(text: Value, pointer: str) -> Value:
    template = "CASE WHEN json_valid($0) THEN json_extract_string($0, $1) END"
    return Value(fill_template(template, coerce_argument(text, STRING), quote_literal(pointer)), STRING)


def _compile_get_json_object(text: Value, path: Value) -> Value:
    path_text = re.sub(r"^\$\.\[", "$[", require_constant(path, str, "path"))
    if not path_text.startswith("$") or _STEP.sub("", path_text) != "$":
        raise HiveCompileError("A JSON path is supported only with names, indexes and [*], as in $.books[0].title.")
    if len(re.findall(r"[.\[]", path_text)) > _MAX_PATH_STEPS:
        raise HiveCompileError(f"A JSON path can have at most {_MAX_PATH_STEPS} names and indexes.")
    steps = list(_STEP.finditer(path_text))
    node = "$0::JSON"
    for index, step in enumerate(steps):
        if step["indexes"]:
            node = _select_elements(node, re.findall(r"[0-9]+|\*", step["indexes"]))
        elif index:
            node = _select_member(node, step["name"])
        else:
            # A name selects nothing from an array at the root.
            node = f"""json_extract({node}, '$."{step["name"]}"')"""
    result = f"json_extract_string({node}, '$')"
    if "*" not in path_text:
        # One lookup finds the same value, unless a name is applied to an array.
        quoted_path = _STEP.sub(lambda step: step["indexes"] or f'."{step["name"]}"', path_text)
        result = f"coalesce(json_extract_string($0, '{quoted_path}'), if(contains($0, '['), {result}, NULL))"
    is_document = "json_valid($0)" if steps else r"json_valid($0) AND regexp_matches($0, '^\s*[[{]')"
    return Value(fill_template(f"CASE WHEN {is_document} THEN {result} END", coerce_argument(text, STRING)), STRING)


def _select_member(node: str, name: str) -> str:
    """From an array, collect that member of each element, without nulls and with arrays flattened one level."""
    parts = "CASE json_type(part) WHEN 'ARRAY' THEN json_extract(part, '$[*]') WHEN 'NULL' THEN [] ELSE [part] END"
    members = transform_list(f"""json_extract(node, '$[*]."{name}"')""", parts, "part")
    body = (
        f"if(json_type(node) = 'ARRAY', nullif(to_json(flatten({members}))::VARCHAR, '[]')::JSON, "
        f"""json_extract(node, '$."{name}"'))"""
    )
    return bind_name(node, body, "node")


def _select_elements(node: str, indexes: list[str]) -> str:
    """A single match is returned as it is, and several as an array."""
    matches = f"[{node}]"
    for index in indexes:
        elements = "json_extract(part, '$[*]')" + ("" if index == "*" else f"[{int(index) + 1}:{int(index) + 1}]")
        matches = f"flatten({transform_list(matches, elements, 'part')})"
    return bind_name(matches, "if(len(matches) > 1, to_json(matches), matches[1])", "matches")


FUNCTIONS: dict[str, Function] = {"get_json_object": _compile_get_json_object}
