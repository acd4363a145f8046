import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mapmill_jobs.core.errors import Diagnosis, LeaseLostError
from mapmill_jobs.database.cleanup import CleanupRepository
from mapmill_jobs.database.job_queue.attempt_writer import ProgressUpdate
from mapmill_storage import DEADLINE_MARGIN_SECONDS
from tests.support.waiting import wait_until

EXPIRED_LEASE_SECONDS = -1


def test_racing_workers_claim_each_job_once(deployment):
    ids = [deployment.submit().id for _ in range(20)]

    def claim_all(name):
        return [claim.job_id for claim in iter(deployment.create_leases(name).claim_next_job, None)]

    with ThreadPoolExecutor(4) as threads:
        claimed = [job for jobs in threads.map(claim_all, "abcd") for job in jobs]
    assert sorted(claimed) == sorted(ids)


def test_worker_that_lost_its_lease_cannot_update_job(deployment):
    job = deployment.submit()
    stalled_worker, live_worker = (deployment.create_leases("a", EXPIRED_LEASE_SECONDS), deployment.create_leases("b"))
    stale_claim = stalled_worker.claim_next_job()
    assert live_worker.requeue_lost_jobs() == [job.id]
    new_claim = live_worker.claim_next_job()
    before = deployment.get(job)

    for write in (
        lambda: deployment.transitions.write_progress(
            stale_claim, ProgressUpdate(0, b"late\n", counters={"g": {"n": 1}})
        ),
        lambda: deployment.record_commit(stale_claim, {"part-00000": "late"}),
        lambda: deployment.transitions.mark_succeeded(stale_claim, []),
        lambda: deployment.transitions.mark_failed(stale_claim, ProgressUpdate(0), Diagnosis(message="Late.")),
        lambda: deployment.transitions.requeue_job(stale_claim.job_id, stale_claim.attempt, "Late."),
    ):
        with pytest.raises(LeaseLostError):
            write()

    assert stalled_worker.renew_leases() == set()
    assert (deployment.get(job), deployment.read_log(job), new_claim.attempt) == (before, "", 2)
    assert [change.state for change in before.history] == ["queued", "running", "queued", "running"]


def test_expired_lease_can_be_renewed_if_not_taken_over(deployment):
    job = deployment.submit()
    deployment.create_leases("a", EXPIRED_LEASE_SECONDS).claim_next_job()

    assert deployment.create_leases("a").requeue_lost_jobs() == []
    assert deployment.create_leases("a").renew_leases() == {(job.id, 1)}
    assert deployment.create_leases("b").requeue_lost_jobs() == []


def test_job_runs_exclusively_after_two_crashes_and_fails_on_third(deployment):
    job = deployment.submit()
    crashing_worker, live_worker = (deployment.create_leases("a", EXPIRED_LEASE_SECONDS), deployment.create_leases("b"))
    for _ in range(2):
        assert not crashing_worker.claim_next_job().exclusive
        live_worker.requeue_lost_jobs()
    live_worker.renew_leases()

    assert "run it alone" in deployment.get(job).waiting
    later = deployment.submit()
    assert live_worker.claim_next_job().job_id == later.id
    assert crashing_worker.claim_quarantined_job().exclusive
    live_worker.requeue_lost_jobs()
    assert "3 workers died" in deployment.wait_for_job(job, "failed").error.message


def test_drain_does_not_count_as_restart_or_crash(deployment):
    job, leases = deployment.submit(), deployment.create_leases()
    deployment.submit()
    for _ in range(6):
        claim = leases.claim_next_job()
        assert (claim.job_id, claim.exclusive, claim.restarts) == (job.id, False, 0)
        deployment.transitions.requeue_job(claim.job_id, claim.attempt, "Drained.")


