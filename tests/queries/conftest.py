import sys
import tempfile
from pathlib import Path

import pytest

from mapmill_jobs.core.paths import UserPaths
from mapmill_jobs.execution.context import Destination, JobContext
from mapmill_jobs.execution.process_pool import ProcessPool
from mapmill_jobs.job_kinds.protocol import ValidationContext
from mapmill_jobs.job_kinds.registry import get_job_kind
from mapmill_jobs.output import commit, validation
from mapmill_jobs.queries import executor
from mapmill_jobs.runtimes.host import Host
from mapmill_jobs.sandbox import Limits, find_sandbox
from mapmill_jobs.specs import parse_spec
from mapmill_storage import DirectoryStore
from tests.streaming.conftest import JobOutcome


class QueryHarness:
    """Runs query jobs on one user's home directory, without a queue or a service."""

    def __init__(self, pool, sandbox, directory):
        self._pool, self.sandbox, self._directory = pool, sandbox, directory
        self.store, self.paths = DirectoryStore(directory / "store"), UserPaths("me")
        self.home = directory / "store" / self.paths.home
        self.limits = Limits()
        self._job_count = 0

    @property
    def host(self):
        return Host(self.sandbox, sys.executable, self._directory / "cache", self.limits)

    def put_file(self, name, content):
        data = content.encode() if isinstance(content, str) else content
        return self.store.put(self.paths.to_key(name), [data])

    def validate_job(self, **fields):
        spec = parse_spec({"output": "unused"} | fields)
        return get_job_kind(spec.kind).validate(spec, ValidationContext(self.store, self.paths, self.host))

    def run_job(self, plan=None, **fields):
        """Return the output text and set `last_outcome`. Raises the validation error or the JobError."""
        self._job_count += 1
        output = f"out{self._job_count}"
        spec = parse_spec({"output": output} | (fields or {"kind": "pig", "script": "-"}))
        self.last_outcome = JobOutcome()
        if not plan:
            kind = get_job_kind(spec.kind)
            self.last_outcome.notes = kind.validate(spec, ValidationContext(self.store, self.paths, self.host)).notes
        scratch = Path(tempfile.mkdtemp(dir=self._directory))
        with self._pool.create_runner() as runner:
            parts = (self.store, self.paths, runner, self.last_outcome, self.host, scratch, lambda _, read: read())
            context = JobContext("7", *parts, self.paths.get_private_directory("7"))
            result = (
                executor.run_query(lambda *_: plan, spec, context)
                if plan
                else get_job_kind(spec.kind).run(spec, context)
            )
        destination = Destination(self.paths.to_key(output), "new")
        manifest = validation.build_commit_manifest(
            self.store, self.paths, destination, [""], result, lambda *_, **__: {}
        )
        commit.publish_commit(self.store, manifest)
        self.last_outcome.summary, self.last_outcome.counters = result.summary, result.counters
        return self.read_output(output)

    def read_output(self, directory):
        return "".join(path.read_bytes().decode() for path in sorted((self.home / directory).glob("part-*")))


@pytest.fixture(scope="session")
def query_pool():
    with ProcessPool(2) as pool:
        yield pool


@pytest.fixture(scope="session")
def query_sandbox(tmp_path_factory):
    return find_sandbox([tmp_path_factory.getbasetemp()])


@pytest.fixture
def query_harness(query_pool, query_sandbox, tmp_path):
    return QueryHarness(query_pool, query_sandbox, tmp_path)
