"""Authenticate the current request by bearer token or session cookie, and check its access level."""

from typing import Literal

from flask import g, request

from mapmill_jobs.core.errors import ForbiddenError
from mapmill_service.http.problem_details import HttpError, ProblemKind
from mapmill_service.http.rate_limiting import count_request
from mapmill_service.http.request_context import get_backend
from mapmill_service.http.sessions import check_csrf, get_session_user

Access = Literal["anyone", "user", "admin"]

_MISSING_TOKEN_MESSAGE = (
    "The request has no token. Send the header 'Authorization: Bearer TOKEN'; "
    "the first token is in the file 'token' in the service's MAPMILL_HOME."
)
_INVALID_TOKEN_MESSAGE = "This service does not know the token, or it was revoked. Ask an administrator for a new one."


def authorize_request(access: Access) -> None:
    if access == "anyone":
        return
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    if token:
        user = get_backend().users.authenticate(token)
    elif user := get_session_user(get_backend()):
        check_csrf()
    count_request(user)
    if not user:
        raise HttpError(
            ProblemKind.UNAUTHORIZED,
            _INVALID_TOKEN_MESSAGE if token else _MISSING_TOKEN_MESSAGE,
            {"WWW-Authenticate": "Bearer"},
        )
    g.user = user
    if access == "admin" and not user.admin:
        raise ForbiddenError("Only an administrator may do this. Ask one, or use an administrator's token.")
