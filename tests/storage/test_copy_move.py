import pytest

from mapmill_storage import (
    InvalidKeyError,
    NameConflictError,
    ObjectExistsError,
    ObjectNotFoundError,
    StoreUnavailableError,
    copy_path,
    move_path,
)
from tests.storage.helpers import create_keys, list_keys_recursively, read_object

SOURCE_KEYS = ["top/src/a", "top/src/empty/", "top/src/sub/b"]


def test_copy_includes_the_whole_directory_and_no_sibling(store):
    create_keys(store, *SOURCE_KEYS, "top/src2/c")
    copy_path(store, "top/src", "new/dst")

    assert list_keys_recursively(store) == ["new/dst/a", "new/dst/empty/", "new/dst/sub/b", *SOURCE_KEYS, "top/src2/c"]
    assert read_object(store, "new/dst/sub/b") == b"top/src/sub/b"


def test_move_leaves_nothing_of_the_source_but_its_parent(store):
    create_keys(store, "top/src/", "top/src/sub/", *SOURCE_KEYS)
    move_path(store, "top/src", "new/dst")

    assert list_keys_recursively(store) == ["new/dst/a", "new/dst/empty/", "new/dst/sub/b", "top/"]
    assert read_object(store, "new/dst/a") == b"top/src/a"


def test_file_and_empty_directory_can_be_moved(store):
    create_keys(store, "a/file", "a/empty/")
    move_path(store, "a/file", "b/file")
    move_path(store, "a/empty", "b/empty")

    assert list_keys_recursively(store) == ["a/", "b/empty/", "b/file"]


@pytest.mark.parametrize("operation", [copy_path, move_path])
def test_overwrite_replaces_a_file_and_merges_a_directory(store, operation):
    create_keys(store, "src/a", "dst/a", "dst/b", "one", "two")
    operation(store, "src", "dst", overwrite=True)
    operation(store, "one", "two", overwrite=True)

    assert [read_object(store, key) for key in ["dst/a", "dst/b", "two"]] == [b"src/a", b"dst/b", b"one"]
    assert store.is_directory("src") == bool(store.stat("one")) == (operation is copy_path)


@pytest.mark.parametrize("operation", [copy_path, move_path])
def test_rejected_operation_changes_nothing(store, operation):
    before = ["clash/z/in", "file", "src/a", "src/src/a", "src/z"]
    create_keys(store, *before)
    cases = [
        (ObjectNotFoundError, "nothing", "new", False),
        (ObjectExistsError, "src", "clash", False),
        (ObjectExistsError, "src/a", "file", False),
        (NameConflictError, "src", "src", True),
        (NameConflictError, "file", "file", True),
        (NameConflictError, "src", "src/inside", True),
        (NameConflictError, "src/src", "src", True),
        (NameConflictError, "", "new", True),
        (NameConflictError, "src", "file", True),
        (NameConflictError, "src", "file/below", True),
        (NameConflictError, "file", "clash", True),
        (NameConflictError, "src", "clash", True),
        (InvalidKeyError, "src", "/".join(["k" * 203] * 5), False),
    ]
    for error, source, target, overwrite in cases:
        with pytest.raises(error):
            operation(store, source, target, overwrite=overwrite)

    assert list_keys_recursively(store) == before


@pytest.mark.parametrize("step", ["copy", "delete_version"])
def test_interrupted_move_loses_nothing_and_can_be_repeated(store, monkeypatch, step):
    create_keys(store, "src/a", "src/b", "src/c", "dst/")
    original = getattr(store, step)

    def fail_on_one_key(subject, *rest):
        if getattr(subject, "key", subject) == "src/b":
            raise StoreUnavailableError
        return original(subject, *rest)

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailableError):
        patch.setattr(store, step, fail_on_one_key)
        move_path(store, "src", "dst", overwrite=True)
    move_path(store, "src", "dst", overwrite=True)

    assert {key: read_object(store, key) for key in list_keys_recursively(store)} == {
        f"dst/{n}": f"src/{n}".encode() for n in "abc"
    }


def test_move_keeps_concurrent_writes_to_the_source(store, monkeypatch):
    create_keys(store, "src/a", "dst/")
    original = store.copy

    def copy_with_concurrent_writes(source, target):
        copied = original(source, target)
        store.put("src/a", [b"newer"])
        store.put("src/b", [b"added"])
        return copied

    monkeypatch.setattr(store, "copy", copy_with_concurrent_writes)
    move_path(store, "src", "dst", overwrite=True)

    assert [read_object(store, key) for key in list_keys_recursively(store)] == [b"src/a", b"newer", b"added"]


def test_recursive_delete_matches_whole_segments(store):
    create_keys(store, "u/out/", "u/out/s/", "u/out/s/t/a", "u/out/s.txt", "u/out/e/", "u/out2/a", "u/out.txt")
    for directory in ["u/out", "u/out", "u/out.txt"]:
        store.delete_directory(directory)
    assert list_keys_recursively(store) == ["u/out.txt", "u/out2/a"]

    with pytest.raises(InvalidKeyError):
        store.delete_directory("")
    store.delete_directory("u")
    assert list_keys_recursively(store) == []
