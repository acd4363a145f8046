"""A Backend to call directly, with real worker processes or with a test that acts as the worker."""

import io
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from glob import glob
from unittest import mock

import psutil

from mapmill_jobs.application.backend import Backend
from mapmill_jobs.config.settings import Settings
from mapmill_jobs.database.job_queue.attempt_writer import AttemptWriter, ProgressUpdate
from mapmill_jobs.database.job_queue.leases import LeaseManager
from mapmill_jobs.output import commit
from mapmill_jobs.submission import UploadedFile
from mapmill_storage.keys import STAGING_DIRECTORY
from tests.support.waiting import wait_until


def list_scratch_directories_in_use(home):
    """Return the workers' job directories, except the one empty directory that each keeps for its next job."""
    directories = []
    for worker in _list_entries(f"{home}/scratch"):
        unused = [
            directory
            for directory in _list_entries(worker)
            if not _list_entries(f"{directory}/*") and all(map(os.path.isdir, _list_entries(directory)))
        ]
        directories += set(_list_entries(worker)) - set(unused[:1])
    return directories


def _list_entries(pattern):
    return glob(f"{pattern}/*", include_hidden=True)  # noqa: PTH207 - it tolerates directories that are deleted


def create_upload(field, name, text):
    return UploadedFile(field, name, io.BytesIO(text.encode()))


class Deployment:
    """One database and one store. Keywords are settings; `env` adds variables by their full names."""

    def __init__(self, directory, env=None, **settings):
        self.directory = directory
        self.env = {**_to_environment({"home": directory / "home", **settings}), **(env or {})}
        self._stack = ExitStack()
        self._stack.enter_context(mock.patch.dict(os.environ, env or {}))
        with mock.patch.dict(os.environ, self.env):
            self.backend = self._stack.enter_context(Backend(Settings()))
        self.store, self.jobs = self.backend.store, self.backend.jobs
        self.transitions = AttemptWriter(self.backend.database)
        self.admin = self.backend.users.get_user("admin")
        self.put("in.txt", "b\na\nb\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def create_user(self, name):
        user = self.backend.users.create_user(name)
        self.put(f"/user/{name}/in.txt", "b\na\nb\n")
        return user

    def resolve_key(self, path):
        return self.backend.get_paths(self.admin).to_key(path)

    def put(self, path, text):
        return self.store.put(self.resolve_key(path), [text.encode()])

    def read_files(self, prefix):
        """Return the text of each file under `prefix`."""
        key = self.resolve_key(prefix)
        entries = (info for info in self.store.list(key, recursive=True) if not info.is_directory)
        return {info.key.removeprefix(key + "/"): self.read(info) for info in entries}

    def list_staged_uploads(self):
        """The ids of the unfinished uploads, on a directory store."""
        return {path.name for path in (self.store.root / STAGING_DIRECTORY).iterdir()}

    def read(self, info):
        with self.store.open(info.key, etag=info.etag) as file:
            return file.read().decode()

    def submit(self, *files, user=None, idempotency_key=None, **fields):
        defaults = {"input": "in.txt", "mapper": "cat"}
        for file in files:
            defaults.pop(file.field, None)
        return self.backend.job_service.submit_job(user or self.admin, defaults | fields, files, idempotency_key)

    def get(self, job, wait=0):
        return self.jobs.get_job(self.admin, job.id, wait)

    def wait_for_job(self, job, state="succeeded"):
        job = self.get(job, 60)
        assert job.state == state, (job.error, job.history)
        return job

    def run(self, *files, **fields):
        return self.wait_for_job(self.submit(*files, **fields))

    def read_output(self, job):
        return "".join(map(self.read, self.backend.job_service.list_output_parts(self.admin, job.id)))

    def read_log(self, job):
        return self.jobs.read_job_log(self.admin, job.id).text

    def start_worker(self, *command, **settings):
        return self._stack.enter_context(WorkerProcess(self, command, _to_environment(settings)))

    def create_leases(self, name="a", seconds=60, confines=True, max_jobs=16):
        """Return the leases of a worker that the test simulates."""
        worker_info = {"host": "here", "pid": 1, "slots": 2, "max_jobs": max_jobs, "sandbox": "test", "enforces": {}}
        return LeaseManager(self.backend.database, name, worker_info | {"confines": confines}, seconds)

    def stage(self, prefix, files):
        uploads = []
        for name, text in files.items():
            with self.store.stage(f"{prefix}/{name}") as writer:
                writer.write(text.encode())
            uploads.append(writer.upload)
        return uploads

    def record_commit(self, claim, files):
        old = [info for info in self.store.list(claim.output, recursive=True) if not info.is_directory]
        decision = commit.prepare_commit(self.store, claim.output, self.stage(claim.output, files), old)
        self.transitions.record_commit(claim, ProgressUpdate(claim.log_bytes), decision, {})
        return decision

    def complete(self, claim, files):
        self.transitions.mark_succeeded(claim, commit.publish_commit(self.store, self.record_commit(claim, files)))


class WorkerProcess:
    def __init__(self, deployment, command, env):
        self.deployment = deployment
        self.log_path = deployment.directory / f"worker-{time.monotonic_ns()}.log"
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, *map(str, command or ["-m", "mapmill_jobs.worker"])],
                env=os.environ | deployment.env | env,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_until_ready(self):
        wait_until(
            lambda: self.process.pid in [worker.pid for worker in self.deployment.backend.workers.list_live_workers()]
        )
        return self

    def list_descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def pause(self):
        # Inside a transaction on SQLite, it would hold up every other writer until it is resumed.
        with self.deployment.backend.database.write():
            self.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


def _to_environment(settings):
    return {f"MAPMILL_{name.upper()}": str(value) for name, value in settings.items()}
