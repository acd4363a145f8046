import re
import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis
import yaml
from hypothesis import HealthCheck, Phase, given, settings
from openapi_spec_validator import validate
from schemathesis import checks
from schemathesis.specs.openapi import checks as openapi_checks

from mapmill_service.openapi import examples
from mapmill_service.openapi.document import build_openapi_document
from mapmill_service.routes import PREFIX, ROUTE_GROUPS
from tests.service.support import put_object, submit_job
from tests.support.service import Service

OPENAPI_PATH = Path(__file__).parents[2] / "openapi.yaml"
OPERATIONS = [(method, path) for path, methods in build_openapi_document()["paths"].items() for method in methods]
CHECKS = [
    checks.not_a_server_error,
    openapi_checks.status_code_conformance,
    openapi_checks.content_type_conformance,
    openapi_checks.response_schema_conformance,
]


def test_openapi_file_matches_generated_document(service):
    command = [sys.executable, "-m", "mapmill_service.openapi"]
    generated = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert OPENAPI_PATH.read_text() == generated, "Run: python -m mapmill_service.openapi > openapi.yaml"
    assert service.http.get("/openapi.json").json() == yaml.safe_load(generated)


def test_document_and_examples_are_valid():
    validate(build_openapi_document())
    for model, example in examples.DOCUMENTS.items():
        assert set(model.model_validate(example).model_dump(exclude_unset=True)) == set(example)


def test_the_manual_names_every_route():
    manual = (OPENAPI_PATH.parent / "docs" / "api.md").read_text()
    for topic in ROUTE_GROUPS:
        for operation in topic.operations:
            assert re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", operation.rule).replace("job_id", "id") in manual


def test_docs_page_has_no_external_assets(service):
    browser = service.create_client()
    page = browser.get("/docs", follow_redirects=True)
    assert f"{PREFIX}/jobs" in page.text
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assets = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))"', page.text)
    assert len(assets) == 3
    for url in assets:
        assert browser.get(service.url + url).status_code == 200


@pytest.fixture(scope="module")
def fuzz_target(tmp_path_factory):
    """A service with a finished job, and without a worker, so that generated commands never run."""
    service = Service(tmp_path_factory.mktemp("fuzzed") / "home")
    with service:
        put_object(service.http, examples.PATH_PARAMETERS["path"])
        job = submit_job(service.http, input=examples.PATH_PARAMETERS["path"])
    with Service(service.home, arguments=["--no-worker"]) as service:
        service.job_id = job["id"]
        yield service


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_dict(build_openapi_document())


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_generated_requests_get_documented_responses(fuzz_target, schema, method, path):
    operation = schema[path][method]
    modes = schemathesis.GenerationMode

    @settings(
        max_examples=12,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(modes.POSITIVE) | operation.as_strategy(modes.NEGATIVE))
    def check_case(case):
        if len((case.path_parameters or {}).get("job_id", "") or "") % 2:
            case.path_parameters["job_id"] = fuzz_target.job_id
        if path.endswith(("/jobs", "/rerun")) and case.query:
            case.query.pop("wait", None)
        headers = {"Authorization": f"Bearer {fuzz_target.token}"}
        case.call_and_validate(base_url=fuzz_target.url, headers=headers, checks=CHECKS)

    check_case()
