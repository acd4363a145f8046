"""Installs a job's files and runs one task at a time as the engine would, without the engine."""

import io
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mapmill_jobs.runtimes.diagnosis import diagnose_failure
from mapmill_jobs.runtimes.file_installation import install_job_file
from mapmill_jobs.runtimes.programs import check_program, prepare_program
from mapmill_jobs.sandbox import Access


class TaskResult(NamedTuple):
    status: int
    stdout: bytes
    stderr: str
    task_directory: Path


class RuntimeHarness:
    def __init__(self, root, host):
        self.root = root
        self.host = host
        self.files = root / "files"
        self.files.mkdir(parents=True)

    def install_files(self, files):
        for name, content in files.items():
            install_job_file(self.files, name, io.BytesIO(content.encode() if isinstance(content, str) else content))
        return self

    def check(self, command, role="mapper", **options):
        check_program(role, command, self.files, self.host, **options)

    def prepare(self, command, role="mapper", **options):
        return prepare_program(role, command, self.files, self.host, **options)

    def start(self, program, stdin=b"", env=None):
        task_directory = Path(tempfile.mkdtemp(prefix="task-", dir=self.root))
        for entry in self.files.iterdir():
            (task_directory / entry.name).symlink_to(entry)
        env = program.env | {"HOME": str(task_directory), "TMPDIR": str(task_directory)} | (env or {})
        access = Access(read_only=(self.files, *program.read_only), limits=self.host.limits)
        process = self.host.sandbox.start(program.argv, task_directory, env, access)
        with ThreadPoolExecutor(3) as executor:
            executor.submit(_write_pipe, process.stdin, stdin)
            stdout, stderr = executor.map(_read_pipe, (process.stdout, process.stderr))
        return TaskResult(process.wait(), stdout, stderr.decode(errors="replace"), task_directory)

    def run_successfully(self, command, stdin=b"", role="mapper", env=None, **options):
        """Run the submit-time checks and then `command`, and return its standard output."""
        self.check(command, role, **options)
        result = self.start(self.prepare(command, role, **options), stdin, env)
        assert result.status == 0, result.stderr
        return result.stdout

    def diagnose_failure(self, command, stdin=b"", role="mapper"):
        program = self.prepare(command, role)
        result = self.start(program, stdin)
        assert result.status != 0, result.stdout
        return diagnose_failure(program, self.files, result.status, result.stderr, result.task_directory)


def _write_pipe(pipe, data):
    with os.fdopen(pipe, "wb") as stream:
        stream.write(data)


def _read_pipe(pipe):
    with os.fdopen(pipe, "rb") as stream:
        return stream.read()


def run_local_job(arguments, working_directory, home, **env):
    completed = subprocess.run(
        [sys.executable, "-m", "mapmill", "run", *map(str, arguments), "--json"],
        cwd=working_directory,
        env=os.environ | {"MAPMILL_HOME": str(home)} | env,
        capture_output=True,
        text=True,
    )
    assert completed.returncode == 0, completed.stdout + completed.stderr
    return json.loads(completed.stdout)