def test_recorded_commit_survives_crashes_and_cancellation(deployment):
    job = deployment.submit()
    crashing_worker, live_worker = (
        deployment.create_leases("a", EXPIRED_LEASE_SECONDS - DEADLINE_MARGIN_SECONDS),
        deployment.create_leases("b"),
    )
    manifest = deployment.record_commit(crashing_worker.claim_next_job(), {"part-00000": "x"})
    for _ in range(4):
        live_worker.requeue_lost_jobs()
        assert not deployment.jobs.cancel_job(deployment.admin, job.id).done
        claim = crashing_worker.claim_commit()
        assert (claim.decision, claim.exclusive) == (manifest, False)

    assert CleanupRepository(deployment.backend.database).list_referenced_upload_ids() == {
        manifest.marker.id,
        manifest.uploads[0].id,
    }


def test_commit_is_taken_over_only_after_its_deadline(deployment):
    job, holder, live_worker = (
        deployment.submit(),
        deployment.create_leases("a", EXPIRED_LEASE_SECONDS),
        deployment.create_leases("b"),
    )
    claim = holder.claim_next_job()
    deployment.record_commit(claim, {"part-00000": "x"})
    first_deadline = claim.get_commit_deadline()
    holder.renew_leases()
    assert claim.get_commit_deadline() > first_deadline

    assert wait_until(live_worker.requeue_lost_jobs) == [job.id]
    # The database's clock has a resolution of one millisecond.
    assert time.time() > claim.get_commit_deadline() - 0.001
    holder.renew_leases()
    assert claim.get_commit_deadline() == 0


def test_cancellation_fences_worker_and_releases_output(deployment):
    job, leases = deployment.submit(output="out"), deployment.create_leases()
    claim = leases.claim_next_job()

    assert deployment.jobs.cancel_job(deployment.admin, job.id).state == "cancelled"

    assert leases.renew_leases() == set()
    with pytest.raises(LeaseLostError):
        deployment.record_commit(claim, {})
    assert deployment.submit(output="out").state == "queued"


def test_one_users_backlog_does_not_block_another_user(deployment):
    bob, eve, leases = (deployment.create_user("bob"), deployment.create_user("eve"), deployment.create_leases())
    for user in [bob] * 6 + [eve] * 2:
        deployment.submit(user=user)
    owners = []
    for _ in range(4):
        claim = leases.claim_next_job()
        owners.append(claim.owner)
        deployment.complete(claim, {})

    assert sorted(owners[:2]) == sorted(owners[2:]) == ["bob", "eve"]


def test_queued_job_reports_waiting_reason(deployment):
    job = deployment.submit(user=deployment.create_user("bob"))
    assert "No worker is running" in job.waiting

    unconfined_worker = deployment.create_leases("a", confines=False)
    unconfined_worker.renew_leases(draining=True)
    assert "shutting down" in deployment.get(job).waiting

    unconfined_worker.renew_leases()
    assert "No worker has a sandbox" in deployment.get(job).waiting
    assert unconfined_worker.claim_next_job() is None
    admin_job = deployment.submit()
    assert unconfined_worker.claim_next_job().job_id == admin_job.id

    full_worker = deployment.create_leases("b", max_jobs=1)
    full_worker.renew_leases()
    deployment.submit()
    assert full_worker.claim_next_job(excluded_users={"bob"}).owner == "admin"
    assert "as many jobs as it may" in deployment.get(job).waiting
    assert [(worker.id, worker.jobs) for worker in deployment.backend.workers.list_live_workers()] == [
        ("a", 1),
        ("b", 1),
    ]


def test_only_uploads_of_finished_attempts_are_orphaned(deployment):
    deployment.submit()
    repository, claim = (
        CleanupRepository(deployment.backend.database),
        deployment.create_leases("a", EXPIRED_LEASE_SECONDS).claim_next_job(),
    )
    [upload] = deployment.stage(claim.output, {"part-00000": "x"})
    deployment.transitions.write_progress(claim, ProgressUpdate(0, uploads=[upload]))
    assert repository.list_orphaned_uploads() == []

    deployment.create_leases("b").requeue_lost_jobs()
    assert [orphan.id for orphan in repository.list_orphaned_uploads()] == [upload.id]
