"""Prints the names that need the Python packages under test. It is a script, so any release's Python can run it."""

import dataclasses
import inspect
import re
from contextlib import suppress
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import click
from pydantic import BaseModel, PydanticUserError, TypeAdapter

import mapmill
import mapmill_jobs

# The model of each JSON column is found by these stored fields, so its class can be renamed and moved.
STORED_MODELS = {
    "jobs.flow": ("shipped", "cleared"),
    "jobs.decision": ("uploads", "marker"),
    "jobs.footprint": ("redefined", "appended"),
    "schedules.contents": ("definition", "secrets"),
    "catalogue.entry": ("partitioned_by", "external"),
}


def list_command_names(command, path):
    yield path
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"{path} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from list_command_names(command.get_command(context, name), f"{path} {name}")


def list_callable_names(function, path):
    yield path
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            yield f"{path}({parameter.name} at {index})"
        elif parameter.kind == parameter.KEYWORD_ONLY:
            yield f"{path}({parameter.name})"


def list_sdk_names():
    for name in mapmill.__all__:
        value = getattr(mapmill, name)
        yield from list_callable_names(value, name)
        if inspect.isclass(value):
            bases = [base for base in value.__mro__[1:-1] if base.__name__ in (*mapmill.__all__, *dir(__builtins__))]
            yield from (f"{name} is {base.__name__}" for base in bases)
    with mapmill.Client() as client:
        yield from list_callable_names(client.__init__, "Client")
        instances = {
            "Client": client,
            "Object": client.objects.write("line.txt", "a\n"),
            "Transfer": client.download("line.txt"),
            "Job": client.submit(input="line.txt", mapper="cat").wait(),
            "Query": client.query("line.txt"),
            **{f"Client.{name}": getattr(client, name) for name in ("objects", "schedules", "users")},
        }
    for path, instance in instances.items():
        for name in dir(instance):
            if not name.startswith("_"):
                yield from list_callable_names(getattr(instance, name), f"{path}.{name}")


def find_schema(field_names):
    root = Path(mapmill_jobs.__file__).parent
    for path in sorted(root.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        if not all(re.search(rf"""^    {name}:|alias=["']{name}["']""", source, re.MULTILINE) for name in field_names):
            continue
        module = import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
        for _, model in inspect.getmembers(module, inspect.isclass):
            if issubclass(model, BaseModel) or dataclasses.is_dataclass(model):
                with suppress(PydanticUserError):
                    schema = TypeAdapter(model).json_schema()
                    if set(field_names) <= set(list_field_paths(schema, schema.get("$defs"))):
                        return schema
    return {}


def list_field_paths(schema, definitions, prefix="", ancestors=()):
    """The dotted path of every field, and each value of an enumeration. Holds no class name."""
    if (reference := schema.get("$ref")) and reference not in ancestors:
        target = definitions[reference.rpartition("/")[2]]
        yield from list_field_paths(target, definitions, prefix, (*ancestors, reference))
    for name, field in schema.get("properties", {}).items():
        yield prefix + name
        yield from list_field_paths(field, definitions, f"{prefix}{name}.", ancestors)
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{prefix.removesuffix('.')}={value}"
    nested = [schema.get("items"), schema.get("additionalProperties")]
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        nested += schema.get(key, [])
    for child in nested:
        if isinstance(child, dict):
            yield from list_field_paths(child, definitions, prefix, ancestors)


def list_stored_names():
    for column, field_names in STORED_MODELS.items():
        schema = find_schema(field_names)
        yield from list_field_paths(schema, schema.get("$defs"), f"{column}: ")


if __name__ == "__main__":
    (script,) = entry_points(group="console_scripts", name="mapmill")
    surfaces = {
        "cli": list_command_names(script.load(), "mapmill"),
        "sdk": list_sdk_names(),
        "stored": list_stored_names(),
    }
    for surface, names in surfaces.items():
        print(*(f"{surface} {name}" for name in names), sep="\n")
