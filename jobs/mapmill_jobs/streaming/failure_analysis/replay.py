"""Archives a failed script with its input, so that one command reproduces the failure."""

import io
import re
import shlex
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from mapmill_jobs.execution.protocols import ReportCallback
from mapmill_jobs.runtimes.invocation import LAUNCHERS_DIRECTORY
from mapmill_jobs.runtimes.programs import Program
from mapmill_jobs.streaming.records.arrays import Block
from mapmill_jobs.streaming.tasks.map import MapTask
from mapmill_jobs.streaming.tasks.program import ProgramTask
from mapmill_jobs.streaming.tasks.reduce import ReduceTask
from mapmill_jobs.streaming.tasks.spill import get_combiner_input_path

# Of a larger input, only the end is kept, which is where the script failed.
MAX_INPUT_BYTES = 256 << 20
# Their values are specific to the worker's machine.
_EXCLUDED_VARIABLES = ("HOME", "PATH", "PYTHONUSERBASE", "TMPDIR")
_SCRIPT_TEMPLATE = """\
#!/bin/sh
# Runs the {role} of {task} on the input that it had been given when it failed.
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/files" || exit
mkdir -p .output

{variables}

program=$(command -v {program} || echo {name})
exec "$program" {arguments} < "$here/input"
"""


@dataclass(frozen=True)
class SaveReplayTask:
    task: MapTask | ProgramTask | ReduceTask
    role: str
    stdin_bytes: int
    secret_names: tuple[str, ...]
    key: str

    def __call__(self, report: ReportCallback) -> None:
        job = self.task.job
        with self.task.open_attempt(lambda event: None) as attempt:
            script = self._render_script(
                job.programs[self.role], attempt.build_environment(), attempt.working_directory
            )
        path = get_combiner_input_path(job, attempt.name)
        if self.role != "combiner":
            with path.open("wb") as file:
                _write_stdin_copy(self.task.iter_script_input(), self.stdin_bytes, file)

        with job.store.stage(self.key) as writer:
            sink: Any = writer
            with tarfile.open(fileobj=sink, mode="w|", bufsize=1 << 20) as tar:
                member = tarfile.TarInfo("replay.sh")
                member.size, member.mode = len(script), 0o755
                tar.addfile(member, io.BytesIO(script))
                tar.add(path, "input")
                tar.add(job.files_directory, "files")
                if b"$here/launchers" in script:
                    tar.add(LAUNCHERS_DIRECTORY, "launchers")
        job.store.publish(writer.upload)

    def _render_script(self, program: Program, env: dict[str, str], working_directory: Path) -> bytes:
        replay_directories = {
            str(working_directory): "files",
            str(self.task.job.files_directory): "files",
            str(LAUNCHERS_DIRECTORY): "launchers",
        }

        def quote_and_relocate(text: str) -> str:
            """Shell-quote `text`, with the worker's directories replaced by the replay's."""
            segments = re.split(f"({'|'.join(map(re.escape, replay_directories))})", text)
            words = (
                f'"$here/{replay_directories[segment]}"' if segment in replay_directories else shlex.quote(segment)
                for segment in segments
                if segment
            )
            return "".join(words) or "''"

        variables = [
            f"export {name}=${{{name}?is a secret: set it yourself}}"
            if name in self.secret_names
            else f"export {name}={quote_and_relocate(value)}"
            for name, value in sorted({**program.env, **env}.items())
            if name not in _EXCLUDED_VARIABLES and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
        ]
        return _SCRIPT_TEMPLATE.format(
            role=self.role,
            task=self.task.id,
            variables="\n".join(variables),
            program=quote_and_relocate(program.argv[0]),
            name=shlex.quote(Path(program.argv[0]).name),
            arguments=" ".join(map(quote_and_relocate, program.argv[1:])),
        ).encode()


def _write_stdin_copy(blocks: Iterable[Block], stdin_bytes: int, file: BinaryIO) -> None:
    for block in blocks:
        if stdin_bytes - len(block) < MAX_INPUT_BYTES:
            file.write(block)
        stdin_bytes -= len(block)
        if stdin_bytes < 0:
            return
