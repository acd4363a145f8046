"""Resolve command-line paths to objects in the store."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import click

from mapmill.cli.session import get_client
from mapmill.cli.terminal import print_stderr
from mapmill.errors import Conflict, LocalError, NotFound, ServiceError
from mapmill_common.globs import is_hidden

if TYPE_CHECKING:
    from mapmill.objects import Object

Step = Callable[[], object]
_MAX_COMPARED_NAMES = 1000

paths_argument = click.argument("paths", nargs=-1, required=True)
force_option = click.option("-f", "force", is_flag=True, help="Overwrite.")


def find_matches(pattern: str, missing_ok: bool = False) -> list["Object"]:
    from mapmill.hints import get_upload_hint

    # Probably an unset shell variable, which the service would interpret as the whole home directory.
    if not pattern:
        raise LocalError("A path is empty. Write . for your home.")
    objects = get_client().objects
    matched_objects = list(objects.glob(pattern))
    if not matched_objects and not missing_ok:
        error = NotFound(f"{pattern!r}: No such file or directory in the store.")
        raise error.with_hint(get_upload_hint(pattern, objects) or _suggest_path(pattern))
    return matched_objects


def _suggest_path(pattern: str) -> str | None:
    """Suggest a correction of the first path segment that does not exist, keeping the segments after it."""
    from difflib import get_close_matches

    if "\\" in pattern:
        return f"In the store, the path separator is a slash, not a backslash: {pattern.replace(chr(92), '/')!r}."
    objects = get_client().objects
    names = pattern.removesuffix("/").split("/")
    with suppress(ServiceError):
        for index in reversed(range(len(names))):
            if directory := objects.find("".join(f"{name}/" for name in names[:index]) or "."):
                siblings = islice(objects.list(directory.path), _MAX_COMPARED_NAMES)
                by_name = {item.name.lower(): item.name for item in siblings}
                for close_match in get_close_matches(names[index].lower(), by_name, cutoff=0.75):
                    corrected_path = "/".join([*names[:index], by_name[close_match], *names[index + 1 :]])
                    if next(objects.glob(corrected_path), None):
                        return f"Did you mean {corrected_path!r}?"
                break
    return None


def expand_directories(items: Iterable["Object"]) -> Iterator["Object"]:
    """Replace each directory with its non-hidden children, as in a job's input."""
    for item in items:
        if item.is_folder:
            yield from (child for child in get_client().objects.list(item.path) if not is_hidden(child.name))
        else:
            yield item


def apply_to_matches(patterns: Sequence[str], action: Callable[["Object"], object], missing_ok: bool = False) -> None:
    run_steps(patterns, lambda items: (partial(action, item) for item in items), missing_ok)


def run_steps(
    patterns: Sequence[str], generate_steps: Callable[[list["Object"]], Iterable[Step]], missing_ok: bool = False
) -> None:
    """Run the steps for each pattern's matches. As in Hadoop, a failed step only sets the exit status."""
    failures = []

    @contextmanager
    def report_errors() -> Iterator[None]:
        try:
            yield
        except (ServiceError, LocalError) as error:
            print_stderr(f"Error: {error}")
            failures.append(error)

    for pattern in patterns:
        with report_errors():
            for step in generate_steps(find_matches(pattern, missing_ok)):
                with report_errors():
                    step()
    if failures:
        sys.exit(1)


def resolve_targets(names: Sequence[str], destination: str) -> Iterator[str]:
    """Return each name's target: inside `destination` if it is a directory, else `destination` itself."""
    from mapmill.objects import join_path

    existing_object = get_client().objects.find(destination)
    is_directory = existing_object.is_folder if existing_object else destination.endswith("/")
    if len(names) > 1 and not is_directory:
        raise Conflict(f"{destination!r} is not a directory. Create it first, or end it with a slash.")
    check_distinct_names(names)
    return (join_path(destination, name) if is_directory else destination for name in names)


def check_distinct_names(names: Sequence[str]) -> None:
    seen_names = set()
    for name in names:
        if name in seen_names:
            raise Conflict(f"Two of the sources are named {name!r}, and one would replace the other.")
        seen_names.add(name)


def strip_trailing_slash(path: str) -> str:
    """Remove a directory's trailing slash, as Hadoop's listings do."""
    return path.removesuffix("/") or "/"
