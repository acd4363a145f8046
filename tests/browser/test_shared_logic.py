"""The JavaScript agrees with the service: on the shared test vectors, and on the forms' fields and choices."""

import re

import pytest

from mapmill_jobs.specs.validation import KINDS
from tests.vectors import assert_parsed_records, load_vectors


@pytest.fixture
def import_module(page):
    """Return a function that imports a path under /static/ in the page, and returns a handle to the module."""
    page.goto("/files")
    return lambda path: page.evaluate_handle("(path) => import(`/static/${path}`)", path)


def test_record_parsing(import_module):
    module = import_module("pages/console/worker/schemas.js")
    script = """(module, { text, schema, separator }) => {
        try { return module.parse(text, schema, separator) } catch (error) { return error.message }
    }"""
    for vector in load_vectors("records"):
        assert_parsed_records(vector, module.evaluate(script, vector))


def test_workflow_dependencies(import_module):
    module = import_module("pages/workflow/draft.js")
    script = "(module, steps) => [...new module.WorkflowDraft(Object.entries(steps)).dependencies]"
    for vector in load_vectors("workflow_dependencies"):
        dependencies = {name: sorted(set(names)) for name, names in module.evaluate(script, vector["steps"])}
        assert dependencies == vector["dependencies"], vector["name"]


def list_allowed_values(schema):
    """The values of an enum or a boolean in a property's JSON `schema`; an empty set for free text."""
    values = set()
    for variant in schema.get("anyOf", [schema]):
        values.update(["true", "false"] if variant.get("type") == "boolean" else variant.get("enum", []))
    return values


def test_form_fields_and_choices_match_openapi_document(import_module, user):
    schemas = user.http.get("/openapi.json").json()["components"]["schemas"]
    forms = import_module("specs/kinds.js").evaluate("(module) => module.KINDS")
    assert set(KINDS) - set(forms) == {"workflow"}
    for kind, form in forms.items():
        properties = schemas[KINDS[kind].__name__]["properties"]
        fields = {field["name"]: field for field in form["fields"] + form["more"]}
        assert set(fields) <= {"parameters", *properties}
        for name in [name for name, field in fields.items() if field.get("type") == "choice"]:
            # A property that also accepts other text, such as a Hadoop class, lists its values in its description.
            expected = list_allowed_values(properties[name]) or set(
                re.findall(r"`(\w+)`", properties[name]["description"])
            )
            assert set(fields[name]["choices"]) == expected, name

    labels = import_module("pages/schedules/schedule.js").evaluate(
        "(module) => ({ missed: module.MISSED_LABELS, overlap: module.OVERLAP_LABELS })"
    )
    for name, choices in labels.items():
        assert set(choices) == list_allowed_values(schemas["Schedule"]["properties"][name])
