"""The owners of the top-level entries of /shared."""

from pydantic import Field

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.core.paths import get_shared_entry
from mapmill_jobs.database.users import FIRST_USER
from mapmill_jobs.specs.fields import Text
from mapmill_service.http.problem_details import ProblemKind
from mapmill_service.http.request_context import get_backend, get_user_files
from mapmill_service.http.routing import Fields, Parameter, RouteGroup

routes = RouteGroup("Owners", "Who may change each top-level entry of /shared.")


class OwnerQuery(Fields):
    path: Parameter = Field(description="A file or directory directly in /shared.")


class EntryOwner(Fields):
    """The user who, beside administrators, may change an entry of /shared."""

    path: Text = Field(description="A file or directory directly in /shared.")
    owner: Text = Field(description="A user's name.")


@routes.add("GET", "/owner", error_kinds=[ProblemKind.FORBIDDEN, ProblemKind.NOT_FOUND])
def show_owner(query: OwnerQuery) -> EntryOwner:
    """Show the owner of an entry of /shared"""
    entry = _find_entry(query.path, write=False)
    return EntryOwner(path=f"/{entry}", owner=get_backend().owners.get_owner(entry) or FIRST_USER)


@routes.add("PUT", "/owner", access="admin", error_kinds=[ProblemKind.NOT_FOUND])
def set_owner(body: EntryOwner) -> EntryOwner:
    """Give an entry of /shared to another user"""
    backend = get_backend()
    owner, entry = backend.users.get_user(body.owner).name, _find_entry(body.path, write=True)
    backend.owners.set_owner(entry, owner)
    return EntryOwner(path=f"/{entry}", owner=owner)


def _find_entry(path: str, *, write: bool) -> str:
    files = get_user_files()
    key = files.paths.to_key(path, write=write)
    if key != get_shared_entry(key):
        raise InvalidRequestError(
            f"{path!r} has no owner of its own. Name a file or directory directly in /shared.", "path"
        )
    files.find_entry(key)
    return key
