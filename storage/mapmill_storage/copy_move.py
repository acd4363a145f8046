"""Copies and moves files and whole directories, on any store."""

from collections.abc import Callable
from operator import call

from mapmill_storage import guards, keys
from mapmill_storage.batch import Batch
from mapmill_storage.errors import NameConflictError, ObjectNotFoundError
from mapmill_storage.parallel import map_in_parallel
from mapmill_storage.store import ABSENT, ObjectInfo, Store

# Calls a function that reads a directory, and calls it again if the directory changed during the read.
ConsistentRead = Callable[[Callable[[], list[ObjectInfo]]], list[ObjectInfo]]


def copy_path(
    store: Store, source: str, target: str, *, overwrite: bool = False, read_consistently: ConsistentRead = call
) -> None:
    """Copy a file or a directory to exactly `target`.

    With `overwrite`, a file replaces a file, and a directory is merged into a directory. If a directory's copy
    fails, its new files are rolled back, and the error names those that it has replaced.
    """
    _copy_objects(store, source, target, overwrite, read_consistently)


def move_path(
    store: Store, source: str, target: str, *, overwrite: bool = False, read_consistently: ConsistentRead = call
) -> None:
    """Like `copy_path`, but also delete `source`. If interrupted, each file is at one or both locations."""
    _plan_copy(store, source, target, overwrite)
    if store.rename(source, target, expected_etag=None if overwrite else ABSENT):
        return
    copied = _copy_objects(store, source, target, overwrite, read_consistently)
    # Files written to the source since it was listed are kept.
    map_in_parallel(store.delete_version, [info for info in copied if not info.is_directory])
    source_keys = keys.iter_post_order(source, (info.key for info in copied))
    store.delete(key for key in source_keys if key.endswith("/"))


def _plan_copy(store: Store, source: str, target: str, overwrite: bool) -> dict[str, ObjectInfo]:
    """Validate the copy, and return each file and empty directory of `source`, by its target key."""
    keys.check_new_key(target)
    file = store.stat(source)
    if not file and not store.is_directory(source):
        raise ObjectNotFoundError(f"There is no file or directory {source!r}. Check the path.")
    if keys.is_within(target, source) or keys.is_within(source, target):
        raise NameConflictError(
            f"{source!r} cannot go to {target!r}: they are the same, or one is inside the other. Choose another target."
        )
    if not overwrite and (store.is_directory(target) or store.stat(target)):
        raise guards.make_exists_error(target)
    if file:
        guards.check_file_name(store, target)
        return {target: file}
    guards.check_directory_name(store, target)
    entries = list(store.list(source, recursive=True)) or [ObjectInfo(source + "/")]
    plan = {target + info.key.removeprefix(source): info for info in entries}
    for key in plan:
        keys.check_new_key(key.removesuffix("/"))
    return plan


def _copy_objects(
    store: Store, source: str, target: str, overwrite: bool, read_consistently: ConsistentRead
) -> list[ObjectInfo]:
    """Return the source objects that were copied."""
    if not store.is_directory(source):
        plan = _plan_copy(store, source, target, overwrite)
        for key, file in plan.items():
            store.copy(file.key, key)
        return list(plan.values())
    batch = Batch(store)

    def copy_directory() -> list[ObjectInfo]:
        nonlocal overwrite
        plan = _plan_copy(store, source, target, overwrite)
        batch.plan(list(plan))
        # If `read_consistently` calls this again, the target exists because this call created it.
        overwrite = True
        map_in_parallel(store.make_directory, [key.removesuffix("/") for key in plan if key.endswith("/")])
        for group in (batch.new_keys, batch.replaced_keys):
            map_in_parallel(lambda key: batch.add(store.copy(plan[key].key, key)), group)
        return list(plan.values())

    with batch.roll_back_on_failure("copied"):
        return read_consistently(copy_directory)
