"""Encode a job and its local files as one request body."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mapmill.errors import LocalError
from mapmill.job_files import (
    SIDE_FILE_FIELDS,
    LocalSideFile,
    collect_local_files,
    get_file_name,
    map_workflow_steps,
    require_existing_path,
    to_list,
)
from mapmill.localfiles import LocalFile, walk_files
from mapmill.multipart import Part, build_form_body
from mapmill.transfers import ProgressCallback, ProgressMeter
from mapmill.transport import Body
from mapmill_common.globs import is_hidden

# The placeholder directory that `_replace_local_files` assigns to a step's local file.
PLACEHOLDER_DIRECTORY = re.compile(r"\.sent/(?:[\w-]+/)+?\d+/")


def build_job_body(
    fields: Mapping[str, Any], on_progress: ProgressCallback | None, outer_fields: Mapping[str, Any] | None = None
) -> Body:
    """With `outer_fields`, the spec is nested as their `job` field."""
    spec = collect_local_files({name: value for name, value in fields.items() if value is not None})
    parts: list[Part] = []
    spec = _replace_local_files(spec, "sent", parts, {})
    for field in ("input", *SIDE_FILE_FIELDS):
        items = to_list(spec.get(field))
        if local_items := [item for item in items if isinstance(item, os.PathLike | LocalSideFile)]:
            spec[field] = [item for item in items if not isinstance(item, os.PathLike | LocalSideFile)]
            files = _list_input_files(local_items) if field == "input" else _list_side_files(field, local_items)
            parts += [(field, file) for file in files]
    for field, value in spec.items():
        if any(isinstance(item, os.PathLike) for item in to_list(value)):
            raise LocalError(f"The field {field!r} cannot be a local Path. Give it as a str.")
    spec = spec if outer_fields is None else {**outer_fields, "job": spec}
    if not parts:
        return Body.from_json(spec)
    form = build_form_body(parts, spec)
    return replace(form, chunks=lambda: ProgressMeter(form.size or 0, on_progress).track_chunks(form.chunks()))


def _replace_local_files(
    workflow: dict[str, Any], directory: str, parts: list[Part], placeholders: dict[tuple[str, Path], str]
) -> dict[str, Any]:
    """Replace each step's local files with unique placeholder paths, and add them to `parts` by those names."""

    def register_placeholder(field: str, item: Any, step: str) -> Any:
        if not isinstance(item, os.PathLike | LocalSideFile):
            return item
        form_field = "input" if field == "input" else "files"
        path = item.path if isinstance(item, LocalSideFile) else Path(item)
        if (form_field, path) not in placeholders:
            # Numbered, as two files may share a name. The name is kept: it gives an archive's format.
            index = sum(step in placeholder.split("/") for placeholder in placeholders.values())
            placeholder_directory = f".{directory}/{step}/{index}"
            local_files = (
                _list_input_files([path])
                if form_field == "input"
                else _list_side_files(form_field, [LocalSideFile(path, get_file_name(path))])
            )
            parts.extend(
                (form_field, file._replace(name=f"{placeholder_directory}/{file.name}")) for file in local_files
            )
            placeholders[form_field, path] = f"{placeholder_directory}/{get_file_name(path)}"
        alias = f"#{item.name}" if isinstance(item, LocalSideFile) and item.name != get_file_name(path) else ""
        return placeholders[form_field, path] + alias

    def transform_step(name: str, step: dict[str, Any]) -> dict[str, Any]:
        file_fields = [field for field in ("input", *SIDE_FILE_FIELDS) if step.get(field)]
        replaced_fields = {
            field: [register_placeholder(field, item, name) for item in to_list(step[field])] for field in file_fields
        }
        return _replace_local_files(step, f"{directory}/{name}", parts, placeholders) | replaced_fields

    return map_workflow_steps(workflow, transform_step)


def _list_input_files(paths: list[Any]) -> Iterator[LocalFile]:
    for path in (require_existing_path(Path(path), "input") for path in paths):
        # The job would skip these names anyway, and `.git` may be larger than the data.
        local_files = walk_files(path, get_file_name(path), should_skip=is_hidden)
        files = [file for file in local_files if not file.name.endswith("/")]
        if not files:
            raise LocalError(f"The input directory {str(path)!r} contains no file to read.")
        yield from files


def _list_side_files(field: str, items: list[Any]) -> Iterator[LocalFile]:
    for item in items:
        name = item.name
        if field == "archives" and name != item.path.name:
            # The suffix of the original name gives the archive format.
            name = f"{item.path.name}#{name}"
        yield from (file for file in walk_files(item.path, name) if not file.name.endswith("/"))
