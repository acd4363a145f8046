"""The `fs` commands that upload and download."""

import glob
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from mapmill.cli.fs.paths import (
    check_distinct_names,
    expand_directories,
    find_matches,
    force_option,
    paths_argument,
    resolve_targets,
)
from mapmill.cli.session import get_client
from mapmill.cli.terminal import show_transfer_bar, write_stdout
from mapmill.errors import Conflict, LocalError
from mapmill.job_files import MissingLocalFileError, get_file_name, parse_local_path, require_existing_path
from mapmill.localfiles import (
    LocalFile,
    check_target,
    resolve_link_target,
    resolve_within,
    walk_files,
    write_atomically,
)
from mapmill_common.parts import find_output_directories


@click.command("-put")
@force_option
@click.argument("paths", metavar="LOCAL... [PATH]", nargs=-1, required=True, type=click.Path(readable=False))
def put(paths: tuple[str, ...], force: bool) -> None:
    """Upload files or directories; - is standard input.

    A directory's files that are the same in the store are skipped.
    """
    from mapmill.hints import get_missing_local_file_hint
    from mapmill.transfers import check_stored_parts, upload_files

    client = get_client()
    *sources, destination = paths if len(paths) > 1 else (*paths, ".")
    if sources == ["-"]:
        client.objects.write(destination, sys.stdin.buffer, overwrite=force)
        return
    try:
        local_paths = [
            require_existing_path(path, "-put")
            for source in sources
            for path in _expand_glob(_require_local_path(source))
        ]
    except MissingLocalFileError as error:
        raise error.with_hint(get_missing_local_file_hint(error, client.objects)) from None
    # A _SUCCESS file without parts only marks a directory as complete.
    output_directories = find_output_directories(
        local_path.absolute().as_posix()
        for local_path in local_paths
        if local_path.is_file() and local_path.name != "_SUCCESS"
    )
    if output_directories and (directory := client.objects.find(destination)) and directory.is_folder:
        remote_files = {item.name: item for item in client.objects.list(directory.path)}
        check_stored_parts(
            remote_files, [path.name for output in output_directories for path in Path(output).iterdir()]
        )
    files: list[LocalFile] = []
    with show_transfer_bar() as on_progress:
        for path, target in zip(
            local_paths, resolve_targets([get_file_name(path) for path in local_paths], destination), strict=True
        ):
            if path.is_file():
                files += walk_files(path, target)
            else:
                client.upload(path, target, overwrite=force, on_progress=on_progress)
        upload_files(client.objects, files, force, on_progress)


@click.command("-get")
@force_option
@click.argument("paths", metavar="PATH... [LOCAL]", nargs=-1, required=True, type=click.Path(readable=False))
def get(paths: tuple[str, ...], force: bool) -> None:
    """Download files or directories; - is standard output.

    A directory's files that are the same here are skipped.
    """
    from mapmill.transfers import check_case_collisions, check_local_parts, download_files

    client = get_client()
    *patterns, destination = paths if len(paths) > 1 else (*paths, ".")
    sources = [item for pattern in patterns for item in find_matches(pattern)]
    if destination == "-":
        write_stdout(chunk for _, chunks in client.objects.contents(expand_directories(sources)) for chunk in chunks)
        return
    local_path = _require_local_path(destination)
    if destination.endswith("/"):
        local_path.mkdir(parents=True, exist_ok=True)
    is_directory = local_path.is_dir()
    if len(sources) > 1 and not is_directory:
        raise LocalError(f"{destination!r} is not a local directory. Create it first, or use -getmerge.")
    check_distinct_names([item.name for item in sources])
    directory = local_path.resolve()
    target_paths = {item: resolve_within(directory, item.name) if is_directory else local_path for item in sources}
    files = {item: resolve_link_target(target_path) for item, target_path in target_paths.items() if not item.is_folder}
    if is_directory:
        # The arguments may name only some parts of an output. Its other parts are not stale.
        output_directories = find_output_directories(item.path for item in files)
        check_local_parts(
            directory, [item.name for output in output_directories for item in client.objects.list(output)]
        )
    with show_transfer_bar() as on_progress:
        download_files(client.objects, files, force, on_progress)
        for item in sources:
            if item.is_folder:
                client.download(item.path, target_paths[item], overwrite=force, on_progress=on_progress)
    check_case_collisions(target_paths.values())


@click.command("-getmerge")
@force_option
@click.option("-nl", "newline", is_flag=True, help="Add a line end after each file.")
@click.option("-skip-empty-file", "skip_empty", is_flag=True, help="But not after an empty one.")
@paths_argument
@click.argument("local", type=click.Path(readable=False))
def getmerge(paths: tuple[str, ...], local: str, force: bool, newline: bool, skip_empty: bool) -> None:
    """Join a directory's files into a local one; - is standard output."""
    objects = get_client().objects
    files = list(expand_directories(item for pattern in paths for item in find_matches(pattern)))
    if subdirectory := next((file for file in files if file.is_folder), None):
        raise Conflict(f"{subdirectory.path!r} is a subdirectory, which would be left out. Name the files with a glob.")

    def read_merged_chunks() -> Iterator[bytes]:
        for _, content in objects.contents(file for file in files if file.size or not skip_empty):
            yield from content
            yield b"\n" * newline

    if local == "-":
        write_stdout(read_merged_chunks())
        return
    target = resolve_link_target(_require_local_path(local))
    check_target(target, force)
    with write_atomically(target) as merged_file:
        merged_file.writelines(read_merged_chunks())


def _expand_glob(path: Path) -> list[Path]:
    """Expand a glob, which Windows shells do not do. A file with that exact name takes precedence."""
    names = [] if os.path.exists(path) else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH110, PTH207
    return list(map(Path, names)) or [path]


def _require_local_path(text: str) -> Path:
    if not text:
        raise LocalError("A path is empty. Write . for the current directory.")
    if isinstance(path := parse_local_path(text), str):
        raise LocalError(f"{text!r} is in the store, where a local path belongs. Use -cp within the store.")
    return path


COMMANDS = [put, get, getmerge]
