"""Jobs recorded from Hadoop Streaming, and the comparison of an output with the recorded one."""

import bz2
import gzip
import json
import re
import zlib
from pathlib import Path

from tests.support.command_line import read_directory_files

CONFORMANCE_DIRECTORY = Path(__file__).parent / "conformance"
_DECOMPRESSORS = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress}
# For each case that expects failure, a regular expression for the error message.
_FAILURE_PATTERNS = {
    "mapper-exit-status-fails-job": r"mapper.*status 1\b",
    "reducer-exit-status-fails-job": r"reducer.*status 3\b",
    "missing-input-fails": r"input/absent\.txt.*does not exist",
    "subdirectory-without-recursive-fails": r"'input/2024'.*recursive",
}


def list_cases(directory):
    return sorted(path.parent for path in directory.glob("*/case.json"))


def read_case(directory):
    return json.loads((directory / "case.json").read_text())


def normalize_output(files, compare_mode):
    parts = {name: _DECOMPRESSORS.get(Path(name).suffix, bytes)(data) for name, data in files.items()}
    if compare_mode == "lines":
        return sorted(b"".join(parts.values()).split(b"\n"))
    if compare_mode == "lines-per-part":
        return {name: sorted(data.split(b"\n")) for name, data in parts.items()}
    return parts


def assert_conforms(directory, job, files, stderr):
    """`job` is the job's document, or None if the job was rejected at submit, with the cause in `stderr`."""
    case = read_case(directory)
    if case["expect"] == "failure":
        assert job is None or job["state"] == "failed"
        assert re.search(_FAILURE_PATTERNS[directory.name], job["error"]["message"] if job else stderr)
        assert files == {}
        return
    assert job and job["state"] == "succeeded", job and job["error"]
    assert files.pop("_SUCCESS") == b""
    assert normalize_output(files, case["compare"]) == normalize_output(
        read_directory_files(directory / "expected"), case["compare"]
    )
    assert job["counters"] == case.get("counters", {})
