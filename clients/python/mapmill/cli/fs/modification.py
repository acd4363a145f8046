"""The `fs` commands that modify the store on the server."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from mapmill.cli.fs.paths import (
    Step,
    apply_to_matches,
    find_matches,
    force_option,
    paths_argument,
    resolve_targets,
    run_steps,
    strip_trailing_slash,
)
from mapmill.cli.session import get_client
from mapmill.cli.terminal import print_text
from mapmill.errors import Conflict, NotFound
from mapmill.text import escape_line

if TYPE_CHECKING:
    from mapmill.objects import Object

_MAX_FILES_PER_REQUEST = 1000


@click.command("-mkdir")
@click.option("-p", "exist_ok", is_flag=True, help="An existing directory is not an error.")
@paths_argument
def mkdir(paths: tuple[str, ...], exist_ok: bool) -> None:
    """Create directories, including their parents."""
    objects = get_client().objects
    for path in paths:
        if not exist_ok and objects.exists(path):
            raise Conflict(f"{path!r} exists. Use -mkdir -p to allow that.")
        objects.mkdir(path)


@click.command("-touchz")
@paths_argument
def touchz(paths: tuple[str, ...]) -> None:
    """Make empty files."""
    objects = get_client().objects
    for path in paths:
        existing_object = objects.find(path)
        if existing_object and (existing_object.size or existing_object.is_folder):
            raise Conflict(f"{path!r} exists, and is not an empty file.")
        if not existing_object:
            objects.write(path, b"", overwrite=False)


@click.command("-cp")
@force_option
@paths_argument
@click.argument("destination")
def cp(paths: tuple[str, ...], destination: str, force: bool) -> None:
    """Copy files or directories within the store."""
    objects = get_client().objects
    _copy_or_move(objects.copy, objects.copy_files, paths, destination, force)


@click.command("-mv")
@force_option
@paths_argument
@click.argument("destination")
def mv(paths: tuple[str, ...], destination: str, force: bool) -> None:
    """Move or rename files or directories."""
    objects = get_client().objects
    _copy_or_move(objects.move, objects.move_files, paths, destination, force)


def _copy_or_move(
    transfer_object: Callable[..., object],
    transfer_files: Callable[..., object],
    patterns: Sequence[str],
    destination: str,
    force: bool,
) -> None:
    sources = [item for pattern in patterns for item in find_matches(pattern)]
    pairs = list(zip(sources, resolve_targets([item.name for item in sources], destination), strict=True))
    if len(sources) > 1:
        # Files go first, in batches. A directory may contain another source, so directories go in order.
        for batch in _batch_files(sources):
            transfer_files(batch, destination or ".", overwrite=force)
        pairs = [(item, target) for item, target in pairs if item.is_folder]
    for item, target in pairs:
        transfer_object(item.path, target, overwrite=force)


def _batch_files(items: list["Object"]) -> Iterator[list["Object"]]:
    files = [item for item in items if not item.is_folder]
    return (files[start : start + _MAX_FILES_PER_REQUEST] for start in range(0, len(files), _MAX_FILES_PER_REQUEST))


@click.command("-rm")
@click.option("-r", "-R", "recursive", is_flag=True, help="Delete directories and their contents too.")
@click.option("-f", "missing_ok", is_flag=True, help="A missing path is no error.")
@click.option("-skipTrash", "skip_trash", is_flag=True, hidden=True, expose_value=False)
@paths_argument
def rm(paths: tuple[str, ...], recursive: bool, missing_ok: bool) -> None:
    """Delete files permanently: there is no trash."""
    objects = get_client().objects

    def delete_object(item: "Object") -> None:
        if item.is_folder and not recursive:
            raise Conflict(f"{strip_trailing_slash(item.path)!r} is a directory. Use -rm -r.")
        objects.delete(item.path, recursive=item.is_folder)
        _print_deleted([item])

    def generate_steps(items: list["Object"]) -> Iterator[Step]:
        for batch in _batch_files(items):
            try:
                objects.delete_files([file.path for file in batch])
            except (NotFound, Conflict):
                # A file changed after it was listed. Delete individually, so that the others are still deleted.
                yield from (partial(delete_object, file) for file in batch)
            else:
                _print_deleted(batch)
        yield from (partial(delete_object, item) for item in items if item.is_folder)

    run_steps(paths, generate_steps, missing_ok)


def _print_deleted(items: list["Object"]) -> None:
    print_text("\n".join(f"Deleted {escape_line(strip_trailing_slash(item.path))}" for item in items))


@click.command("-rmdir")
@paths_argument
def rmdir(paths: tuple[str, ...]) -> None:
    """Delete empty directories."""

    def delete_directory(item: "Object") -> None:
        if not item.is_folder:
            raise Conflict(f"{item.path!r} is a file. Use -rm.")
        get_client().objects.delete(item.path)

    apply_to_matches(paths, delete_directory)


@click.command("-chown")
@click.argument("owner")
@paths_argument
def chown(owner: str, paths: tuple[str, ...]) -> None:
    """Give top-level entries of /shared to a user; for administrators."""
    apply_to_matches(paths, lambda item: get_client().objects.set_owner(item.path, owner))


COMMANDS = [mkdir, touchz, cp, mv, rm, rmdir, chown]
