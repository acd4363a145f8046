import io
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from mapmill_jobs.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    OutputExistsError,
    TooLargeError,
)
from mapmill_jobs.specs.redaction import MASK
from mapmill_jobs.submission import UploadedFile
from tests.support.backend import create_upload


def read_private_files(site, job):
    return site.read_files(f"/.mapmill/{job.user}/{job.id}")


def test_uploaded_files_are_stored_in_private_directory(sqlite_deployment):
    job = sqlite_deployment.submit(
        create_upload("mapper", "my mapper.sh", "cat"),
        create_upload("reducer", "r.py", "pass"),
        create_upload("files", "lib/words.txt", "the"),
        create_upload("input", "books/a.txt", "a"),
        create_upload("input", "b.txt", "b"),
        reducer="python3 r.py",
        input="in.txt",
    )

    private_directory = f"/.mapmill/admin/{job.id}"
    assert job.spec == {
        "kind": "streaming",
        "mapper": '"my mapper.sh"',
        "reducer": "python3 r.py",
        "files": [f"{private_directory}/files/{name}" for name in ("my mapper.sh", "r.py", "lib")],
        "input": ["in.txt", f"{private_directory}/input/books", f"{private_directory}/input/b.txt"],
    }
    assert read_private_files(sqlite_deployment, job)["files/lib/words.txt"] == "the"
    assert job.output == f"job-outputs/{job.id}"


def test_inputs_with_one_name_are_all_kept_in_order(sqlite_deployment):
    job = sqlite_deployment.submit(*(create_upload("input", "part.txt", str(number)) for number in range(12)))
    files = sorted(read_private_files(sqlite_deployment, job).items(), key=lambda file: file[0])
    assert [text for _, text in files] == [str(number) for number in range(12)]
    assert len(job.spec["input"]) == 12


def test_stored_files_are_copied_so_that_an_edit_changes_no_queued_job(sqlite_deployment):
    archive = io.BytesIO()
    tarfile.open(fileobj=archive, mode="w:gz").close()
    sqlite_deployment.store.put(sqlite_deployment.resolve_key("x.tgz"), [archive.getvalue()])
    for path in ("lib/a/one.txt", "words.txt", "c#.txt"):
        sqlite_deployment.put(path, "before")

    job = sqlite_deployment.submit(files=["lib", "words.txt#stop.txt", "c#.txt"], archives="x.tgz#tools")
    sqlite_deployment.put("words.txt", "after")

    private_directory = f"/.mapmill/admin/{job.id}"
    assert sqlite_deployment.read_files(f"{private_directory}/files") == dict.fromkeys(
        ["c#.txt", "lib/a/one.txt", "stop.txt"], "before"
    )
    assert job.spec["archives"] == [f"{private_directory}/archives/x.tgz#tools"]


@pytest.mark.parametrize(
    ("command", "expected_command", "expected_file"),
    [
        ("scripts/m.sh", "m.sh", "m.sh"),
        ("sh scripts/m.sh 'a b'", 'sh m.sh "a b"', "m.sh"),
        ("hdfs:///user/admin/scripts/m.sh", "m.sh", "m.sh"),
        ("scripts/my m.sh", '"my m.sh"', "my m.sh"),
        ("sh 'scripts/my m.sh'", 'sh "my m.sh"', "my m.sh"),
        ("grep scripts/m.sh", "grep scripts/m.sh", None),
        ("sort", "sort", None),
    ],
)
def test_stored_script_named_in_command_is_copied(sqlite_deployment, command, expected_command, expected_file):
    for path in ("scripts/m.sh", "scripts/my m.sh", "sort"):
        sqlite_deployment.put(path, "cat")
    job = sqlite_deployment.submit(mapper=command)
    assert job.spec["mapper"] == expected_command
    assert list(read_private_files(sqlite_deployment, job)) == ([f"files/{expected_file}"] if expected_file else [])


def test_two_stored_scripts_with_one_name_both_run(sqlite_deployment):
    sqlite_deployment.put("map/main.sh", "cat")
    sqlite_deployment.put("reduce/main.sh", "uniq")
    job = sqlite_deployment.submit(mapper="map/main.sh", reducer="reduce/main.sh")
    files = read_private_files(sqlite_deployment, job)
    assert [files[f"files/{job.spec[role]}"] for role in ("mapper", "reducer")] == ["cat", "uniq"]


