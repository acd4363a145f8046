import array
import multiprocessing
import os
import signal
import time

import pytest

from mapmill_storage import ABSENT, NameConflictError, ObjectChangedError, ObjectExistsError, UploadLostError
from tests.storage.helpers import (
    MIB,
    create_keys,
    list_keys,
    list_keys_recursively,
    make_random_bytes,
    read_object,
    stage_upload,
)


@pytest.mark.parametrize("size", [0, 5, 16 * MIB, 17 * MIB])
def test_staged_upload_is_visible_only_once_published(store, size):
    data = make_random_bytes(size)
    upload = stage_upload(store, "out/part", data)
    assert upload.size == size
    assert list_keys(store) == list_keys_recursively(store) == []
    assert not store.is_directory("out")

    info = store.publish(upload)

    assert info == store.stat("out/part")
    assert read_object(store, "out/part") == data
    assert store.sweep(0) == 0


def test_writer_accepts_any_buffer_and_keeps_no_reference_to_it(store):
    reused, numbers = bytearray(b"ab"), array.array("I", [1, 2])
    with store.stage("a") as writer:
        assert writer.write(reused) == 2
        reused[:] = b"c"
        assert writer.write(memoryview(numbers)) == 8
        assert writer.write(b"") == 0
    store.publish(writer.upload)

    assert read_object(store, "a") == b"ab" + numbers.tobytes()


def test_publish_is_idempotent(store):
    upload = stage_upload(store, "a", b"new")
    info = store.publish(upload, expected_etag=ABSENT)

    assert store.publish(upload, expected_etag=ABSENT) == store.publish(upload) == info
    store.discard(upload)
    assert read_object(store, "a") == b"new"


@pytest.mark.parametrize("expected_etag", [None, ABSENT])
def test_late_repeat_cannot_undo_a_newer_write(store, expected_etag):
    upload = stage_upload(store, "a", b"stale")
    store.publish(upload)
    store.put("a", [b"newer"])
    with pytest.raises(UploadLostError):
        store.publish(upload, expected_etag=expected_etag)
    assert read_object(store, "a") == b"newer"

    store.delete(["a"])
    with pytest.raises(UploadLostError):
        store.publish(upload, expected_etag=expected_etag)
    assert list_keys_recursively(store) == []


def test_discarded_upload_is_not_confused_with_an_identical_published_one(store):
    published, discarded = stage_upload(store, "a", b"same"), stage_upload(store, "a", b"same")
    store.publish(published)
    store.discard(discarded)
    store.discard(discarded)

    with pytest.raises(UploadLostError):
        store.publish(discarded)


def test_rejected_upload_stays_staged(store):
    old = store.put("a", [b"old"])
    upload = stage_upload(store, "a", b"staged")
    newer = store.put("a", [b"newer"])
    with pytest.raises(ObjectExistsError):
        store.publish(upload, expected_etag=ABSENT)
    with pytest.raises(ObjectChangedError):
        store.publish(upload, expected_etag=old.etag)
    assert read_object(store, "a") == b"newer"

    store.publish(upload, expected_etag=newer.etag)
    assert read_object(store, "a") == b"staged"


def test_publish_detects_a_conflict_created_since_staging(store):
    uploads = [stage_upload(store, "a", b"x"), stage_upload(store, "b/c", b"x")]
    create_keys(store, "a/file", "b")
    for upload in uploads:
        with pytest.raises(NameConflictError):
            store.publish(upload)
    assert list_keys_recursively(store) == ["a/file", "b"]


def test_failure_while_staging_discards_the_upload(store):
    with pytest.raises(BrokenPipeError), store.stage("a") as writer:
        writer.write(make_random_bytes(9 * MIB))
        raise BrokenPipeError

    assert store.sweep(0) == 0
    with pytest.raises(UploadLostError):
        store.publish(writer.upload)


def test_upload_known_only_from_its_start_can_be_discarded_but_not_published(store):
    with store.stage("a") as writer:
        unfinished_upload = writer.upload
        writer.write(b"half")
        with pytest.raises(UploadLostError):
            store.publish(unfinished_upload)
    store.discard(unfinished_upload)

    with pytest.raises(UploadLostError):
        store.publish(writer.upload)


def test_sweep_skips_recent_and_kept_uploads(store):
    kept, orphaned = stage_upload(store, "kept", b"x"), stage_upload(store, "forgotten", b"x")

    assert store.sweep(3600) == 0
    assert store.sweep(0, keep_ids={kept.id}) == 1
    store.publish(kept)
    with pytest.raises(UploadLostError):
        store.publish(orphaned)


# moto gives a part's time in whole seconds.
@pytest.mark.parametrize("any_store", ["directory", "minio"], indirect=True)
def test_sweep_counts_age_from_the_last_write(store, monkeypatch):
    with store.stage("a") as writer:
        start_time = time.time()
        writer.write(make_random_bytes(4 * MIB))
    monkeypatch.setattr(time, "time", lambda: start_time)

    assert store.sweep(0) == 0
    assert store.sweep(-3600) == 1


def kill_self_during_put(store):
    def iter_chunks():
        yield make_random_bytes(9 * MIB)
        os.kill(os.getpid(), signal.SIGKILL)

    store.put("a", iter_chunks())


def test_killed_writer_leaves_the_old_object_and_something_to_sweep(store):
    create_keys(store, "a")
    writer = multiprocessing.get_context("spawn").Process(target=kill_self_during_put, args=(store,))
    writer.start()
    writer.join()

    assert writer.exitcode == -signal.SIGKILL
    assert (list_keys_recursively(store), read_object(store, "a")) == (["a"], b"a")
    assert [store.sweep(0), store.sweep(0)] == [1, 0]
