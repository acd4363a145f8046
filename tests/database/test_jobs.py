import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event, insert

from mapmill_jobs.core.errors import InvalidRequestError, NotFoundError
from mapmill_jobs.database import jobs as jobs_module
from mapmill_jobs.database import tables
from mapmill_jobs.database.job_queue.attempt_writer import ProgressUpdate
from tests.support.backend import Deployment
from tests.support.waiting import wait_until


def build_task_record(name, state, attempt=1):
    return {"id": name, "attempt": attempt, "state": state, "started_at": "2024-01-01T00:00:00Z"}


@pytest.fixture
def disable_polling(monkeypatch):
    monkeypatch.setattr(jobs_module, "POLL_SECONDS", 600)


def test_another_users_job_is_not_found(deployment):
    job, bob = deployment.submit(), deployment.create_user("bob")
    calls = (
        deployment.jobs.get_job,
        deployment.jobs.cancel_job,
        deployment.jobs.read_job_log,
        deployment.jobs.list_tasks,
    )
    for call in (*calls, deployment.backend.job_service.list_output_parts, deployment.backend.job_service.rerun_job):
        for job_id in (job.id, "nothing", "\0", "\ud800"):
            with pytest.raises(NotFoundError):
                call(bob, job_id)

    assert deployment.jobs.list_jobs(bob).items == deployment.jobs.list_jobs(bob, owner="admin").items == []
    assert deployment.get(deployment.submit(user=bob, output="out")).output == "/user/bob/out"


def test_lists_are_paged_and_filtered(deployment):
    bob = deployment.create_user("bob")
    first, second, third = (
        deployment.submit(name="Daily 100%"),
        deployment.submit(name="daily sum"),
        deployment.submit(user=bob),
    )
    deployment.jobs.cancel_job(deployment.admin, second.id)
    deployment.create_leases().claim_next_job(excluded_users={"admin"})

    def list_job_ids(**filters):
        return [job.id for job in deployment.jobs.list_jobs(deployment.admin, **filters).items]

    assert list_job_ids() == [third.id, second.id, first.id]
    assert list_job_ids(states=["queued", "running"]) == [third.id, first.id]
    assert list_job_ids(name="DAILY") == [second.id, first.id]
    assert list_job_ids(name="%") == [first.id]
    assert list_job_ids(owner="bob") == [third.id]
    assert list_job_ids(kind="hive") == list_job_ids(since=datetime.now(UTC) + timedelta(hours=1)) == []
    assert list_job_ids(since=second.created_at, kind="streaming") == [third.id, second.id]
    page = deployment.jobs.list_jobs(deployment.admin, limit=2)
    assert list_job_ids(cursor=page.next) == [first.id]
    assert deployment.jobs.list_jobs(deployment.admin, limit=3).next is None
    assert deployment.jobs.get_counts().jobs == {"queued": 1, "running": 1, "succeeded": 0, "failed": 0, "cancelled": 1}
    for invalid_filter in ({"cursor": "9" * 30}, {"states": ["done"]}, {"name": "\0"}):
        with pytest.raises(InvalidRequestError):
            list_job_ids(**invalid_filter)


def test_200_long_polls_hold_no_connection_and_wake_on_notification(deployment, disable_polling):
    job, engine, reader_thread_ids = deployment.submit(), deployment.backend.database.engine, []
    event.listen(engine, "checkin", lambda *_: reader_thread_ids.append(threading.get_ident()))

    with ThreadPoolExecutor(200) as threads:
        waiters = [threads.submit(deployment.get, job, 100) for _ in range(200)]
        wait_until(lambda: len(set(reader_thread_ids)) == 200 and engine.pool.checkedout() == 0)
        # Like another process, it has its own home, connections and notifier.
        with Deployment(
            deployment.directory / "other", database_url=deployment.backend.settings.database_url, sandbox="none"
        ) as other:
            other.jobs.cancel_job(other.admin, job.id)
        assert {waiter.result(30).state for waiter in waiters} == {"cancelled"}


def test_notifications_work_with_long_home_path(tmp_path):
    with Deployment(tmp_path / ("long" * 50), sandbox="none") as site:
        database = site.backend.database
        with database.signals.watch("topic") as notification:
            # The listener wakes all watchers once, when it starts.
            assert notification.wait(30)
            notification.clear()
            with database.write("topic"):
                pass
            assert notification.wait(30)


def test_log_pages_never_split_a_character(deployment):
    job = deployment.submit()
    claim, text = deployment.create_leases().claim_next_job(), "€\0 log line\n" * 200_000
    # The first update is repeated with more appended, as after a commit whose acknowledgement was lost.
    deployment.transitions.write_progress(claim, ProgressUpdate(0, text.encode()[:600]))
    deployment.transitions.write_progress(claim, ProgressUpdate(0, text.encode()))
    deployment.jobs.cancel_job(deployment.admin, job.id)

    pages = [deployment.jobs.read_job_log(deployment.admin, job.id)]
    while not pages[-1].done:
        pages.append(deployment.jobs.read_job_log(deployment.admin, job.id, pages[-1].next))
    assert len(pages) > 1
    assert "".join(page.text for page in pages) == text
    with pytest.raises(InvalidRequestError):
        deployment.jobs.read_job_log(deployment.admin, job.id, 1 << 70)


