"""The Hadoop properties that set `input` and `output`, and how they combine with those fields."""

from collections.abc import Callable, Mapping
from typing import Any

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.specs.fields import coerce_to_mapping

# By field, with the name that takes precedence first.
PATH_PROPERTIES = {
    "input": ("mapreduce.input.fileinputformat.inputdir", "mapred.input.dir"),
    "output": ("mapreduce.output.fileoutputformat.outputdir", "mapred.output.dir"),
}


def validate_path_properties(fields: Mapping[str, Any], get_key: Callable[[str], str]) -> None:
    """Reject a property that names other paths than its field, since the job would ignore it."""
    for field in PATH_PROPERTIES:
        if not _differs_from_property(fields, field):
            continue
        field_text, property_text = _join_paths(fields[field]), _get_property_value(fields, field) or ""
        if set(map(get_key, field_text.split(","))) != set(map(get_key, property_text.split(","))):
            name = next(name for name in PATH_PROPERTIES[field] if name in _get_properties(fields))
            raise InvalidRequestError(
                f"The field {field!r} is {field_text[:200]!r}, but the property {name} is "
                f"{property_text[:200]!r}. Remove one of the two.",
                field,
            )


def override_fields(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `changes` to `base`. A changed path also replaces the field or property that set it in `base`."""
    merged = {**base, **changes}
    for field in PATH_PROPERTIES:
        is_property_changed = _get_property_value(merged, field) not in (None, _get_property_value(base, field))
        if field in changes and not is_property_changed:
            merged = _copy_field_to_properties(merged, field)
        elif field not in changes and is_property_changed:
            merged.pop(field, None)
    return merged


def align_path_properties(stored_spec: Mapping[str, Any]) -> dict[str, Any]:
    """Set the properties to the paths that the job used. A job from before they were validated may differ."""
    spec = dict(stored_spec)
    for field in PATH_PROPERTIES:
        if _differs_from_property(spec, field):
            spec = _copy_field_to_properties(spec, field)
    return spec


def remove_derived_fields(stored_spec: Mapping[str, Any]) -> dict[str, Any]:
    """Keep one source for each path: a stored spec also has the fields that were set from its properties."""
    spec = align_path_properties(stored_spec)
    derived_fields = [field for field in PATH_PROPERTIES if _get_property_value(spec, field) is not None]
    return {name: value for name, value in spec.items() if name not in derived_fields}


def _differs_from_property(fields: Mapping[str, Any], field: str) -> bool:
    value = _get_property_value(fields, field)
    return value is not None and bool(fields.get(field)) and value != _join_paths(fields[field])


def _join_paths(paths: object) -> str:
    return ",".join(map(str, paths)) if isinstance(paths, list) else str(paths)


def _get_properties(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Malformed `properties` count as none here; parsing the spec reports them."""
    try:
        properties = coerce_to_mapping(fields.get("properties"))
    except ValueError:
        return {}
    return properties if isinstance(properties, dict) else {}


def _get_property_value(fields: Mapping[str, Any], field: str) -> str | None:
    properties = _get_properties(fields)
    return next((properties[name] for name in PATH_PROPERTIES[field] if name in properties), None)


def _copy_field_to_properties(fields: dict[str, Any], field: str) -> dict[str, Any]:
    """The properties are updated, not removed, since `${name}` in another property may refer to them."""
    if _get_property_value(fields, field) is None:
        return fields
    properties = {
        name: _join_paths(fields[field]) if name in PATH_PROPERTIES[field] else value
        for name, value in _get_properties(fields).items()
        if fields[field] or name not in PATH_PROPERTIES[field]
    }
    return fields | {"properties": properties}
