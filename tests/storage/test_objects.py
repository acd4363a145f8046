import os
import pickle
from datetime import UTC, datetime, timedelta

import pytest

from mapmill_storage import (
    ABSENT,
    InvalidKeyError,
    NameConflictError,
    ObjectChangedError,
    ObjectExistsError,
    ObjectNotFoundError,
)
from tests.storage.helpers import (
    MIB,
    create_keys,
    list_keys_recursively,
    make_random_bytes,
    read_object,
    split_into_chunks,
)


@pytest.mark.parametrize("size", [0, 1, 8 * MIB, 8 * MIB + 1])
def test_object_round_trips(store, size):
    data = make_random_bytes(size)
    info = store.put("a/b", split_into_chunks(data, 3 * MIB))

    assert read_object(store, "a/b", etag=info.etag) == data
    assert (info.key, info.size) == ("a/b", size)
    assert abs(datetime.now(UTC) - info.modified) < timedelta(minutes=1)
    assert store.stat("a/b") == info
    assert list(store.list("a")) == [info]
    assert store.sweep(0) == 0


def test_backslash_is_never_treated_as_a_slash(store, request):
    create_keys(store, "a/b")
    if "seaweedfs" in request.node.name:
        for operation in (create_keys, read_object, list_keys_recursively, lambda store, key: store.delete([key])):
            with pytest.raises(InvalidKeyError, match="backslash"):
                operation(store, "a\\b")
    else:
        create_keys(store, "a\\b")
        store.copy("a\\b", "copy")
        assert (list_keys_recursively(store), read_object(store, "copy")) == (["a/b", "a\\b", "copy"], b"a\\b")
        store.delete(["a\\b"])
    assert read_object(store, "a/b") == b"a/b"


def test_keys_with_special_characters_work(store):
    names = ["sales, 2024 [final].csv", "100% a+b&c=d?#", "é/é/日本語/😀", " x ", "...", "<a>'\"", "n" * 255]
    create_keys(store, *names)

    assert list_keys_recursively(store) == sorted(names)
    for name in names:
        assert read_object(store, name) == name.encode()
        store.copy(name, "copy")
        assert read_object(store, "copy") == name.encode()
    store.delete(names)
    assert list_keys_recursively(store) == ["copy", "é/é/日本語/"]


def test_longest_key_works(store):
    key = "/".join(["k" * 204] * 5)
    assert len(key) == 1024
    create_keys(store, key)

    assert list_keys_recursively(store) == [key]
    assert not store.is_directory(key)


def test_reader_seeks_and_reads_lines(store):
    data = b"one\rstill one\ntwo\n" + make_random_bytes(MIB)
    store.put("a", [data])

    with store.open("a", start=4, end=10) as file:
        assert file.tell() == 4
        assert file.readline() == b"still one\n"
        assert file.read(700_000) == data[14:700_014]
        file.seek(-5, os.SEEK_END)
        assert file.read(100) == data[-5:]
        assert file.read(1) == b""
        file.seek(1)
        assert file.read() == data[1:]


@pytest.mark.parametrize(("data", "start"), [(b"", 0), (b"abc", 3), (b"abc", 50)])
def test_read_at_or_past_the_end_is_empty(store, data, start):
    store.put("a", [data])
    with store.open("a", start=start) as file:
        assert file.read() == b""
        file.seek(0)
        assert file.read() == data


def test_only_a_file_can_be_read(store):
    create_keys(store, "folder/a", "empty/")
    for key in ["", "nothing", "folder", "empty", "folder/a/below", "n" * 300]:
        assert store.stat(key) is None
        with pytest.raises(ObjectNotFoundError):
            store.open(key)
    assert not store.is_directory("n" * 300)
    assert list_keys_recursively(store, "n" * 300) == []


def test_pinned_read_rejects_any_other_version(store):
    old = store.put("a", [b"old and long"])
    store.put("a", [b"new"])
    for start in (0, 8):
        with pytest.raises(ObjectChangedError):
            store.open("a", start=start, etag=old.etag)

    store.delete(["a"])
    with pytest.raises(ObjectChangedError):
        store.open("a", etag=old.etag)


@pytest.mark.parametrize("size", [10, 9 * MIB])
def test_interrupted_upload_leaves_the_old_object_intact(store, size):
    def iter_interrupted_chunks():
        yield from split_into_chunks(make_random_bytes(size))
        raise ConnectionResetError

    create_keys(store, "a")
    for key in ("a", "new/b"):
        with pytest.raises(ConnectionResetError):
            store.put(key, iter_interrupted_chunks())

    assert read_object(store, "a") == b"a"
    assert list_keys_recursively(store) == ["a"]
    assert store.sweep(0) == 0


