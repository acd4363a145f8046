"""Swagger UI, served from local files."""

from pathlib import Path

import flask_openapi_swagger
from flask import Blueprint, Response, redirect, render_template, send_from_directory, url_for
from flask.typing import ResponseReturnValue

from mapmill_service.openapi.document import build_openapi_document

_SWAGGER_DIRECTORY = Path(flask_openapi_swagger.__file__).parent / "templates" / "swagger"
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
)

blueprint = Blueprint(
    "docs", __name__, template_folder="templates", static_folder="static", static_url_path="/docs/static"
)


@blueprint.get("/v1/docs")
def redirect_to_docs() -> ResponseReturnValue:
    return redirect(url_for(".show_docs"))


@blueprint.get("/docs")
def show_docs() -> Response:
    # The document is embedded in the page, since a browser has no token with which to fetch it.
    page = render_template("docs.html", document=build_openapi_document())
    return Response(page, headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY})


@blueprint.get("/docs/swagger/<path:filename>")
def swagger(filename: str) -> Response:
    return send_from_directory(_SWAGGER_DIRECTORY, filename)
