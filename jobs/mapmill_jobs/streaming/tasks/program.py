"""The only task of a shell or Java job: pipes all input through one program, whose output is the part."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import partial
from operator import truediv

from mapmill_common.compression import DecodeError, open_decompressed
from mapmill_jobs.core.errors import Diagnosis, JobError
from mapmill_jobs.execution.protocols import ReportCallback
from mapmill_jobs.streaming.records.framing import BLOCK_BYTES
from mapmill_jobs.streaming.tasks.output import stage_part, stage_side_files
from mapmill_jobs.streaming.tasks.script import ScriptProcess
from mapmill_jobs.streaming.tasks.task_attempt import TaskAttempt, TaskId, TaskResult, open_attempt
from mapmill_jobs.streaming.tasks.task_context import TaskContext
from mapmill_storage import ObjectInfo

# The progress at the end of the input. A program may keep running long after it has read everything.
_READ_PROGRESS_FRACTION = 0.9


@dataclass(frozen=True)
class ProgramTask:
    job: TaskContext
    id: TaskId
    files: list[ObjectInfo]

    def __call__(self, report: ReportCallback) -> TaskResult:
        (program,) = self.job.programs.values()
        with self.open_attempt(report) as attempt:
            with closing(
                ScriptProcess(attempt, program).stream_output(self.iter_script_input(attempt), raw=True)
            ) as output:
                stage_part(attempt, output)
            stage_side_files(attempt)
        return attempt.result

    def open_attempt(self, report: ReportCallback) -> AbstractContextManager[TaskAttempt]:
        return open_attempt(self.job, self.id, report, {})

    def iter_script_input(self, attempt: TaskAttempt | None = None) -> Iterator[bytes]:
        """Yield the files decompressed, with an LF between two files if the first does not end in one."""
        total_bytes, done_bytes, block = max(sum(file.size for file in self.files), 1), 0, b"\n"
        for file in self.files:
            if not block.endswith(b"\n"):
                yield (block := b"\n")
            try:
                with self.job.store.open(file.key, end=file.size, etag=file.etag) as stored:
                    reader = open_decompressed(file.key, stored)
                    while data := reader.read(BLOCK_BYTES):
                        if attempt:
                            attempt.get_fetched_fraction = partial(
                                truediv, (done_bytes + stored.tell()) * _READ_PROGRESS_FRACTION, total_bytes
                            )
                        yield (block := data)
            except DecodeError as error:
                message = f"The input {file.key.rpartition('/')[2]!r} {error}."
                raise JobError(Diagnosis(message=message, fix=error.fix)) from error
            done_bytes += file.size
