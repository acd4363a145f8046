"""Specs that are saved in the store."""

from typing import Any

from flask import Response, jsonify
from pydantic import Field

from mapmill_common.limits import MAX_SPEC_FILE_BYTES
from mapmill_jobs.core.errors import ConflictError
from mapmill_jobs.database.models import Page
from mapmill_jobs.database.pagination import clamp_page_size
from mapmill_jobs.workflows import designs
from mapmill_jobs.workflows.designs import Design, DesignSummary
from mapmill_service.http.problem_details import ProblemKind
from mapmill_service.http.rate_limiting import hold_validation_slot
from mapmill_service.http.request_bodies import parse_yaml_fields, read_body_chunks
from mapmill_service.http.request_context import get_backend, get_current_user, get_user_files
from mapmill_service.http.routing import JSON, YAML, Fields, PageQuery, Parameter, RouteGroup
from mapmill_service.objects import operations
from mapmill_service.routes.objects import WRITE_ERROR_KINDS
from mapmill_storage import ABSENT, ObjectExistsError

routes = RouteGroup("Designs", 'A design is a YAML or JSON file that holds a spec. Submit it as `{"design": PATH}`.')


class DesignsQuery(PageQuery):
    folder: Parameter = Field(designs.DEFAULT_DIRECTORY, description="Searched at any depth.")


class DesignQuery(Fields):
    path: Parameter


class SaveDesignQuery(DesignQuery):
    overwrite: bool = Field(True, description="False rejects a `path` that exists.")
    dry_run: bool = Field(False, description="Validate the spec, and write nothing.")


class DesignContent(Fields):
    spec: dict[str, Any] = Field(description="A job of any kind. It need not be complete.")


@routes.add("GET", "/designs", error_kinds=[ProblemKind.FORBIDDEN])
def list_designs(query: DesignsQuery) -> Page[DesignSummary]:
    """List designs, by path"""
    backend = get_backend()
    paths = backend.get_paths(get_current_user())
    with hold_validation_slot():
        return designs.list_designs(
            query.folder, backend.store, paths, query.cursor or "", clamp_page_size(query.limit)
        )


@routes.add("GET", "/design", error_kinds=[ProblemKind.FORBIDDEN, ProblemKind.NOT_FOUND])
def show_design(query: DesignQuery) -> Design:
    """Show a design, with its spec as JSON"""
    backend = get_backend()
    with hold_validation_slot():
        return designs.read_design(query.path, backend.store, backend.get_paths(get_current_user()))


@routes.add("PUT", "/design", status=204, error_kinds=WRITE_ERROR_KINDS)
def save_design(query: SaveDesignQuery, body: DesignContent) -> None:
    """Validate a design, and save it

    The file is JSON if `path` ends in `.json`, and otherwise YAML. A spec that is rejected changes nothing.
    """
    with hold_validation_slot():
        data = designs.serialize_design(body.spec, query.path)
    if query.dry_run:
        return
    try:
        operations.put_file(get_user_files(), query.path, [data], None if query.overwrite else ABSENT)
    except ObjectExistsError:
        raise ConflictError(
            f"{query.path!r} already exists. Choose another path, or set `overwrite`.", "path"
        ) from None


@routes.add("GET", "/jobs/<job_id>/design", error_kinds=[ProblemKind.NOT_FOUND])
def show_job_design(job_id: str) -> DesignContent:
    """Show a job's spec for editing

    It names the original files instead of the job's copies, and has a workflow's declared parameter defaults.
    """
    backend, user = get_backend(), get_current_user()
    return DesignContent(
        spec=backend.job_service.load_resubmission(user, job_id).build_editable_spec(backend.get_paths(user))
    )


@routes.add("POST", "/yaml", request_content={YAML: None}, response_content={JSON: None})
def read_yaml() -> Response:
    """Turn a spec in YAML into JSON

    For clients that have no YAML reader. Nothing is kept, checked or run.
    """
    with hold_validation_slot():
        return jsonify(parse_yaml_fields(b"".join(read_body_chunks(MAX_SPEC_FILE_BYTES, "Send a spec, not data."))))
