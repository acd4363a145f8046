"""Routes for moves, copies, and operations on many files."""

from typing import Annotated

from flask import Response
from pydantic import Field

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.database.models import Page
from mapmill_jobs.specs.fields import Text, TextList
from mapmill_jobs.submission.private_files import read_chunks
from mapmill_service.http.downloads import mark_as_attachment, stream_response
from mapmill_service.http.forms import MULTIPART, read_form
from mapmill_service.http.problem_details import ProblemKind
from mapmill_service.http.request_context import get_user_files
from mapmill_service.http.routing import Fields, Parameter, RouteGroup
from mapmill_service.objects import batch_operations, operations
from mapmill_service.objects.listing import Object
from mapmill_service.objects.zip_stream import stream_zip
from mapmill_service.routes.objects import WRITE_ERROR_KINDS, WriteQuery

routes = RouteGroup("Transfers", "Moves, copies, and many files in one call.")

ZIP = "application/zip"
ETags = Annotated[TextList, Field(description="One for each file, as listed. Rejects one that has changed.")]


class UploadQuery(WriteQuery):
    folder: Parameter = Field("", description="Where the files' names start from. Default: your home.")


class Selection(Fields):
    paths: TextList = Field(min_length=1)


class Versions(Selection):
    etags: ETags = Field([])


class Transfer(Fields):
    source: Text = Field("", description="A file or a directory.")
    files: TextList = Field([], description="Instead of `source`: many files, which keep their names.")
    etags: ETags = Field([])
    target: Text = Field(min_length=1, description="The new name of `source`, or the directory for `files`.")
    overwrite: bool = Field(False, description="Replace a file, or merge a directory into a directory.")


@routes.add("POST", "/objects", status=201, request_content={MULTIPART: None}, error_kinds=WRITE_ERROR_KINDS)
def write_objects(query: UploadQuery) -> Page[Object]:
    """Upload many small files

    The form has a part `files` for each, whose file name is its path. If one is rejected, none is stored.
    """
    # Check permission before a large form is read.
    get_user_files().paths.to_key(query.folder, write=True, field="folder")
    with read_form() as form:
        names = [file.filename for file in form.files if file.field == "files"]
        if form.fields or not names or len(names) < len(form.files):
            raise InvalidRequestError("Send only files, each as a part named 'files' (curl: -F files=@FILE).", "files")
        if any(name.rpartition("/")[2] in ("", ".") for name in names):
            raise InvalidRequestError("A part's file name is empty, or a directory's. Give the file's path.", "files")
        directory_prefix = query.folder and f"{query.folder}/"
        contents = [(directory_prefix + file.filename, read_chunks(file.stream)) for file in form.files]
        stored_objects = batch_operations.put_files(get_user_files(), contents, overwrite=query.overwrite)
    return Page[Object](items=stored_objects, next=None)


@routes.add(
    "POST",
    "/zip",
    response_content={ZIP: None},
    error_kinds=[ProblemKind.FORBIDDEN, ProblemKind.NOT_FOUND, ProblemKind.CHANGED],
)
def read_objects(body: Versions) -> Response:
    """Download files and directories as one zip

    In the order given, and named from their common parent directory.
    """
    _validate_etag_count(body.paths, body.etags)
    files = get_user_files()
    entries = files.collect_archive_entries(body.paths, body.etags)
    return mark_as_attachment(stream_response(stream_zip(files.store, entries), ZIP), "files.zip")


@routes.add(
    "POST", "/delete", status=204, error_kinds=[ProblemKind.FORBIDDEN, ProblemKind.NOT_FOUND, ProblemKind.CONFLICT]
)
def delete_objects(body: Selection) -> None:
    """Delete many files

    If one of them is missing or is a directory, none is deleted.
    """
    batch_operations.delete_files(get_user_files(), body.paths)


@routes.add("POST", "/move", error_kinds=WRITE_ERROR_KINDS)
def move_object(body: Transfer) -> Object:
    """Move or rename a file or a directory, or move many files"""
    return _copy_or_move(body, is_move=True)


@routes.add("POST", "/copy", error_kinds=WRITE_ERROR_KINDS)
def copy_object(body: Transfer) -> Object:
    """Copy a file, a directory or many files"""
    return _copy_or_move(body, is_move=False)


def _copy_or_move(body: Transfer, *, is_move: bool) -> Object:
    if bool(body.source) == bool(body.files):
        raise InvalidRequestError("Give either 'source', or 'files' with a target directory.", "source")
    _validate_etag_count(body.files, body.etags)
    files = get_user_files()
    if body.files:
        return (batch_operations.move_files if is_move else batch_operations.copy_files)(
            files, body.files, body.etags, body.target, overwrite=body.overwrite
        )
    return (operations.move_object if is_move else operations.copy_object)(
        files, body.source, body.target, overwrite=body.overwrite
    )


def _validate_etag_count(paths: list[str], etags: list[str]) -> None:
    if len(etags) not in (0, len(paths)):
        raise InvalidRequestError(
            "The number of etags differs from the number of files. Give one for each, or none.", "etags"
        )
