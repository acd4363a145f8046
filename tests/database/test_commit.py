"""The store's side of a commit, with no database."""

import time
from dataclasses import replace
from datetime import timedelta

import pytest

from mapmill_jobs.output import commit
from mapmill_storage import DeadlineExceededError, ObjectExistsError


def prepare_commit(store, files):
    uploads = []
    for name, text in files.items():
        with store.stage(f"out/{name}") as writer:
            writer.write(text.encode())
        uploads.append(writer.upload)
    old_files = [info for info in store.list("out", recursive=True) if not info.is_directory]
    return commit.prepare_commit(store, "out", uploads, old_files)


def list_output_names(store):
    return [info.key.removeprefix("out/") for info in store.list("out", recursive=True)]


def test_commit_removes_all_old_files_and_directories(any_store):
    commit.publish_commit(any_store, prepare_commit(any_store, {"a": "", "gone/deep/x": "", "kept/x": ""}))
    commit.publish_commit(any_store, prepare_commit(any_store, {"kept/y": ""}))
    assert list_output_names(any_store) == ["_SUCCESS", "kept/y"]


def test_commit_is_idempotent(any_store):
    commit.publish_commit(any_store, prepare_commit(any_store, {"part-00000": "old", "part-00001": "old"}))
    manifest = prepare_commit(any_store, {"part-00000": "new"})
    first, second = commit.publish_commit(any_store, manifest), commit.publish_commit(any_store, manifest)

    assert first[0] == second[0]
    assert list_output_names(any_store) == ["_SUCCESS", "part-00000"]


def test_repeated_commit_restores_deleted_success_marker(any_store):
    commit.publish_commit(any_store, prepare_commit(any_store, {"part-00000": "old"}))
    manifest = prepare_commit(any_store, {"part-00000": "new"})
    commit.publish_commit(any_store, manifest)
    any_store.delete(["out/_SUCCESS"])

    commit.publish_commit(any_store, manifest)

    assert list_output_names(any_store) == ["_SUCCESS", "part-00000"]


def test_conflicting_file_is_kept_and_commit_is_rolled_back(any_store):
    manifest = prepare_commit(any_store, {"part-00000": "new", "part-00001": "new"})
    foreign_file = any_store.put("out/part-00001", [b"theirs"])

    with pytest.raises(ObjectExistsError):
        commit.publish_commit(any_store, manifest)
    commit.roll_back_commit(any_store, manifest)

    assert [(info.key, info.etag) for info in any_store.list("out")] == [(foreign_file.key, foreign_file.etag)]
    assert any_store.sweep(0) == 0


@pytest.mark.parametrize(("name", "expected"), [("part-00001", ["_SUCCESS", "part-00000"]), ("part-00000", [])])
def test_rollback_restores_success_marker_only_if_old_output_is_intact(any_store, name, expected):
    commit.publish_commit(any_store, prepare_commit(any_store, {"part-00000": "old"}))
    manifest = prepare_commit(any_store, {name: "new"})
    any_store.delete_version(manifest.old_marker)
    any_store.publish(manifest.uploads[0])

    commit.roll_back_commit(any_store, manifest)

    assert [name for name in list_output_names(any_store) if name] == expected


def test_rollback_removes_a_marker_that_was_written_without_its_upload(any_store):
    commit.publish_commit(any_store, prepare_commit(any_store, {"part-00000": "old"}))
    manifest = prepare_commit(any_store, {"part-00000": "new"})
    any_store.discard(manifest.marker)
    commit.publish_commit(any_store, manifest)

    commit.roll_back_commit(any_store, manifest)

    assert [name for name in list_output_names(any_store) if name] == []


def test_old_part_is_removed_even_if_its_mtime_changed_after_commit_point(any_store):
    commit.publish_commit(any_store, prepare_commit(any_store, {"part-00000": "old", "part-00001": "old"}))
    manifest = prepare_commit(any_store, {"part-00000": "new"})
    marker, *parts = manifest.old
    old = [marker, *(replace(part, modified=part.modified - timedelta(days=1)) for part in parts)]

    commit.publish_commit(any_store, replace(manifest, old=old))

    assert list_output_names(any_store) == ["_SUCCESS", "part-00000"]


def test_rollback_after_the_deadline_leaves_another_jobs_output_unmarked(any_store, monkeypatch):
    commit.publish_commit(any_store, prepare_commit(any_store, {"part-00000": "old", "part-00001": "old"}))
    manifest, deadlines = prepare_commit(any_store, {"part-00000": "ours"}), [time.time() + 600]
    any_store.delete_version(manifest.old_marker)
    expiring_store = any_store.with_deadline(lambda: deadlines[-1])
    put = expiring_store.put

    def put_after_deadline(*arguments, **options):
        deadlines.append(time.time())
        any_store.put("out/part-00000", [b"theirs"])
        return put(*arguments, **options)

    monkeypatch.setattr(expiring_store, "put", put_after_deadline)
    with pytest.raises(DeadlineExceededError):
        commit.roll_back_commit(expiring_store, manifest)

    assert [name for name in list_output_names(any_store) if name] == ["part-00000", "part-00001"]
