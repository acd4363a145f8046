"""`mapmill doctor`: reports this machine's runtimes and sandbox."""

from typing import Any

from mapmill_jobs.config.settings import read_settings
from mapmill_jobs.core.errors import StartupError
from mapmill_jobs.runtimes.host import Host
from mapmill_jobs.runtimes.registry import list_runtimes
from mapmill_jobs.sandbox import GUARANTEES, SandboxUnavailableError, find_sandbox


def describe_host(host: Host | None = None) -> dict[str, Any]:
    """Return the body of `GET /v1/runtimes`. `host` defaults to the one that a worker would have."""
    host = host or _build_configured_host()
    enforces = host.sandbox.enforces()
    return {
        "items": [runtime.model_dump() for runtime in list_runtimes(host)],
        "next": None,
        "sandbox": {
            "name": host.sandbox.name,
            "confines": host.sandbox.confines,
            "enforces": enforces,
            "not_enforced": [GUARANTEES[name] for name, is_enforced in enforces.items() if not is_enforced],
            "unavailable": dict(host.sandbox.unavailable),
        },
    }


def _build_configured_host() -> Host:
    try:
        settings = read_settings()
        sandbox = find_sandbox([settings.home], settings.sandbox)
    except (StartupError, SandboxUnavailableError) as error:
        raise SystemExit(str(error)) from None
    return Host(sandbox, settings.python, settings.home / "cache")