def test_key_is_never_both_a_file_and_a_directory(store):
    create_keys(store, "file", "full/a", "empty/")
    for key in ["", "full", "empty", "file/a", "file/a/b"]:
        with pytest.raises(NameConflictError):
            store.put(key, [b"x"])
        with pytest.raises(NameConflictError), store.stage(key):
            pass
        with pytest.raises(NameConflictError):
            store.copy("full/a", key)
    for key in ["file", "file/a"]:
        with pytest.raises(NameConflictError):
            store.make_directory(key)

    assert list_keys_recursively(store) == ["empty/", "file", "full/a"]


@pytest.mark.parametrize("key", ["../a", "a/../../b", "/etc/a", "a//b", "a/./b", "a\0", ".mapmill-staging/a"])
def test_every_operation_rejects_a_key_that_could_escape_the_store(store, key):
    create_keys(store, "a")
    calls = [
        store.stat,
        store.is_directory,
        store.open,
        store.make_directory,
        lambda key: list(store.list(key)),
        lambda key: store.put(key, []),
        lambda key: store.delete([key]),
        lambda key: store.copy(key, "b"),
        lambda key: store.copy("a", key),
    ]
    for call in calls:
        with pytest.raises(InvalidKeyError):
            call(key)


def test_new_key_must_be_valid_in_every_store(store):
    for key in ["a\nb", "a\x1b", "\udcff", "é" * 128, "a/" * 512 + "a", "a/ .. /b", "..\\a"]:
        with pytest.raises(InvalidKeyError):
            store.put(key, [])
        with pytest.raises(InvalidKeyError):
            store.make_directory(key)
    assert list_keys_recursively(store) == []


def test_conditional_put_replaces_only_what_was_expected(store):
    first = store.put("a", [b"1"], expected_etag=ABSENT)
    with pytest.raises(ObjectExistsError):
        store.put("a", [b"x"], expected_etag=ABSENT)
    store.put("a", [b"2"], expected_etag=first.etag)
    with pytest.raises(ObjectChangedError):
        store.put("a", [b"x"], expected_etag=first.etag)
    with pytest.raises(ObjectChangedError):
        store.put("gone/b", [b"x"], expected_etag=first.etag)

    assert read_object(store, "a") == b"2"
    assert list_keys_recursively(store) == ["a"]


@pytest.mark.parametrize("size", [1, 9 * MIB])
def test_condition_holds_against_a_write_made_during_the_put(store, size):
    def iter_chunks_with_concurrent_put(concurrent_data):
        yield make_random_bytes(size)
        store.put("a", [concurrent_data])

    with pytest.raises(ObjectExistsError):
        store.put("a", iter_chunks_with_concurrent_put(b"first"), expected_etag=ABSENT)
    with pytest.raises(ObjectChangedError):
        store.put("a", iter_chunks_with_concurrent_put(b"second"), expected_etag=store.stat("a").etag)

    assert read_object(store, "a") == b"second"
    assert store.sweep(0) == 0


def test_delete_version_keeps_a_newer_object(store):
    old = store.put("out/a", [b"old"])
    store.put("out/a", [b"new"])
    assert not store.delete_version(old)
    assert read_object(store, "out/a") == b"new"

    (new,) = store.list("out")
    assert store.delete_version(new)
    assert not store.delete_version(new)
    assert list_keys_recursively(store) == ["out/"]


def test_delete_version_keeps_the_same_bytes_written_later(store):
    old = store.put("_SUCCESS", [])
    while store.put("_SUCCESS", []).modified == old.modified:
        pass

    assert not store.delete_version(old)
    assert store.stat("_SUCCESS")


def test_copy_is_independent_of_its_source(store):
    create_keys(store, "a")
    info = store.copy("a", "new/b")
    store.put("a", [b"changed"])
    store.copy("a", "a")

    assert info == store.stat("new/b")
    assert (read_object(store, "a"), read_object(store, "new/b")) == (b"changed", b"a")
    with pytest.raises(ObjectNotFoundError):
        store.copy("nothing", "c")


def test_store_survives_pickling_and_its_check_leaves_nothing(store):
    store.check()
    create_keys(store, "a")
    unpickled_store = pickle.loads(pickle.dumps(store))

    assert list_keys_recursively(unpickled_store) == ["a"]
    assert unpickled_store.bucket == store.bucket
    assert unpickled_store.sweep(0) == 0
