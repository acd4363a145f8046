"""Substitutes `${...}` references in a spec of any kind, escaping each value for its field's syntax."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import BaseModel

from mapmill_common.limits import MAX_EXPANDED_CHARACTERS, MAX_TEXT_CHARACTERS
from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.specs.validation import KINDS, parse_model, require_kind
from mapmill_jobs.specs.workflow import Parameters, validate_nesting_depth
from mapmill_jobs.workflows.references import REFERENCE, TIME_PARAMETER, ReferenceScope, resolve_parameters
from mapmill_jobs.workflows.template import Template, TemplateValue

_PATH_FIELDS = ("output", "path", "to", "files", "archives", "read_paths")
_COMMAND_FIELDS = ("mapper", "reducer", "combiner", "map_reduce", "jar")
_LITERAL_FIELDS = ("kind", "description", "secrets", "copies", "defaults")
_SCRIPT_DECLARATION = re.compile(r"(?i)(?:%declare\s+|%default\s+|\bset\s+hivevar:)(\w+)")


class _Declaration(BaseModel):
    parameters: Parameters = {}


def apply_parameters(fields: Mapping[str, Any], overrides: Mapping[str, str | None]) -> dict[str, Any]:
    """Return a job's `fields` with its parameters applied. `overrides` replace the declared defaults."""
    declared = parse_declared_parameters(validate_nesting_depth(fields))
    if "design" in fields:
        return {**fields, "parameters": {**declared, **overrides}}
    if fields.get("kind") == "workflow":
        return override_parameters(fields, overrides)
    require_kind(fields)
    values = resolve_parameters({**declared, **overrides})
    # Pig substitutes its own parameters unescaped, which is safe only for values from the spec's author.
    script_parameters = {
        name: values[name] for name in declared if name not in overrides and has_native_parameters(fields)
    }
    rendered = render_fields(
        {name: value for name, value in fields.items() if name != "parameters"},
        ReferenceScope(values),
        script_parameters,
    )
    if not has_native_parameters(fields):
        return rendered
    for name in declared.keys() & overrides.keys():
        if re.search(rf"\${name}\b", str(fields.get("script"))):
            script_parameters[name] = _parse_template(f"${{{name}}}", ReferenceScope(values)).render_safe_literal()
    return rendered | {"parameters": script_parameters}


def override_parameters(workflow: Mapping[str, Any], values: Mapping[str, str | None]) -> dict[str, Any]:
    """Set `values` in a workflow's `parameters`, and keep the declared ones in `defaults`."""
    declared = parse_declared_parameters(workflow)
    defaults = {name: value for name, value in declared.items() if name != TIME_PARAMETER}
    return {**({"defaults": defaults} if values else {}), **workflow, "parameters": {**declared, **values}}


def parse_declared_parameters(fields: Mapping[str, Any]) -> dict[str, str | None]:
    return parse_model(_Declaration, {"parameters": fields.get("parameters") or {}}).parameters


def has_native_parameters(fields: Mapping[str, Any]) -> bool:
    model = KINDS.get(str(fields.get("kind")))
    return bool(model and "parameters" in model.model_fields)


def render_path(text: str, parameters: Mapping[str, str | None]) -> str:
    return _parse_template(text, ReferenceScope(resolve_parameters(parameters))).render_path()


def select_template_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A nested workflow renders its own steps, when each is about to run."""
    literal_fields = (*_LITERAL_FIELDS, *(["steps"] if fields.get("kind") == "workflow" else []))
    return {name: value for name, value in fields.items() if name not in literal_fields}


def render_fields(
    fields: Mapping[str, Any], scope: ReferenceScope, script_variables: Collection[str] = ()
) -> dict[str, Any]:
    """`script_variables` are additional names that the spec's script substitutes itself."""
    renderer = _FieldRenderer(fields, scope, script_variables)
    rendered = dict(fields)
    for name, value in select_template_fields(fields).items():
        try:
            rendered[name] = renderer.render_value(name, value)
        except InvalidRequestError as error:
            raise InvalidRequestError(str(error), name) from None
    if renderer.env and isinstance(env := rendered.get("env") or {}, dict | list | str):
        pairs = [f"{name}={text}" for name, text in renderer.env.items()]
        rendered["env"] = env | renderer.env if isinstance(env, dict) else [*_to_list(env), *pairs]
    return rendered


class _FieldRenderer:
    def __init__(self, fields: Mapping[str, Any], scope: ReferenceScope, script_variables: Collection[str]) -> None:
        self._kind, self._scope = fields.get("kind"), scope
        self.env: dict[str, str] = {}
        self._character_count = 0
        self._environment_names = _get_variable_names(fields.get("env")) | _get_variable_names(fields.get("secrets"))
        self._environment_names -= scope.parameters.keys()
        self._script_variables = {
            *script_variables,
            *_get_variable_names(fields.get("parameters")),
            *_get_variable_names(fields.get("variables")),
        }
        self._script_variables.update(_SCRIPT_DECLARATION.findall(str(fields.get("script"))))

    def render_value(self, field: str, data: Any, key: str = "") -> Any:
        if isinstance(data, list):
            return [self.render_value(field, item, key) for item in data]
        if isinstance(data, dict):
            return {name: self.render_value(field, item, name) for name, item in data.items()}
        return self._render_text(field, key, data) if isinstance(data, str) and "${" in data else data

    def _count_characters(self, value: str) -> None:
        self._character_count += len(value)
        if self._character_count > MAX_EXPANDED_CHARACTERS:
            raise InvalidRequestError(
                f"The references expand to over {MAX_EXPANDED_CHARACTERS:,} characters. Put long text in a file."
            )

    def _render_text(self, field: str, key: str, text: str) -> str:
        def parse(script_variables: Collection[str] | None = None) -> Template:
            return _parse_template(text, self._scope, script_variables, self.env, self._count_characters)

        property_name = (key or text.partition("=")[0]) if field == "properties" else ""
        if field == "command":
            return parse(self._environment_names).render_shell()
        if (key if field == "steps" else field) in _COMMAND_FIELDS or property_name.endswith("streamprocessor"):
            return parse(self._environment_names).render_command()
        if field == "script":
            return parse(self._script_variables).render_query()
        if field == "steps":
            return parse().render_query()
        if field == "input" or re.search(r"input\.?dir$", property_name):
            return parse().render_glob()
        if field in _PATH_FIELDS or re.search(r"output\.?dir$", property_name):
            return parse().render_path()
        if field in ("parameters", "variables") and self._kind != "workflow":
            return parse().render_safe_literal()
        return parse().render_text()


def _parse_template(
    text: str,
    scope: ReferenceScope,
    script_variables: Collection[str] | None = None,
    env: dict[str, str] | None = None,
    on_value: Callable[[str], object] = len,
) -> Template:
    if "\0" in text:
        raise InvalidRequestError("The text contains a NUL character. Remove it.")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InvalidRequestError(f"The text has over {MAX_TEXT_CHARACTERS:,} characters. Put long text in a file.")
    values: list[TemplateValue] = []

    def replace_with_placeholder(match: re.Match[str]) -> str:
        if match["escape"]:
            return match[0][1:]
        if (value := scope.resolve(match["inside"], script_variables)) is None:
            return match[0]
        on_value(value)
        values.append(TemplateValue(match["inside"], value))
        return f"\0{len(values) - 1}\0"

    return Template(REFERENCE.sub(replace_with_placeholder, text), values, {} if env is None else env)


def _get_variable_names(pairs: Any) -> set[str]:
    return {str(entry).partition("=")[0] for entry in _to_list(pairs)}


def _to_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, dict | list) else [value] if value else []