def test_log_long_poll_wakes_on_new_text(deployment, disable_polling):
    job = deployment.submit()
    claim = deployment.create_leases().claim_next_job()
    deployment.transitions.write_progress(claim, ProgressUpdate(0, b"one\n"))

    with ThreadPoolExecutor() as threads:
        follower = threads.submit(deployment.jobs.read_job_log, deployment.admin, job.id, 4, 100)
        deployment.transitions.write_progress(claim, ProgressUpdate(4, b"two\n"))
        assert follower.result(30).model_dump() == {"text": "two\n", "start": 4, "next": 8, "done": False}


def test_tasks_are_paged_and_shown_as_cancelled_in_cancelled_job(deployment):
    job = deployment.submit()
    claim = deployment.create_leases().claim_next_job()
    deployment.transitions.write_progress(
        claim,
        ProgressUpdate(0, tasks=[build_task_record("map-00000", "running"), build_task_record("map-00001", "running")]),
    )
    deployment.transitions.write_progress(
        claim,
        ProgressUpdate(
            0, tasks=[build_task_record("map-00000", "failed"), build_task_record("map-00000", "running", 2)]
        ),
    )

    first = deployment.jobs.list_tasks(deployment.admin, job.id, limit=1)
    rest = deployment.jobs.list_tasks(deployment.admin, job.id, cursor=first.next)
    assert [(record.id, record.attempt, record.state) for record in first.items + rest.items] == [
        ("map-00000", 1, "failed"),
        ("map-00000", 2, "running"),
        ("map-00001", 1, "running"),
    ]
    deployment.jobs.cancel_job(deployment.admin, job.id)
    assert deployment.jobs.list_tasks(deployment.admin, job.id, state="running").items == []
    assert len(deployment.jobs.list_tasks(deployment.admin, job.id, state="cancelled").items) == 2


def test_query_cost_of_job_and_listing_is_independent_of_table_size(sqlite_deployment):
    """Counts SQLite's virtual machine steps, which do not depend on the machine's load."""
    steps, leases, bob = [], sqlite_deployment.create_leases(), sqlite_deployment.create_user("bob")
    engine = sqlite_deployment.backend.database.engine
    event.listen(engine, "checkout", lambda driver, *_: driver.set_progress_handler(lambda: steps.append(1), 10))

    def insert_jobs(state, numbers, **columns):
        common_columns = {"owner": "admin", "kind": "streaming", "name": "", "history": "", "created_at": 1}
        rows = [
            common_columns | columns | {"id": str(number), "output": f"o/{number}", "spec": {}, "state": state}
            for number in numbers
        ]
        with sqlite_deployment.backend.database.write() as conn:
            conn.execute(insert(tables.jobs), rows)

    def count_sqlite_steps(name):
        steps.clear()
        job = sqlite_deployment.submit(user=bob, output=name, idempotency_key=name)
        leases.renew_leases(), leases.requeue_lost_jobs(), leases.claim_commit(), leases.has_quarantined_job()
        sqlite_deployment.complete(leases.claim_next_job(excluded_users={"admin"}), {"part-00000": ""})
        sqlite_deployment.backend.job_service.list_output_parts(bob, job.id)
        for filters in ({}, {"states": ["failed", "succeeded"]}, {"kind": "hive"}, {"since": job.created_at}):
            for user in (sqlite_deployment.admin, bob):
                sqlite_deployment.jobs.list_jobs(user, limit=5, **filters)
        claim = leases.claim_next_job()
        sqlite_deployment.transitions.requeue_job(claim.job_id, claim.attempt, "")
        return len(steps)

    insert_jobs("succeeded", range(100), finished_at=2)
    insert_jobs("queued", range(100, 110))
    baseline_step_count = count_sqlite_steps("a")
    insert_jobs("succeeded", range(1000, 11_000), finished_at=2)
    insert_jobs("queued", range(20_000, 22_000))
    assert count_sqlite_steps("b") < 1.5 * baseline_step_count


def test_log_page_ends_at_line_boundary_for_any_line_length(deployment):
    job, claim = deployment.submit(), deployment.create_leases().claim_next_job()
    lines = [f"{'é' * length}\n" for length in [*[499] * 1500, 800_000, 3, 140_000, *[499] * 1500]]
    # The second update repeats the first, as after a lost acknowledgement.
    for reported in (lines[:700], lines):
        deployment.transitions.write_progress(claim, ProgressUpdate(0, "".join(reported).encode()))

    pages = [deployment.jobs.read_job_log(deployment.admin, job.id)]
    while pages[-1].text:
        pages.append(deployment.jobs.read_job_log(deployment.admin, job.id, pages[-1].next))

    assert len(pages) > 3
    assert [line for page in pages for line in page.text.splitlines(keepends=True)] == lines
    assert deployment.jobs.read_job_log(deployment.admin, job.id, -1500).text == lines[-1]
