"""The shared client of the commands that call the service."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mapmill.client import Client


@cache
def get_client() -> "Client":
    # Imported here because `--help` loads every command, and needs no HTTP.
    from mapmill.client import Client

    return Client()
