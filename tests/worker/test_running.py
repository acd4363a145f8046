"""Jobs on one real worker, with the default sandbox, database and store."""

import json

import psutil
import pytest

from mapmill_jobs.specs.redaction import MASK
from tests.support.backend import Deployment, create_upload, list_scratch_directories_in_use
from tests.support.waiting import wait_until

MAX_JOBS = 3


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("site"), slots=2, max_jobs=MAX_JOBS, max_log_bytes="100KB") as site:
        yield site.start_worker().wait_until_ready()


@pytest.fixture
def site(worker):
    yield worker.deployment
    for job in worker.deployment.jobs.list_jobs(worker.deployment.admin, states=["queued", "running"]).items:
        worker.deployment.jobs.cancel_job(worker.deployment.admin, job.id)
    wait_until(lambda: not list_scratch_directories_in_use(worker.deployment.backend.home))


def create_mapper(text):
    return create_upload("mapper", "mapper.sh", text)


def list_sleep_processes(worker):
    processes = []
    for process in worker.list_descendants():
        try:
            if process.name() == "sleep" and process.status() != psutil.STATUS_ZOMBIE:
                processes.append(process)
        except psutil.NoSuchProcess:
            pass
    return processes


def kill_sleep_processes(worker):
    """Resume the scripts that are waiting in `sleep`."""
    for process in wait_until(lambda: list_sleep_processes(worker)):
        process.kill()


def test_job_with_uploaded_files_succeeds_and_can_be_rerun(site, worker):
    mapper = create_mapper("echo reporter:counter:Words,lines,3 >&2; echo starting >&2; cat")
    job = site.run(mapper, create_upload("input", "book.txt", "b\na\nb\n"), reducer="uniq")

    assert site.read_files(job.output) == {"_SUCCESS": "", "part-00000": "a\t\nb\t\n"}
    assert (job.counters, job.progress.fraction) == ({"Words": {"lines": 3}}, 1)
    assert job.summary["map_input_records"] == 3
    assert [change.state for change in job.history] == ["queued", "running", "succeeded"]
    assert "starting" in site.read_log(job)
    assert [task.state for task in site.jobs.list_tasks(site.admin, job.id).items] == ["succeeded"] * 2
    assert site.read_output(site.wait_for_job(site.backend.job_service.rerun_job(site.admin, job.id))) == "a\t\nb\t\n"
    assert job.id in [json.loads(line).get("job") for line in worker.log.splitlines()]


def test_failed_job_reports_stderr_and_leaves_no_files(site):
    job = site.submit(create_mapper("seq 3000000; echo it broke >&2; exit 3"), reducers=0, output="failed")
    job = site.wait_for_job(job, "failed")

    assert "it broke" in job.error.stderr
    assert not site.store.is_directory(site.resolve_key("failed"))
    assert site.store.sweep(0) == 0
    assert list_scratch_directories_in_use(site.backend.home) == []


def test_progress_logs_and_status_show_while_the_job_runs(site):
    lines = "echo reporter:counter:a,b,2 >&2; echo reporter:status:halfway >&2; echo hello >&2"
    job = site.submit(create_mapper(f"{lines}; sleep 100"))

    assert "hello" in site.jobs.read_job_log(site.admin, job.id, 0, 30).text
    wait_until(lambda: site.get(job).counters == {"a": {"b": 2}})
    wait_until(lambda: [task.status for task in site.jobs.list_tasks(site.admin, job.id).items] == ["halfway"])
    assert (site.get(job).state, site.get(job).progress.phase) == ("running", "map")


def test_cancellation_kills_every_process_and_discards_staged_parts(site, worker):
    job = site.submit(create_mapper("seq 3000000; (sleep 100 &); sh -c 'sleep 100'"), reducers=0, output="cancelled")
    wait_until(lambda: len(list_sleep_processes(worker)) == 2 and site.list_staged_uploads())
    processes = list_sleep_processes(worker)

    site.jobs.cancel_job(site.admin, job.id)

    wait_until(
        lambda: not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes), 2
    )
    wait_until(lambda: not list_scratch_directories_in_use(site.backend.home))
    assert site.store.sweep(0) == 0
    assert not site.store.is_directory(site.resolve_key("cancelled"))


def test_small_job_runs_while_large_job_fills_every_slot(site, worker):
    site.submit(*(create_upload("input", f"{number}.txt", "x\n") for number in range(6)), mapper="sleep 100")
    wait_until(lambda: len(list_sleep_processes(worker)) == 2)
    assert site.read_output(site.run(reducers=0)) == "b\t\na\t\nb\t\n"


def test_worker_at_max_jobs_still_claims_another_users_job(site):
    backlog = [site.submit(mapper="sleep 100") for _ in range(MAX_JOBS + 2)]
    wait_until(lambda: site.get(backlog[MAX_JOBS - 1]).state == "running")

    site.run(create_upload("input", "a.txt", "a\n"), user=site.backend.users.create_user("bob", admin=True))
    assert "as many jobs as it may" in site.get(backlog[MAX_JOBS]).waiting


def test_secrets_reach_the_script_but_are_never_recorded(site, worker):
    secrets = {"KEY": "hunter2", "PEM": "first line\nsecond line"}
    print_secrets = 'echo "$KEY $PEM" >&2; echo "reporter:status:$KEY" >&2; echo "reporter:counter:$KEY,$KEY,1" >&2'
    passed = site.run(create_mapper(f"{print_secrets}; echo $KEY"), secrets=secrets, sample=1)
    failed = site.wait_for_job(site.submit(create_mapper(f"{print_secrets}; $KEY"), secrets=secrets), "failed")

    assert site.read_output(passed) == "hunter2\t\n"
    assert "hunter2" not in site.read(site.backend.job_service.get_replay_archive(site.admin, failed.id))
    assert MASK in failed.error.stderr
    assert MASK in site.read_log(passed)
    for job in (passed, failed):
        recorded = (
            job.model_dump_json() + site.read_log(job) + site.jobs.list_tasks(site.admin, job.id).model_dump_json()
        )
        for secret in ("hunter2", "first line", "second line"):
            assert secret not in recorded + worker.log


def test_log_is_truncated_at_its_limit_with_a_notice(site):
    log = site.read_log(site.run(create_mapper("seq 100000 >&2")))
    assert 90_000 < len(log) < 100_200
    assert log.endswith("(MAPMILL_MAX_LOG_BYTES).]\n")


def test_an_input_replaced_during_the_job_restarts_it(site, worker):
    for name in "abc":
        site.put(f"changing/{name}", "old\n")
    job = site.submit(create_mapper('read line; [ "$line" = old ] && sleep 100; echo "$line"'), input="changing")
    wait_until(lambda: len(list_sleep_processes(worker)) == 2)

    for name in "abc":
        site.put(f"changing/{name}", "new\n")
    kill_sleep_processes(worker)

    job = site.wait_for_job(job)
    assert site.read_output(job) == "new\t\n" * 3
    assert "input was replaced" in job.history[2].detail


def test_file_added_to_output_during_job_is_kept(site, worker):
    job = site.submit(create_mapper("sleep 100; cat"), output="contested")
    wait_until(lambda: list_sleep_processes(worker))
    site.put("contested/part-00000", "mine")
    kill_sleep_processes(worker)

    assert "would lose 'contested/part-00000'" in site.wait_for_job(job, "failed").error.message
    assert site.read_files("contested") == {"part-00000": "mine"}
    assert site.store.sweep(0) == 0
