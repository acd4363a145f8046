"""The service's home directory, where local clients find its address and token."""

import os
from pathlib import Path

import platformdirs

DEFAULT_PORT = 8470
TOKEN_FILE = "token"
ADDRESS_FILE = "address"


def find_home() -> Path:
    return Path(os.environ.get("MAPMILL_HOME") or platformdirs.user_data_path("mapmill")).expanduser().absolute()
