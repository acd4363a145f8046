"""Concurrent operations on a store. moto is not thread-safe, so it is excluded."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from mapmill_storage import ABSENT, ObjectChangedError, ObjectExistsError
from tests.storage.helpers import list_keys_recursively, read_object, stage_upload

pytestmark = pytest.mark.parametrize("any_store", ["directory", "minio"], indirect=True)
THREAD_COUNT = 6


def run_concurrently(action):
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        return list(executor.map(action, range(THREAD_COUNT)))


def test_conditional_writers_lose_no_update(store):
    def increment_counter(_):
        while True:
            with suppress(ObjectChangedError, ObjectExistsError):
                info = store.stat("count")
                count = int(read_object(store, "count", etag=info.etag)) if info else 0
                return store.put("count", [b"%d" % (count + 1)], expected_etag=info.etag if info else ABSENT)

    for _ in range(4):
        run_concurrently(increment_counter)
    assert int(read_object(store, "count")) == 4 * THREAD_COUNT


def test_concurrent_publishers_of_one_upload_get_the_same_object(store):
    upload = stage_upload(store, "new/out/a", b"x")

    assert set(run_concurrently(lambda _: store.publish(upload, expected_etag=ABSENT))) == {store.stat("new/out/a")}


def test_concurrent_writers_share_a_new_directory(store):
    run_concurrently(lambda n: store.put(f"a/b/c/{n}", []))

    assert list_keys_recursively(store) == [f"a/b/c/{n}" for n in range(THREAD_COUNT)]
