from concurrent.futures import ThreadPoolExecutor

import pytest

from mapmill_jobs.core.errors import (
    ConflictError,
    DatabaseUnavailableError,
    ForbiddenError,
    InvalidRequestError,
    OutputExistsError,
)
from mapmill_jobs.database.cleanup import CleanupRepository
from mapmill_jobs.execution.context import ValidationResult
from mapmill_jobs.job_kinds.streaming import StreamingKind
from mapmill_jobs.output import commit
from tests.support.backend import create_upload


def publish_job(site, files, **fields):
    job = site.submit(**fields)
    site.complete(site.create_leases().claim_next_job(), files)
    return job


def test_reservation_covers_ancestor_and_descendant_directories(deployment):
    reserving_job = deployment.submit(output="a/out")
    for output in ("a/out", "a", "a/out/deeper", "/user/admin/a/out/", "hdfs:///user/admin/a"):
        with pytest.raises(OutputExistsError, match=f"reserved: job {reserving_job.id}"):
            deployment.submit(output=output, overwrite=True)
    for output in ("a/out2", "a/out.x", "a/ou", "a/Out", "a/o_t"):
        assert deployment.submit(output=output).output == output
    assert deployment.backend.commits.find_reserving_job("user/admin/a/out/x") == reserving_job.id
    assert deployment.backend.commits.find_reserving_job("user/admin/a", below=False) is None


def test_a_reservation_does_not_name_another_users_job(sqlite_deployment):
    reserving_job = sqlite_deployment.submit(user=sqlite_deployment.create_user("bob"), output="/shared/out")
    with pytest.raises(OutputExistsError, match="another user's job") as raised:
        sqlite_deployment.submit(output="/shared/out")
    assert reserving_job.id not in str(raised.value)


def test_concurrent_submits_to_nested_outputs_accept_one_and_leave_no_other_files(deployment):
    def try_submit(depth):
        try:
            return deployment.submit(create_upload("files", "side.txt", "x"), output="/".join(["out"] * depth)).id
        except OutputExistsError:
            return None

    with ThreadPoolExecutor(8) as threads:
        [winner] = filter(None, threads.map(try_submit, range(1, 9)))
    assert list(deployment.read_files("/.mapmill/admin")) == [f"{winner}/files/side.txt"]


def test_submit_is_rejected_if_another_job_publishes_during_validation(deployment, monkeypatch):
    def publish_during_validation(*_):
        monkeypatch.undo()
        publish_job(deployment, {"part-00000": "rival"}, output="out")
        return ValidationResult([])

    monkeypatch.setattr(StreamingKind, "validate", publish_during_validation)
    with pytest.raises(OutputExistsError, match="just written"):
        deployment.submit(output="out")


@pytest.mark.parametrize("output", ["/", "", ".", "/user", "/user/bob", "/shared/", "hdfs:///", "a\nb", "x" * 300])
def test_invalid_output_path_is_rejected(sqlite_deployment, output):
    with pytest.raises(InvalidRequestError) as raised:
        sqlite_deployment.submit(output=output, overwrite=True)
    assert raised.value.field == "output"


def test_output_must_be_new_and_writable(sqlite_deployment):
    sqlite_deployment.store.make_directory("user/admin/empty")
    for output in ("empty", "in.txt", "in.txt/out"):
        with pytest.raises(OutputExistsError):
            sqlite_deployment.submit(output=output)
    with pytest.raises(ForbiddenError):
        sqlite_deployment.submit(output="/.mapmill/admin/out")
    with pytest.raises(ForbiddenError):
        sqlite_deployment.submit(user=sqlite_deployment.create_user("bob"), output="/user/admin/out")
    assert sqlite_deployment.submit(output="empty", overwrite=True).output == "empty"


