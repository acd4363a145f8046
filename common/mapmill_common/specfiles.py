"""Parse and format job spec files in YAML or JSON."""

import json
from collections.abc import Iterable
from typing import Any

from mapmill_common.json_text import decode_json
from mapmill_common.limits import (
    MAX_EXPANDED_CHARACTERS,
    MAX_NESTING_DEPTH,
    MAX_VALUES,
    MAX_YAML_NODES,
    abbreviate_text,
)

SUFFIXES = (".yaml", ".yml", ".json")

_NOT_TEXT_MESSAGE = "it is not UTF-8 text, nor UTF-16 with a byte order mark. Save it as UTF-8."
_COMMAND_FIELDS = ("mapper", "reducer", "combiner")
_TOO_DEEP_MESSAGE = "it is nested too deeply."
_TOO_MANY_NODES_MESSAGE = f"it has over {MAX_YAML_NODES:,} keys and values. Write it as JSON."


def parse_fields(data: bytes, name: str) -> dict[str, Any]:
    """Parse the spec file `name`, or raise ValueError. Both parsers detect UTF-16 by its byte order mark."""
    try:
        if _is_json(name):
            fields = json.loads(
                decode_json(data), parse_float=str, parse_constant=str, object_pairs_hook=_build_unique_mapping
            )
        else:
            fields = _parse_yaml(data)
        if not isinstance(fields, dict):
            raise ValueError("it must hold a job's fields, one a line, such as `mapper: mapper.py`.")
        json.dumps(fields, ensure_ascii=False).encode()
        return _normalize_fields(fields)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno}: {error.msg}. JSON has double quotes only, no comments, and no comma after a "
            "last item."
        ) from None
    except UnicodeError:
        raise ValueError(_NOT_TEXT_MESSAGE) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP_MESSAGE) from None


def format_fields(fields: dict[str, Any], name: str) -> bytes:
    """The inverse of `parse_fields`: JSON or YAML, by the suffix of `name`."""
    if _is_json(name):
        return (json.dumps(fields, indent=2, ensure_ascii=False) + "\n").encode()
    import yaml

    class Dumper(yaml.SafeDumper):
        node_count = 0

        def represent_data(self, data: Any) -> yaml.Node:
            self.node_count += 1
            if self.node_count > MAX_YAML_NODES:
                raise ValueError(_TOO_MANY_NODES_MESSAGE)
            return super().represent_data(data)

    def represent_text(dumper: Dumper, text: str) -> yaml.ScalarNode:
        # Only double quotes preserve the line breaks other than LF.
        style = '"' if not text.replace("\n", "").isprintable() else "|" if "\n" in text else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)

    Dumper.add_representer(str, represent_text)
    return yaml.dump(fields, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=110).encode()


def _is_json(name: str) -> bool:
    return name.lower().endswith(".json")


def _normalize_fields(fields: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in fields.items() if value is not None}
    for role in _COMMAND_FIELDS:
        if isinstance(fields.get(role), str):
            # A YAML block scalar ends in a newline, which would become part of the command's last word.
            fields[role] = fields[role].strip()
    if isinstance(steps := fields.get("steps"), dict):
        fields["steps"] = {
            name: _normalize_fields(step) if isinstance(step, dict) else step for name, step in steps.items()
        }
    return fields


def _parse_yaml(data: bytes) -> Any:
    """Keep every scalar as a string, such as `010`, `1.10` or `NO`: the service converts it by field type."""
    import yaml

    class Loader(yaml.SafeLoader):
        """Stops early: the parser is slow, and the cost of each token grows with its depth."""

        node_count = depth = 0

        def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
            self.node_count += 1
            self.depth += 1
            if self.node_count > MAX_YAML_NODES:
                raise ValueError(_TOO_MANY_NODES_MESSAGE)
            if self.depth > MAX_NESTING_DEPTH:
                raise ValueError(_TOO_DEEP_MESSAGE)
            node = super().compose_node(parent, index)
            self.depth -= 1
            return node

    # Nested aliases can expand a few lines to billions of values, and one long string to gigabytes.
    value_count, character_count = 0, -len(data)

    def convert_scalar(node: yaml.Node) -> str:
        nonlocal character_count
        if not isinstance(node, yaml.ScalarNode):
            raise ValueError(
                f"line {node.start_mark.line + 1}: a list or a mapping is used as a key. "
                "Quote a value that contains brackets."
            )
        if (character_count := character_count + len(node.value)) > MAX_EXPANDED_CHARACTERS:
            raise ValueError(f"it repeats over {MAX_EXPANDED_CHARACTERS:,} characters. Use fewer aliases.")
        return str(node.value)

    def convert_node(node: yaml.Node | None, depth: int) -> Any:
        nonlocal value_count
        if (value_count := value_count + 1) > MAX_VALUES:
            raise ValueError(f"it expands to over {MAX_VALUES:,} values. Use fewer aliases.")
        if depth > MAX_NESTING_DEPTH:
            raise ValueError(_TOO_DEEP_MESSAGE)
        if isinstance(node, yaml.SequenceNode):
            return [convert_node(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            own_entries = _build_unique_mapping(
                (convert_scalar(key), convert_node(item, depth + 1)) for key, item in node.value
            )
            bases = own_entries.pop("<<", [])
            merged = [
                candidate
                for candidate in (bases[::-1] if isinstance(bases, list) else [bases])
                if isinstance(candidate, dict)
            ]
            return {name: item for base in [*merged, own_entries] for name, item in base.items()}
        return None if node is None or node.tag.endswith(":null") else convert_scalar(node)

    try:
        return convert_node(yaml.compose(data, Loader), depth=1)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        fix = "Indent with spaces, and quote a value that contains ': ' or ${...}."
        if "\N{NO-BREAK SPACE}".encode() in data:
            fix = "It holds no-break spaces, as text from a web page does. Type plain ones."
        raise ValueError(f"{line}{error.problem}. {fix}") from None
    except yaml.YAMLError:
        raise ValueError(_NOT_TEXT_MESSAGE) from None


def _build_unique_mapping(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for name, value in pairs:
        if name in mapping:
            raise ValueError(f"{abbreviate_text(name)!r} is given twice. Keep one; several values go in a list.")
        mapping[name] = value
    return mapping
