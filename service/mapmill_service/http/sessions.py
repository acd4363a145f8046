"""Browser sessions. A browser also sends its cookie on cross-site requests, so each use is checked for CSRF."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from flask import Response, request

from mapmill_jobs.application.backend import Backend
from mapmill_jobs.core.errors import ForbiddenError
from mapmill_jobs.database.models import User
from mapmill_jobs.database.sessions import SESSION_SECONDS

# A cross-origin page cannot add a header without a CORS preflight, which the service never approves.
CSRF_HEADER = "X-Requested-With"


def get_session_secret() -> str:
    return request.cookies.get(_get_cookie_name(), "")


def get_session_user(backend: Backend) -> User | None:
    secret = get_session_secret()
    return backend.sessions.authenticate(secret, validate_host(backend)) if secret else None


def set_session_cookie(response: Response, secret: str) -> None:
    """An empty secret removes the cookie."""
    response.set_cookie(
        _get_cookie_name(),
        secret,
        max_age=SESSION_SECONDS if secret else 0,
        httponly=True,
        samesite="Lax",
        # Behind a TLS proxy, only the browser knows the scheme.
        secure=request.is_secure or (request.origin or "").startswith("https:"),
    )


def validate_host(backend: Backend) -> str:
    """Return the request's host name. Reject one that another site may have pointed here (DNS rebinding)."""
    name = _parse_host_header()[0]
    allowed_hosts = backend.settings.allowed_hosts.lower().replace(",", " ").split()
    listen_address = _parse_ip_address(request.environ["SERVER_NAME"])
    # A service on a non-loopback address is expected to have DNS names, which it cannot know.
    allows_any_name = not allowed_hosts and listen_address is not None and not listen_address.is_loopback
    if name and (allows_any_name or name in ("localhost", *allowed_hosts) or _parse_ip_address(name)):
        return name
    raise ForbiddenError(
        f"This service does not show its pages under the name {name[:100]!r}. "
        "Use its IP address or localhost, or add the name to MAPMILL_ALLOWED_HOSTS."
    )


def check_same_origin() -> None:
    """SameSite is not enough: another port of the same host counts as the same site."""
    if site := request.headers.get("Sec-Fetch-Site"):
        is_cross_origin = site not in ("same-origin", "none")
    else:
        is_cross_origin = request.origin is not None and request.origin.partition("://")[2] != request.host
    if is_cross_origin:
        raise ForbiddenError("The request comes from another site's page. Use mapmill's own pages, or a token.")


def check_csrf() -> None:
    check_same_origin()
    if request.method not in ("GET", "HEAD") and request.headers.get(CSRF_HEADER) != "mapmill":
        raise ForbiddenError(f"With a cookie, a change needs the header '{CSRF_HEADER}: mapmill'. Or send a token.")


def _get_cookie_name() -> str:
    # Cookies ignore ports, so two services on one machine would sign each other out.
    return f"mapmill_session_{_parse_host_header()[1] or ''}".removesuffix("_")


def _parse_host_header() -> tuple[str, int | None]:
    with suppress(ValueError):
        parts = urlsplit("//" + request.host)
        return parts.hostname or "", parts.port
    return "", None


def _parse_ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(name)
    return None
