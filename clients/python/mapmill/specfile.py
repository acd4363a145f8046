"""Read a job spec from a local YAML or JSON file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mapmill.errors import LocalError
from mapmill.job_files import SIDE_FILE_FIELDS, collect_local_files, map_workflow_steps, parse_local_path, to_list
from mapmill_common.specfiles import parse_fields

# A job's fields, or a local file that holds them.
Spec = Mapping[str, Any] | os.PathLike[str]

_SCRIPT_NAME = re.compile(r"(?i)[^\n;]+\.(hql|q|sql|pig)")


def read_spec(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the fields for `Client.submit`. Scripts, `files` and `archives` are relative to the spec file."""
    return collect_local_files(read_fields(Path(path)), script_directory=Path(path).parent)


def resolve_spec(spec: Spec) -> Mapping[str, Any]:
    if isinstance(spec, os.PathLike):
        return read_spec(spec)
    if not isinstance(spec, Mapping):
        raise LocalError(
            f"{spec!r:.80} is not a job. Give its fields, or a Path for a local spec file, "
            "or the field `design` for one in the store."
        )
    return spec


def read_fields(path: Path) -> dict[str, Any]:
    if _SCRIPT_NAME.fullmatch(path.name):
        language = "pig" if path.suffix.lower() == ".pig" else "hive"
        raise LocalError(f"{path} is a script, not a spec. Run it with: mapmill {language} -f {path}")
    try:
        return _resolve_local_paths(parse_fields(path.read_bytes(), path.name), path.parent)
    except FileNotFoundError:
        raise LocalError(f"There is no local spec file {str(path)!r}.") from None
    except ValueError as error:
        raise LocalError(f"The spec {path} is not valid: {error}") from None


def _resolve_local_paths(fields: dict[str, Any], directory: Path) -> dict[str, Any]:
    def resolve_path(item: Any) -> Any:
        # Only the service can substitute a `${...}` reference, so such a path is in the store.
        return parse_local_path(item, directory) if isinstance(item, str) and "${" not in item else item

    side_file_fields = {
        field: list(map(resolve_path, to_list(fields[field]))) for field in SIDE_FILE_FIELDS if field in fields
    }
    script = fields.get("script")
    script_field = {"script": directory / script} if isinstance(script, str) and _SCRIPT_NAME.fullmatch(script) else {}
    return (
        map_workflow_steps(fields, lambda name, step: _resolve_local_paths(step, directory))
        | side_file_fields
        | script_field
    )
