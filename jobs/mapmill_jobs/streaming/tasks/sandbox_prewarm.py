"""Builds sandboxes for the next job, assuming that it needs the same runtimes as the previous one.

A sandbox is built from paths, so the job's files can arrive later. If the assumption is wrong, it is rebuilt.
"""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from mapmill_jobs.execution.protocols import PrewarmTask, ReportCallback
from mapmill_jobs.sandbox import Access, Bubblewrap, Limits
from mapmill_jobs.streaming.tasks.task_context import TaskContext
from mapmill_jobs.streaming.tasks.working_directory import FILES_DIRECTORY_NAME, TMP_DIRECTORY_NAME, reserve_directory

_TASK_KINDS = {"mapper": "map", "reducer": "reduce"}


def create_sandbox_prewarm_task(job: TaskContext) -> PrewarmTask | None:
    runtime_paths = {kind: job.programs[role].read_only for role, kind in _TASK_KINDS.items() if role in job.programs}
    sandbox = job.host.sandbox
    # Other sandboxes take no time to build.
    return _BubblewrapPrewarmTask(sandbox, job.host.limits, runtime_paths) if isinstance(sandbox, Bubblewrap) else None


@dataclass(frozen=True)
class _BubblewrapPrewarmTask:
    sandbox: Bubblewrap
    limits: Limits
    # By task kind.
    runtime_paths: dict[str, tuple[Path, ...]]

    def __call__(self, scratch_directory: Path, report: ReportCallback) -> None:
        (scratch_directory / FILES_DIRECTORY_NAME).mkdir()
        with ExitStack() as cleanup:
            for kind, paths in self.runtime_paths.items():
                directory = reserve_directory(scratch_directory, kind)
                access = Access((scratch_directory / FILES_DIRECTORY_NAME, *paths), limits=self.limits)
                process = self.sandbox.prewarm(directory, directory / TMP_DIRECTORY_NAME, access)
                for pipe in (process.stdin, process.stdout, process.stderr):
                    cleanup.callback(os.close, pipe)
                cleanup.callback(process.wait)
