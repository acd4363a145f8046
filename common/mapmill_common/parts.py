"""Detect stale part files. A transfer deletes nothing, so it could otherwise mix two job outputs."""

import re
from collections.abc import Collection, Iterable
from posixpath import basename, dirname, split

_PART = re.compile(r"part-([mr]-)?[0-9]{5}")


def find_output_directories(paths: Iterable[str]) -> set[str]:
    # An output with no records may have no part at all.
    return {directory for directory, name in map(split, paths) if _PART.match(name) or name == "_SUCCESS"}


def find_stale_parts(incoming_paths: Collection[str], existing_paths: Iterable[str]) -> list[str]:
    """Return the existing part files that an incoming output would not replace. Paths use forward slashes."""
    directories = find_output_directories(incoming_paths)
    retained_paths = set(existing_paths).difference(incoming_paths)
    return sorted(path for path in retained_paths if dirname(path) in directories and _PART.match(basename(path)))


def format_stale_parts_error(first_path: str, stale_count: int) -> str:
    others = f" and {stale_count - 1:,} more" if stale_count > 1 else ""
    return (
        f"Two outputs would be mixed: the new one has no part to replace {first_path!r}{others}. "
        "Delete the old parts, or choose another directory."
    )
