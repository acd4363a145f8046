"""Resolve the service URL and the token, and store logins."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

from mapmill.errors import LocalError
from mapmill.localfiles import write_atomically
from mapmill_common.home import ADDRESS_FILE, DEFAULT_PORT, TOKEN_FILE, find_home

# Maps URL to token, in login order.
_LOGINS_FILE = "logins.json"


def find_url() -> str:
    configured_url = (
        os.environ.get("MAPMILL_URL") or next(reversed(_load_logins()), None) or _read_home_file(ADDRESS_FILE)
    )
    return normalize_url(configured_url or f"http://127.0.0.1:{DEFAULT_PORT}")


def find_token(url: str) -> str | None:
    """Return the token for `url`. A saved token is never sent to another URL."""
    if token := _get_token_from_environment(url) or _load_logins().get(url):
        return token
    address = _read_home_file(ADDRESS_FILE)
    return _read_home_file(TOKEN_FILE) if address and normalize_url(address) == url else None


def _get_token_from_environment(url: str) -> str | None:
    """Return MAPMILL_TOKEN, unless MAPMILL_URL is set and names a service other than `url`."""
    environment_url = os.environ.get("MAPMILL_URL")
    return os.environ.get("MAPMILL_TOKEN") if not environment_url or normalize_url(environment_url) == url else None


def normalize_url(url: str) -> str:
    """Validate `url` and return its canonical form, without a trailing slash or `/v1`."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if "@" in url:
        raise LocalError("The service's address cannot hold a user or password. Give a token instead.")
    if not is_valid:
        raise LocalError(f"{url!r} is not a service's address. Write it like http://127.0.0.1:{DEFAULT_PORT}.")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/').removesuffix('/v1')}"


def log_in(url: str, token: str) -> None:
    """Save `token`, and make `url` the default service."""
    _save_logins(
        {saved_url: saved_token for saved_url, saved_token in _load_logins().items() if saved_url != url} | {url: token}
    )


def log_out(url: str) -> None:
    logins = _load_logins()
    if logins.pop(url, None) is None:
        raise LocalError(f"You are not logged in to {url}.")
    _save_logins(logins)


def _load_logins() -> dict[str, str]:
    try:
        return dict(json.loads(_read_home_file(_LOGINS_FILE) or "{}"))
    except (ValueError, TypeError):
        raise LocalError(f"{find_home() / _LOGINS_FILE} is damaged. Delete it, and log in again.") from None


def _save_logins(logins: dict[str, str]) -> None:
    home = find_home()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with write_atomically(home / _LOGINS_FILE, mode=0o600) as file:
        file.write(json.dumps(logins, indent=2).encode())


def _read_home_file(name: str) -> str | None:
    try:
        return Path(find_home(), name).read_text(encoding="utf-8").strip()
    except (FileNotFoundError, PermissionError):
        return None