def test_overwrite_replaces_only_what_an_earlier_job_published_there(deployment):
    old = publish_job(deployment, {"part-00000": "old"}, output="all/out")
    CleanupRepository(deployment.backend.database).delete_jobs([old.id])
    with pytest.raises(OutputExistsError, match="set `overwrite`"):
        deployment.submit(output="all/out")
    with pytest.raises(OutputExistsError, match="would lose 'all/out/"):
        deployment.submit(output="all", overwrite=True)

    deployment.put("all/out/notes.txt", "mine")
    with pytest.raises(OutputExistsError, match=r"would lose 'all/out/notes\.txt'"):
        deployment.submit(output="all/out", overwrite=True)

    deployment.store.delete([deployment.resolve_key("all/out/notes.txt")])
    publish_job(deployment, {"part-00000": "new"}, output="all/out", overwrite=True)
    deployment.put("all/out/part-00000", "edited")
    with pytest.raises(OutputExistsError, match="would lose 'all/out/part-00000'"):
        deployment.submit(output="all/out", overwrite=True)


def test_output_containing_a_file_that_job_reads_is_rejected(sqlite_deployment):
    publish_job(sqlite_deployment, {"part-00000": "old"}, output="out")
    for fields in ({"input": "out"}, {"files": "out/part-00000"}):
        with pytest.raises(InvalidRequestError, match="which the job reads"):
            sqlite_deployment.submit(output="out", overwrite=True, **fields)


def test_sample_job_does_not_write_requested_output(sqlite_deployment):
    publish_job(sqlite_deployment, {"part-00000": "old"}, output="out")
    assert sqlite_deployment.submit(output="out", overwrite=True, sample=5).output.startswith("job-outputs/")


def test_job_output_is_its_own_parts_in_order_or_a_conflict(deployment):
    files = {"part-100000": "c", "part-99999": "b", "part-00000": "a", "side.txt": "!", "sub/part-00001": "!"}
    job = deployment.submit(output="out")
    with pytest.raises(ConflictError, match="it is queued"):
        deployment.read_output(job)
    deployment.complete(deployment.create_leases().claim_next_job(), files)
    assert deployment.read_output(job) == "abc"

    successor = publish_job(deployment, {"part-00000": "new"}, output="out", overwrite=True)
    assert deployment.read_output(successor) == "new"
    with pytest.raises(ConflictError, match="no longer there"):
        deployment.read_output(job)


def test_read_waits_only_for_overlapping_commit(deployment):
    deployment.submit(output="a/out")
    claim, commits = deployment.create_leases().claim_next_job(), deployment.backend.commits
    manifest = deployment.record_commit(claim, {"part-00000": "x", "part-00001": "y"})
    deployment.store.publish(manifest.uploads[0])

    def list_names(path, timeout_seconds, recursive=False):
        key = deployment.resolve_key(path)
        listed = commits.read_consistently(
            [key], lambda: list(deployment.store.list(key, recursive=recursive)), recursive, timeout_seconds
        )
        return [info.key.removeprefix(key + "/") for info in listed]

    assert list_names("a", 0) == ["out/"]
    assert list_names("a/out2", 0, recursive=True) == []
    for path, recursive in (("a/out", False), ("a", True)):
        with pytest.raises(DatabaseUnavailableError):
            list_names(path, 0.05, recursive)
    with ThreadPoolExecutor() as threads:
        reader = threads.submit(list_names, "a", 30, True)
        deployment.transitions.mark_succeeded(claim, commit.publish_commit(deployment.store, manifest))
    assert reader.result() == ["out/_SUCCESS", "out/part-00000", "out/part-00001"]


def test_read_is_retried_if_commit_completes_during_it(deployment):
    publish_job(deployment, {"part-00000": "old", "part-00001": "old"}, output="out")
    deployment.submit(output="out", overwrite=True)

    def read_parts():
        first = deployment.read_files("out")["part-00000"]
        if claim := deployment.create_leases().claim_next_job():
            deployment.complete(claim, {"part-00000": "new", "part-00001": "new"})
        return first, deployment.read_files("out")["part-00001"]

    assert deployment.backend.commits.read_consistently([deployment.resolve_key("out")], read_parts) == ("new", "new")
