"""Route declarations, which both validate requests and generate the OpenAPI document."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar, get_type_hints

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ConfigDict, Field
from werkzeug.routing import BaseConverter

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.specs.fields import Text
from mapmill_jobs.specs.validation import parse_model
from mapmill_service.http.authentication import Access, authorize_request
from mapmill_service.http.forms import read_fields
from mapmill_service.http.problem_details import ProblemKind
from mapmill_service.http.request_bodies import parse_url_encoded_fields

JSON = "application/json"
TEXT = "text/plain"
YAML = "application/yaml"
BYTES = "application/octet-stream"
# The headers of an operation that creates a resource.
IDEMPOTENCY_HEADERS = {
    "Idempotency-Key": "A repeated request with the same key returns the first result, and creates nothing."
}

View = TypeVar("View", bound=Callable[..., Any])
# A model for each media type, or None where the body is not JSON.
Content = Mapping[str, type[BaseModel] | None]
# A query string value. URLs are limited in length anyway.
Parameter = Annotated[Text, Field(max_length=2000)]


class Fields(BaseModel):
    """A query or a body. An unknown field is rejected, not ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class PageQuery(Fields):
    cursor: Parameter | None = Field(None, description="The `next` of the page before.")
    limit: int = Field(100, ge=1, description="Pages hold 1,000 entries at most.")


@dataclass(frozen=True)
class Operation:
    """The view's `query` and `body` parameters are parsed from the request, by their type annotations.

    If the view returns a model or None, the response has `status`. The fields after it are only documentation.
    """

    method: str
    rule: str
    view: Callable[..., Any]
    access: Access = "user"
    status: int = 200
    request_content: Content = field(default_factory=dict)
    response_content: Content = field(default_factory=dict)
    other_responses: Mapping[int, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    error_kinds: Sequence[ProblemKind] = ()

    def get_model(self, name: str) -> type[BaseModel] | None:
        """Return the model class annotated on the view's `query`, `body` or `return`, if any."""
        hint = get_type_hints(self.view).get(name)
        return hint if isinstance(hint, type) and issubclass(hint, BaseModel) else None

    def build_handler(self) -> Callable[..., ResponseReturnValue]:
        query, body = self.get_model("query"), self.get_model("body")

        def handle_request(**arguments: Any) -> ResponseReturnValue:
            authorize_request(self.access)
            _validate_url_path()
            parameters = parse_url_encoded_fields(request.query_string)
            if query:
                arguments["query"] = parse_model(query, parameters)
            elif parameters and self.method != "GET":
                name = next(iter(parameters))
                raise InvalidRequestError(
                    f"This call takes no parameter {name!r} in its query string. Remove it.", name
                )
            if body:
                arguments["body"] = parse_model(body, read_fields())
            result = self.view(**arguments)
            if result is None:
                return Response(status=self.status)
            return build_json_response(result, self.status) if isinstance(result, BaseModel) else result

        return handle_request


class RouteGroup:
    """The operations under one OpenAPI tag."""

    def __init__(self, topic: str, description: str) -> None:
        self.topic = topic
        self.description = description
        self.operations: list[Operation] = []
        self.blueprint = Blueprint(topic.lower(), __name__)

    def add(self, method: str, rule: str, **details: Any) -> Callable[[View], View]:
        """`details` are the other fields of an Operation."""

        def register_view(view: View) -> View:
            operation = Operation(method, rule, view, **details)
            self.operations.append(operation)
            self.blueprint.add_url_rule(rule, view.__name__, operation.build_handler(), methods=[method])
            return view

        return register_view


class AnyPathConverter(BaseConverter):
    """Matches the rest of the URL path verbatim, even if it is empty or has repeated slashes."""

    regex = "(?s:.*)"
    part_isolating = False


def build_json_response(document: BaseModel, status: int = 200) -> Response:
    # ASCII escapes survive any console code page, and Windows PowerShell's decoding of JSON as Latin-1.
    return Response(document.model_dump_json(ensure_ascii=True) + "\n", status, mimetype=JSON)


def get_idempotency_key() -> str | None:
    return request.headers.get("Idempotency-Key")


def is_preferred(media_type: str, *, over: str) -> bool:
    return request.accept_mimetypes.best_match([over, media_type]) == media_type


def _validate_url_path() -> None:
    # Werkzeug would replace every invalid byte with U+FFFD, mapping different names to one key.
    try:
        path = request.environ["PATH_INFO"].encode("latin-1").decode()
    except UnicodeDecodeError:
        raise InvalidRequestError("The URL is not valid UTF-8. Percent-encode its UTF-8 bytes.", "path") from None
    if "\0" in path:
        raise InvalidRequestError("The URL contains a NUL character. Remove it.", "path")
