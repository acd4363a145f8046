"""Routes for health, runtimes, workers, metrics and the OpenAPI document."""

import logging
from importlib.metadata import version
from typing import Any, Literal

from flask import Response, current_app, jsonify
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from mapmill_jobs.commands.doctor import describe_host
from mapmill_jobs.core.errors import DatabaseUnavailableError
from mapmill_jobs.database.models import Page, Worker
from mapmill_jobs.runtimes.registry import RuntimeInfo
from mapmill_service.http.problem_details import ProblemKind
from mapmill_service.http.request_context import get_backend
from mapmill_service.http.routing import JSON, TEXT, RouteGroup
from mapmill_storage import StoreError

log = logging.getLogger(__name__)
routes = RouteGroup("Operations", "For those who run the service.")

VERSION = version("mapmill")


class HealthQuery(BaseModel):
    ready: bool = Field(False, description="Also check that the database and the store can be written.")


class Health(BaseModel):
    status: Literal["ok"]
    version: str


class Runtimes(Page[RuntimeInfo]):
    sandbox: dict[str, Any] = Field(description="What confines scripts, and what it can enforce.")


@routes.add("GET", "/health", access="anyone", error_kinds=[ProblemKind.UNAVAILABLE])
def check_health(query: HealthQuery) -> Health:
    """Check that the service is up

    Needs no token, and is also served without `/v1`.
    """
    if query.ready:
        try:
            get_backend().check_ready()
        except (DatabaseUnavailableError, StoreError) as error:
            # The cause may reveal host names and paths, and the caller is unauthenticated.
            log.warning("Readiness check failed: %s", error)
            component = "store" if isinstance(error, StoreError) else "database"
            raise DatabaseUnavailableError(
                f"The {component} cannot be written. The service's log has the cause."
            ) from error
    return Health(status="ok", version=VERSION)


@routes.add("GET", "/runtimes")
def list_runtimes() -> Runtimes:
    """List the languages that scripts can be written in, and describe the sandbox"""
    return Runtimes.model_validate(describe_host(get_backend().host))


@routes.add("GET", "/workers", access="admin")
def list_workers() -> Page[Worker]:
    """List the workers that are alive"""
    return Page[Worker](items=get_backend().workers.list_live_workers(), next=None)


@routes.add("GET", "/metrics", response_content={TEXT: None})
def read_metrics() -> Response:
    """Read the metrics, in Prometheus's format"""
    return Response(generate_latest(current_app.extensions["metrics"]), content_type=CONTENT_TYPE_PLAIN_0_0_4)


@routes.add("GET", "/openapi.json", response_content={JSON: None})
def read_openapi() -> Response:
    """Read this document"""
    return jsonify(current_app.extensions["openapi"]())
