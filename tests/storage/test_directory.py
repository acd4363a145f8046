"""Behavior specific to the directory store: syncs, links, permissions and a full disk."""

import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from mapmill_storage import (
    DirectoryStore,
    InvalidKeyError,
    ObjectNotFoundError,
    StoreError,
    StoreUnavailableError,
    move_path,
)
from mapmill_storage.directory import disk
from tests.storage.helpers import MIB, create_keys, list_keys, list_keys_recursively, read_object, stage_upload
from tests.support.programs import require_program, skip_or_fail


@pytest.fixture
def store(tmp_path):
    store = DirectoryStore(tmp_path / "store")
    store.check()
    return store


@pytest.fixture
def synced_inodes(store, monkeypatch):
    """The inode of everything that is synced, in order."""
    inodes, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda descriptor: (inodes.append(os.fstat(descriptor).st_ino), fsync(descriptor)))
    return inodes


def get_inodes(store, *keys):
    return [(store.root / key).stat().st_ino for key in keys]


def test_put_syncs_the_file_and_each_new_entry_and_no_more(store, synced_inodes):
    create_keys(store, "a/b/first")
    assert synced_inodes[:1] == get_inodes(store, "a/b/first")
    assert sorted(synced_inodes[1:]) == sorted(get_inodes(store, "", "a", "a/b"))

    synced_inodes.clear()
    create_keys(store, "a/b/second")
    assert synced_inodes == get_inodes(store, "a/b/second", "a/b")


def test_put_all_syncs_each_file_before_any_appears_and_each_directory_once(store, synced_inodes):
    names, stored_events = ["a/b/first", "a/b/second", "a/third"], []
    store.put_all(dict.fromkeys(names, (b"x",)), {}, lambda info: stored_events.append((info, len(synced_inodes))))
    assert stored_events == [(store.stat(name), 3) for name in names]
    assert synced_inodes[:3] == get_inodes(store, *names)
    assert sorted(synced_inodes[3:]) == sorted(get_inodes(store, "", "a", "a/b"))


def test_stage_publish_and_delete_are_each_durable(store, synced_inodes):
    store.publish(stage_upload(store, "a", b"x"))
    assert synced_inodes == get_inodes(store, "a", ".mapmill-staging", "")

    create_keys(store, "b", "c")
    synced_inodes.clear()
    store.delete(["a", "b", "c"])
    assert synced_inodes == get_inodes(store, "")


def test_write_back_starts_during_a_large_write(store, monkeypatch):
    ranges = []
    monkeypatch.setattr(disk, "start_write_back", lambda _, offset, length: ranges.append((offset, length)))
    store.put("a", [bytes(3 * MIB)] * 3)

    assert ranges == [(0, 4 * MIB), (4 * MIB, 4 * MIB)]


def test_open_file_is_real_and_keeps_its_version(store):
    store.put("a", [b"old"])
    with store.open("a") as file:
        store.put("a", [b"new"])
        assert os.pread(file.fileno(), 3, 0) == file.read() == b"old"


def test_each_write_has_a_unique_etag(store):
    assert len({store.put("a", [b"x"]).etag for _ in range(50)}) == 50


def test_move_is_a_rename(store):
    create_keys(store, "a/b")
    before = get_inodes(store, "a", "a/b")
    move_path(store, "a", "c/d")

    assert get_inodes(store, "c/d", "c/d/b") == before


def test_a_page_costs_no_stat_beyond_its_own_entries(store, monkeypatch):
    for n in range(500):
        (store.root / f"{n:03}").touch()
    stat_paths, original_stat = [], disk.stat_if_exists
    monkeypatch.setattr(disk, "stat_if_exists", lambda path: (stat_paths.append(path), original_stat(path))[1])

    assert [info.key for info in islice(store.list("", after="249"), 3)] == ["250", "251", "252"]
    assert len(stat_paths) < 10


def test_deepest_directory_can_be_listed_and_deleted(store):
    key = "a/" * 511 + "a"
    create_keys(store, key)
    assert list_keys_recursively(store) == [key]
    store.delete_directory("a")
    assert list_keys_recursively(store) == []


def test_directory_locked_by_a_paused_process_is_temporarily_unavailable(store, monkeypatch):
    monkeypatch.setattr(disk, "LOCK_TIMEOUT_SECONDS", 0.01)
    upload = stage_upload(store, "a", b"x")
    with disk.lock_directory(store.root), pytest.raises(StoreUnavailableError):
        store.publish(upload)

    assert store.publish(upload).size == 1


def test_store_at_file_system_root_handles_links_pipes_and_unusual_names(tmp_path):
    directory = tmp_path.resolve()
    data = directory / "data"
    data.mkdir()
    (data / "line\nbreak").write_text("odd")
    (directory / "elsewhere").mkdir()
    (directory / "elsewhere/file").write_text("linked")
    (data / "to-file").symlink_to("../elsewhere/file")
    (data / "to-folder").symlink_to("../elsewhere")
    (data / "broken").symlink_to("nowhere")
    (data / "itself").symlink_to("itself")
    (data / "round").symlink_to(".")
    os.mkfifo(data / "pipe")
    store = DirectoryStore(Path("/"), staging=data / "staging")
    key = str(data)[1:]

    upload = stage_upload(store, f"{key}/out\tput/part", b"result")
    assert f"{key}/staging/" not in list_keys(store, key)
    with pytest.raises(InvalidKeyError):
        store.stat(f"{key}/staging/{upload.id}")
    with pytest.raises(ObjectNotFoundError):
        store.open(f"{key}/pipe")
    store.publish(upload)

    files = [name for name in list_keys_recursively(store, key) if not name.endswith("/")]
    assert {name.removeprefix(key): read_object(store, name) for name in files} == {
        "/line\nbreak": b"odd",
        "/out\tput/part": b"result",
        "/to-file": b"linked",
        "/to-folder/file": b"linked",
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only UTF-8 names")
def test_name_that_is_not_utf8_can_be_read(store):
    (store.root / os.fsdecode(b"caf\xe9")).write_text("latin")
    assert [read_object(store, key) for key in list_keys_recursively(store)] == [b"latin"]


def test_recursive_delete_removes_a_link_and_not_its_target(store, tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/file").write_text("precious")
    create_keys(store, "a/own")
    (store.root / "a/link").symlink_to(tmp_path / "dataset")
    (store.root / "a/broken").symlink_to("nowhere")
    (store.root / "b").symlink_to(tmp_path / "dataset")
    store.delete_directory("a")
    store.delete_directory("b")

    assert list_keys_recursively(store) == []
    assert (tmp_path / "dataset/file").read_text() == "precious"


def test_check_names_a_root_that_is_not_a_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=f"{tmp_path.name}/file.*MAPMILL_STORAGE_URL"):
        DirectoryStore(tmp_path / "file").check()


def test_full_disk_fails_the_write_and_frees_its_space(tmp_path):
    small_disk = [require_program("bwrap"), "--dev-bind", "/", "/", "--size", str(MIB), "--tmpfs", tmp_path]
    if subprocess.run([*small_disk, "true"], capture_output=True).returncode:
        skip_or_fail("bwrap cannot mount a small disk here")
    command = [*small_disk, sys.executable, Path(__file__).with_name("fill_disk.py"), tmp_path]

    assert subprocess.check_output(command, text=True).splitlines() == [
        "Cannot write 'a': No space left on device. Free some space on the store's disk.",
        "b'old' 900000",
    ]
