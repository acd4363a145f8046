"""Decides which job a worker claims next."""

import time
from collections.abc import Sequence

from mapmill_jobs.cluster.connection import ClusterConnection
from mapmill_jobs.database.connection import POLL_SECONDS
from mapmill_jobs.database.job_queue.leases import Claim, LeaseManager
from mapmill_jobs.worker.job_attempt import JobAttempt

# A worker stops claiming so that a quarantined job can run exclusively, unless one of its jobs is older than
# this: that job could take hours, and every other job would wait as long.
LONG_JOB_SECONDS = 60


class ClaimPolicy:
    """Claims interrupted commits first, then quarantined jobs, then queued jobs."""

    def __init__(self, leases: LeaseManager, cluster: ClusterConnection | None, max_jobs: int) -> None:
        self._leases, self._cluster, self._max_jobs = leases, cluster, max_jobs
        self._last_scan_time = 0.0
        self._has_quarantined_job = False

    def request_scan(self) -> None:
        """Make the next claim check for interrupted commits and quarantined jobs."""
        self._last_scan_time = 0

    def claim_next_job(self, running: Sequence[JobAttempt]) -> Claim | None:
        self._leases.cluster_problem = self._cluster.unavailable_reason if self._cluster else None
        self._leases.cluster_needs_bucket = bool(self._cluster and self._cluster.needs_bucket)
        now = time.monotonic()
        # Interrupted commits and quarantined jobs are rare, so not every claim queries for them.
        if now - self._last_scan_time >= POLL_SECONDS:
            if claim := self._leases.claim_commit():
                return claim
            self._has_quarantined_job, self._last_scan_time = self._leases.has_quarantined_job(), now
        if any(attempt.claim.exclusive for attempt in running):
            return None
        if self._has_quarantined_job and not running:
            if claim := self._leases.claim_quarantined_job():
                return claim
            self._has_quarantined_job = False
        has_long_job = any(now - attempt.start_time >= LONG_JOB_SECONDS for attempt in running)
        if self._has_quarantined_job and not has_long_job:
            return None
        if len(running) < self._max_jobs:
            return self._leases.claim_next_job()
        # Capacity beyond `max_jobs` is for users with no running job, so that one user cannot block the others.
        if len(running) < 2 * self._max_jobs:
            return self._leases.claim_next_job(excluded_users={attempt.claim.owner for attempt in running})
        return None
