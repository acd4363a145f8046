"""Collect the local files to upload with a job, and name them in each task's working directory."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from mapmill.errors import LocalError
from mapmill_common.commands import find_script_index, quote_word, split_command
from mapmill_common.shell import needs_shell, replace_script_paths

COMMAND_FIELDS = ("mapper", "reducer", "combiner", "command", "jar")
SIDE_FILE_FIELDS = ("files", "archives")

_STORE_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_FILE_SCHEME = re.compile(r"file:(//(localhost)?(?=/))?(/(?=[A-Za-z]:))?")


class MissingLocalFileError(LocalError):
    def __init__(self, message: str, field: str, path: Path) -> None:
        super().__init__(message)
        self.field = field
        self.path = path


@dataclass(frozen=True)
class LocalSideFile:
    """A local file or directory, and its name in the task's working directory."""

    path: Path
    name: str

    def __str__(self) -> str:
        return str(self.path) if self.name == self.path.name else f"{self.path}#{self.name}"


def parse_local_path(text: str, base_directory: Path = Path()) -> Path | str:
    """Return a `Path`, or `text` unchanged if it has a scheme other than `file:`."""
    if match := _FILE_SCHEME.match(text):
        return base_directory / text[match.end() :]
    return text if _STORE_SCHEME.match(text) else base_directory / os.path.expanduser(text)  # noqa: PTH111


def to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def require_existing_path(path: Path, field: str) -> Path:
    if not os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, never raises on a name too long
        raise MissingLocalFileError(f"There is no local file {str(path)!r}, named in {field}.", field, path)
    return path


def collect_local_files(fields: Mapping[str, Any], script_directory: Path | None = None) -> dict[str, Any]:
    """Return `fields` with each local script and side file as a `LocalSideFile`, and commands updated to match.

    With `script_directory`, scripts named in command strings are resolved against it and collected too.
    """
    if fields.get("kind") == "workflow":
        return map_workflow_steps(fields, lambda name, step: collect_local_files(step, script_directory))
    collector = _SideFileCollector(fields)

    def rewrite_commands(fields: Mapping[str, Any], roles: Iterable[str]) -> dict[str, Any]:
        commands = {}
        for role in roles:
            command = fields.get(role)
            if isinstance(command, os.PathLike):
                script = require_existing_path(Path(command), role)
                if script.is_dir():
                    raise LocalError(f"The {role} {str(script)!r} is a directory. Name the script in it.")
                commands[role] = quote_word(collector.add_script(script))
            elif isinstance(command, str) and script_directory is not None:
                is_shell_line = role == "command" and needs_shell(command.strip())
                add_scripts = collector.add_shell_line_scripts if is_shell_line else collector.add_command_script
                commands[role] = add_scripts(command.strip() if role == "command" else command, script_directory)
        return {**fields, **commands}

    result = rewrite_commands(fields, COMMAND_FIELDS)
    if fields.get("kind") == "query" and "steps" in fields:
        result["steps"] = [
            rewrite_commands(step, ("map_reduce", "reducer")) if isinstance(step, Mapping) else step
            for step in to_list(fields["steps"])
        ]
    if isinstance(fields.get("script"), os.PathLike):
        result["script"] = read_script(Path(fields["script"]))
    return result | {field: items for field, items in collector.items.items() if items}


def map_workflow_steps(
    fields: Mapping[str, Any], transform: Callable[[str, dict[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    """Apply `transform` to each step of a workflow. Malformed steps are left for the service to reject."""
    if fields.get("kind") != "workflow" or not isinstance(steps := fields.get("steps"), Mapping):
        return dict(fields)
    transformed_steps = {
        name: transform(name, dict(step)) if isinstance(step, Mapping) else step for name, step in steps.items()
    }
    return {**fields, "steps": transformed_steps}


def read_script(path: Path) -> str:
    """Read a Pig or Hive script, or its parameter file. `-` is stdin."""
    data = sys.stdin.buffer.read() if str(path) == "-" else require_existing_path(path, "the script").read_bytes()
    try:
        # Windows PowerShell's `>` writes UTF-16, and Notepad a byte order mark.
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError:
        raise LocalError(f"{str(path)!r} is not UTF-8 text. Save it as UTF-8.") from None


class _SideFileCollector:
    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.items: dict[str, list[Any]] = {field: [] for field in SIDE_FILE_FIELDS}
        self._by_name: dict[str, Any] = {}
        for field in SIDE_FILE_FIELDS:
            for item in to_list(fields.get(field)):
                self._add_item(field, _parse_alias(Path(item), field) if isinstance(item, os.PathLike) else item)

    def _add_item(self, field: str, item: Any) -> None:
        name = item.name if isinstance(item, LocalSideFile) else PurePosixPath(str(item).rpartition("#")[2]).name
        if name not in self._by_name:
            self._by_name[name] = item
            self.items[field].append(item)
            # SQLite keeps a database's latest transactions in this file. Without it, a script reads old rows.
            if isinstance(item, LocalSideFile) and os.path.isfile(wal_path := f"{item.path}-wal"):  # noqa: PTH113
                self._add_item(field, LocalSideFile(Path(wal_path), f"{name}-wal"))
        elif (other := self._by_name[name]) != item and not _is_same_file(item, other):
            raise LocalError(
                f"Both {str(other)!r} and {str(item)!r} would be {name!r} in the task's directory. "
                "Give one another name, as in PATH#NAME."
            )

    def add_script(self, path: Path) -> str:
        """Return the script's name in the task's working directory, with a numeric suffix on a collision."""
        for item in self.items["files"]:
            if _is_same_file(item, LocalSideFile(path, "")):
                return str(item.name)
        names = (path.name if number == 1 else f"{path.stem}_{number}{path.suffix}" for number in count(1))
        name = next(name for name in names if name not in self._by_name)
        self._add_item("files", LocalSideFile(path, name))
        return name

    def add_shell_line_scripts(self, line: str, base_directory: Path) -> str:
        return replace_script_paths(
            line, lambda word: " ".join(split_command(self.add_command_script(quote_word(word), base_directory)))
        )

    def add_command_script(self, command: str, base_directory: Path) -> str:
        words = split_command(command)
        index = find_script_index(words)
        if index is None:
            return command
        word = words[index]
        # The word already refers to a side file, or to a path inside a side directory or archive.
        if next(iter(Path(word).parts), "") in self._by_name:
            return command
        script = parse_local_path(word, base_directory)
        if isinstance(script, str) or not os.path.isfile(script):  # noqa: PTH113
            return command
        words[index] = self.add_script(script)
        return command if words[index] == word else " ".join(map(quote_word, words))


def _parse_alias(path: Path, field: str) -> LocalSideFile:
    source, separator, alias = str(path).rpartition("#")
    if separator and source and alias and not os.path.exists(path):  # noqa: PTH110
        return LocalSideFile(require_existing_path(Path(source), field), Path(alias).as_posix())
    return LocalSideFile(require_existing_path(path, field), get_file_name(path))


def get_file_name(path: Path) -> str:
    """Return the last component of `path`, resolving `.` and `..`."""
    return path.resolve().name if path.name in ("", "..") else path.name


def _is_same_file(first: Any, second: Any) -> bool:
    return isinstance(first, LocalSideFile) and isinstance(second, LocalSideFile) and first.path.samefile(second.path)
