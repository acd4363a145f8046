"""The store on MinIO, behind a proxy that applies the rules of a hosted service."""

import io
import math
import pickle
from dataclasses import replace

import pytest

from mapmill_storage import (
    ABSENT,
    ObjectArchivedError,
    ObjectChangedError,
    StoreAccessDeniedError,
    StoreError,
    UploadLostError,
    open_store,
)
from mapmill_storage.s3 import writer
from mapmill_storage.s3.bucket import Bucket
from tests.storage.emulators import Aws, BackblazeB2, Ceph, CloudflareR2, ObjectLock
from tests.storage.helpers import (
    MIB,
    create_keys,
    list_keys_recursively,
    make_random_bytes,
    read_object,
    split_into_chunks,
    stage_upload,
)
from tests.storage.proxy import respond_with_error, run_before_relay
from tests.support.stores import use_bucket


@pytest.fixture
def store(proxied_bucket, monkeypatch):
    return use_bucket(monkeypatch, proxied_bucket)


@pytest.mark.parametrize("expected_etag", [None, ABSENT], ids=["200 and no object", "409"])
def test_aws_upload_is_lost_if_its_key_is_deleted_before_completion(store, proxy, minio_bucket, expected_etag):
    proxy.default_action = aws = Aws(minio_bucket)
    upload = stage_upload(store, "a", b"new")
    store.delete(["a"])

    with pytest.raises(UploadLostError):
        store.publish(upload, expected_etag=expected_etag)
    assert (aws.applied_count, list_keys_recursively(store)) == (1, [])


def test_conflict_on_a_put_is_retried(store, proxy):
    proxy.add_rule("PUT .*/a$", respond_with_error(409, "ConditionalRequestConflict"))
    assert store.put("a", [b"new"], expected_etag=ABSENT) == store.stat("a")


@pytest.mark.parametrize("service", [BackblazeB2, Ceph])
def test_rejected_condition_is_not_dropped_if_the_object_has_changed(store, proxy, minio_bucket, service):
    proxy.default_action = emulator = service(minio_bucket)
    old = store.put("a", [b"old"])

    def replace_object_first(exchange):
        minio_bucket.create_client().put_object(store.bucket, "a", io.BytesIO(b"newer"), 5)
        emulator(exchange)

    proxy.add_rule("PUT .*/a$", replace_object_first)
    with pytest.raises(ObjectChangedError):
        store.put("a", [b"stale"], expected_etag=old.etag)
    assert read_object(store, "a") == b"newer"


def test_ceph_still_enforces_the_condition_without_quotes(store, proxy, minio_bucket):
    old = store.put("a", [b"old"])
    proxy.add_rule("PUT .*/a$", Ceph(minio_bucket))
    proxy.add_rule("PUT .*/a$", run_before_relay(lambda: store.put("a", [b"newer"])))

    with pytest.raises(ObjectChangedError):
        store.put("a", [b"stale"], expected_etag=old.etag)
    assert read_object(store, "a") == b"newer"


def test_delete_of_a_missing_key_may_get_404(store, proxy):
    proxy.add_rule("POST .*delete", respond_with_error(400, "NotImplemented"))
    rule = proxy.add_rule("DELETE .*/missing$", respond_with_error(404, "NoSuchKey"))
    create_keys(store, "a")

    store.delete(["missing", "a"])
    assert (rule.times, list_keys_recursively(store)) == (0, [])


def test_r2_error_names_a_setting_that_makes_the_upload_work(store, proxy, minio_bucket, monkeypatch):
    proxy.default_action = CloudflareR2(minio_bucket)
    monkeypatch.setattr(writer, "FIRST_PART_BYTES", 5 * MIB)
    monkeypatch.setattr(writer, "PARTS_PER_SIZE", 1)
    data = make_random_bytes(16 * MIB)
    with pytest.raises(StoreError, match="MAPMILL_S3_PART_BYTES"):
        store.put("a", split_into_chunks(data))

    fixed_store = pickle.loads(pickle.dumps(open_store(minio_bucket.url, s3_part_bytes=5 * MIB)))
    assert fixed_store.put("a", split_into_chunks(data)).etag.endswith("-4")
    assert read_object(store, "a") == data


@pytest.mark.parametrize(
    ("endpoint", "expected"), [("https://0123.eu.r2.cloudflarestorage.com", 16 * MIB), ("http://127.0.0.1:9", None)]
)
def test_part_size_is_fixed_by_default_only_for_r2(minio_bucket, monkeypatch, endpoint, expected):
    # Creating a client sends no request.
    use_bucket(monkeypatch, replace(minio_bucket, endpoint=endpoint))
    assert writer.get_fixed_part_bytes(Bucket("data", 0)) == expected


def test_file_with_too_many_parts_names_the_setting_and_leaves_nothing(store, minio_bucket, monkeypatch):
    monkeypatch.setattr(writer, "MAX_PARTS", 1)
    with pytest.raises(StoreError, match="MAPMILL_S3_PART_BYTES to a larger"):
        open_store(minio_bucket.url, s3_part_bytes=5 * MIB).put("a", [bytes(9 * MIB)])
    assert (list_keys_recursively(store), store.sweep(0)) == ([], 0)


def test_md5_is_sent_from_the_start_up_check_on_only_if_it_is_required(store, proxy, minio_bucket):
    stage_upload(store, "a", b"x")
    assert not any(headers["Content-MD5"] for headers in proxy.list_request_headers("PUT"))

    proxy.default_action = object_lock = ObjectLock(minio_bucket)
    store.check()
    task_store = pickle.loads(pickle.dumps(store))
    task_store.publish(stage_upload(task_store, "a", b"x"))
    assert (object_lock.applied_count, read_object(store, "a")) == (1, b"x")


def test_archived_object_is_named_with_the_way_to_restore_it(store, proxy):
    create_keys(store, "cold")
    proxy.add_rule("GET .*/cold$|PUT .*/copy$", respond_with_error(403, "InvalidObjectState"), times=math.inf)

    for operation in (lambda: read_object(store, "cold"), lambda: store.copy("cold", "copy")):
        with pytest.raises(ObjectArchivedError, match=r"'cold' is in an archive.*restore-object"):
            operation()


def test_readiness_check_needs_write_access_but_creates_no_version(store, proxy):
    store.check_ready()
    changes = [line for line, _ in proxy.requests if not line.startswith("GET")]
    assert [(line.split()[0], "?upload" in line) for line in changes] == [("POST", True), ("DELETE", True)]

    proxy.add_rule("POST", respond_with_error(403, "AccessDenied"))
    with pytest.raises(StoreAccessDeniedError):
        store.check_ready()


def test_start_up_check_names_a_policy_that_denies_presigned_requests(store, proxy):
    proxy.add_rule("X-Amz-Signature", respond_with_error(403, "AccessDenied"))
    with pytest.raises(StoreAccessDeniedError, match="s3:authType"):
        store.check()


@pytest.mark.parametrize(
    ("variables", "expected"), [({}, "eu-west-1"), ({"AWS_DEFAULT_REGION": "eu-north-1"}, "eu-north-1")]
)
def test_aws_region_applies_unless_boto3_has_a_region(store, proxy, monkeypatch, tmp_path, variables, expected):
    defaults = {"AWS_REGION": "eu-west-1", "AWS_CONFIG_FILE": str(tmp_path / "none")}
    for name, value in (defaults | variables).items():
        monkeypatch.setenv(name, value)
    store.stat("a")

    assert f"/{expected}/s3/" in proxy.list_request_headers("HEAD")[0]["Authorization"]
