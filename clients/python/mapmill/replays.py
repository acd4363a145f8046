"""Extract the archive that reproduces a failed task."""

import tarfile
import tempfile
from pathlib import Path
from typing import IO

from mapmill.errors import LocalError

_SCRIPT_NAME = "replay.sh"


def extract_replay(archive: IO[bytes], directory: Path) -> Path:
    """Create `directory` atomically, and return the script in it. No member is extracted outside it."""
    if directory.exists():
        raise LocalError(f"{directory} exists. Name a new directory for the replay.")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".mapmill-", dir=directory.parent) as scratch_directory:
        extracted_directory = Path(scratch_directory, "replay")
        try:
            with tarfile.open(fileobj=archive, mode="r|") as tar:
                tar.extractall(extracted_directory, filter="data")
        except tarfile.TarError as error:
            raise LocalError(f"The replay cannot be unpacked: {error}.") from None
        script = next(extracted_directory.glob(_SCRIPT_NAME), None) or next(
            extracted_directory.glob(f"*/{_SCRIPT_NAME}")
        )
        script.parent.rename(directory)
    return directory / _SCRIPT_NAME