@pytest.mark.parametrize(
    ("files", "fields", "error_type", "field", "message"),
    [
        ([], {"reduser": "cat"}, InvalidRequestError, "reduser", "Did you mean 'reducer'"),
        ([("inptu", "a", "")], {}, InvalidRequestError, "inptu", "Did you mean 'input'"),
        ([], {"input": "missing"}, InvalidRequestError, "input", "does not exist"),
        ([], {"input": "/user/admin/in.txt"}, ForbiddenError, "input", "out of your reach"),
        ([], {"files": "/user/admin/in.txt"}, ForbiddenError, "files", "out of your reach"),
        ([], {"files": "../admin/in.txt"}, InvalidRequestError, "files", "'..'"),
        ([], {"files": "in.txt#../x"}, InvalidRequestError, "files", "'..'"),
        ([], {"archives": "missing.tgz"}, InvalidRequestError, "archives", "does not exist"),
        ([], {"mapper": "/user/admin/in.txt"}, InvalidRequestError, "mapper", "in.txt"),
        ([], {"network": True}, ForbiddenError, "network", "administrator"),
        ([], {"read_paths": "/opt"}, ForbiddenError, "read_paths", "administrator"),
        ([], {"secrets": {"KEY": MASK}}, InvalidRequestError, "secrets", "masked"),
        ([], {"output": "in.txt"}, OutputExistsError, "output", "is a file"),
        ([("input", "../../x", "")], {}, InvalidRequestError, "input", "'..'"),
        ([("input", "/x", "")], {}, InvalidRequestError, "input", "relative name"),
        ([("files", "a\nb", "")], {}, InvalidRequestError, "files", "control character"),
        ([("input", "books/old/a.txt", "")], {}, InvalidRequestError, "input", "recursive"),
        ([("files", "side.txt", "other")], {}, InvalidRequestError, "files", "conflicts with"),
        ([("mapper", "a.sh", ""), ("mapper", "b.sh", "")], {}, InvalidRequestError, "mapper", "Two files"),
        ([("mapper", "m.py", "def (")], {}, InvalidRequestError, "mapper", "line 1"),
        ([("input", f"{n}", "") for n in range(20)], {}, TooLargeError, "input", "MAPMILL_MAX_JOB_FILES"),
        ([("files", "big", "x" * (1 << 20))], {}, TooLargeError, "files", "MAPMILL_MAX_SHIPPED_BYTES"),
    ],
)
def test_rejected_submit_names_field_and_leaves_no_files(sqlite_deployment, files, fields, error_type, field, message):
    bob = sqlite_deployment.create_user("bob")
    before = list(sqlite_deployment.store.list("", recursive=True))

    with pytest.raises(error_type) as raised:
        sqlite_deployment.submit(
            create_upload("files", "side.txt", "x"), *(create_upload(*file) for file in files), user=bob, **fields
        )

    assert message in str(raised.value)
    assert raised.value.field == field
    assert list(sqlite_deployment.store.list("", recursive=True)) == before
    assert sqlite_deployment.jobs.list_jobs(sqlite_deployment.admin).items == []


def test_concurrent_duplicate_requests_create_one_job(deployment):
    def submit_request(_=None):
        return deployment.submit(create_upload("input", "a.txt", "a"), output="out", idempotency_key="once").id

    with ThreadPoolExecutor(8) as threads:
        [job_id] = set(threads.map(submit_request, range(8)))
    deployment.complete(deployment.create_leases().claim_next_job(), {})

    assert submit_request() == job_id
    assert list(deployment.read_files("/.mapmill/admin")) == [f"{job_id}/input/a.txt"]


def test_idempotency_key_is_bound_to_one_request_and_user(deployment):
    first = deployment.submit(create_upload("input", "a.txt", "a"), idempotency_key="once")
    for file, fields in (
        (create_upload("input", "a.txt", "b"), {}),
        (create_upload("input", "a.txt", "a"), {"reducers": 2}),
    ):
        with pytest.raises(ConflictError, match="different request"):
            deployment.submit(file, idempotency_key="once", **fields)
    assert deployment.submit(user=deployment.create_user("bob"), idempotency_key="once").id != first.id
    with pytest.raises(InvalidRequestError):
        deployment.submit(idempotency_key="\0")


def test_rerun_keeps_owner_and_copies_files(sqlite_deployment):
    bob = sqlite_deployment.create_user("bob")
    files = (
        create_upload("mapper", "m.sh", "cat"),
        create_upload("input", "books/a.txt", "a"),
        create_upload("input", "books/a.txt", "b"),
    )
    first = sqlite_deployment.submit(*files, user=bob, secrets={"KEY": "hunter2"})

    second = sqlite_deployment.backend.job_service.rerun_job(sqlite_deployment.admin, first.id, {"reducers": 3})

    assert read_private_files(sqlite_deployment, second) == read_private_files(sqlite_deployment, first)
    assert first.id not in str(second.spec) + second.output
    assert (second.user, second.spec["reducers"]) == ("bob", 3)
    assert sqlite_deployment.jobs.get_stored_job(bob, second.id).spec["secrets"] == {"KEY": "hunter2"}


def test_a_secret_is_in_no_document(sqlite_deployment):
    job = sqlite_deployment.submit(secrets={"KEY": "hunter2"}, name="with hunter2", env={"COPY": "hunter2"})
    assert job.spec["secrets"] == {"KEY": MASK}
    assert (
        "hunter2"
        not in job.model_dump_json() + sqlite_deployment.jobs.list_jobs(sqlite_deployment.admin).model_dump_json()
    )


def test_interrupted_upload_leaves_no_files(sqlite_deployment):
    class InterruptedStream(io.BytesIO):
        def read(self, size):
            raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        sqlite_deployment.submit(
            create_upload("files", "side.txt", "x"), UploadedFile("input", "a.txt", InterruptedStream())
        )
    assert not sqlite_deployment.store.is_directory(".mapmill")
