"""Runs syntax checkers and compilers. They read users' content, so they run in the sandbox."""

import hashlib
import os
import selectors
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mapmill_jobs.core.cancellation import CANCELLATION_POLL_SECONDS, raise_if_cancelled
from mapmill_jobs.runtimes.environment import BASE_ENVIRONMENT, build_search_path
from mapmill_jobs.runtimes.interpreter_discovery import select_readable_paths
from mapmill_jobs.runtimes.invocation import Invocation, LaunchConfig
from mapmill_jobs.sandbox import Access, Process

INSPECT_TIMEOUT_SECONDS = 10
_MAX_OUTPUT_BYTES = 1 << 16
_MAX_CACHED_RESULTS = 256


class ToolResult(NamedTuple):
    status: int
    output: str  # stdout and stderr, interleaved.


_result_cache: dict[object, ToolResult] = {}


def inspect_script(invocation: Invocation, checker: LaunchConfig) -> ToolResult:
    """Run `checker` with the script's path as its last argument. The result is cached by the script's content."""
    assert invocation.script
    key = (
        checker.program.path,
        checker.arguments,
        invocation.script,
        hashlib.sha256(invocation.source or b"").digest(),
    )
    if cached := _result_cache.get(key):
        return cached
    checker = replace(checker, arguments=(*checker.arguments, str(invocation.files / invocation.script)))
    with tempfile.TemporaryDirectory(prefix="mapmill-") as working_directory:
        result = run_tool(invocation, checker, Path(working_directory).resolve(), INSPECT_TIMEOUT_SECONDS)
    if len(_result_cache) >= _MAX_CACHED_RESULTS:
        _result_cache.clear()
    # Any other status may be caused by a transient failure.
    if result.status in (0, 1):
        _result_cache[key] = result
    return result


def run_tool(invocation: Invocation, tool: LaunchConfig, working_directory: Path, timeout_seconds: float) -> ToolResult:
    """Run `tool`, which can read the job's files and write in `working_directory`."""
    host = invocation.host
    env = {
        "PATH": build_search_path([tool.program], host),
        "HOME": str(working_directory),
        "TMPDIR": str(working_directory),
    }
    readable_paths = select_readable_paths((*tool.program.directories, *tool.read_only), host)
    process = host.sandbox.start(
        (str(tool.program.path), *tool.arguments),
        working_directory,
        {**BASE_ENVIRONMENT, **env, **tool.env},
        Access(read_only=(invocation.files, *readable_paths), limits=host.limits),
    )
    if not (result := collect_result(process, timeout_seconds)):
        raise invocation.make_error(
            f"Loading {invocation.script} took over {timeout_seconds:g} s. Look for an endless loop in it."
        )
    return result._replace(output=result.output.replace(f"{invocation.files}/", ""))


def collect_result(process: Process, timeout_seconds: float) -> ToolResult | None:
    """Return the status and output of `process`, or None on timeout. The process is always terminated."""
    deadline, output = time.monotonic() + timeout_seconds, b""
    try:
        os.close(process.stdin)
        with selectors.DefaultSelector() as selector:
            for pipe in (process.stdout, process.stderr):
                selector.register(pipe, selectors.EVENT_READ)
            while time.monotonic() < deadline:
                raise_if_cancelled()
                if not selector.get_map():
                    if (status := process.wait(CANCELLATION_POLL_SECONDS)) is not None:
                        return ToolResult(status, output.decode(errors="replace"))
                    continue
                for key, _ in selector.select(CANCELLATION_POLL_SECONDS):
                    chunk = os.read(key.fd, _MAX_OUTPUT_BYTES)
                    output = (output + chunk)[-_MAX_OUTPUT_BYTES:]
                    if not chunk:
                        selector.unregister(key.fd)
        return None
    finally:
        process.kill()
        process.wait()
        os.close(process.stdout)
        os.close(process.stderr)
