"""Parses the cause and the source location of a failure from each language's standard error."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from mapmill_jobs.runtimes.source_normalization import find_shipped_file


class StackTrace(NamedTuple):
    cause: str
    text: str  # The whole report of this failure.
    script: str | None
    line: int | None


class _TraceFormat(NamedTuple):
    """`pattern` matches a whole report, and its group `cause` matches the error message."""

    pattern: str
    innermost_frame_last: bool = False
    use_first_report: bool = False


# The first that matches is used, so the least specific come last.
_TRACE_FORMATS = {
    "python": _TraceFormat(
        r'^  File ".*\n(?: .*\n)*+(?P<cause>[A-Za-z_][\w.]*(?:: .*|$))(?s:.*)', innermost_frame_last=True
    ),
    "powershell": _TraceFormat(r"^Uncaught (?P<cause>\w+: .*)\n(?:.*\n){0,20}?    at .*"),
    "javascript": _TraceFormat(
        r"^(?:.*:\d+(?:: .*)?\n.*\n *\^+\n\n?)?"
        r"(?P<cause>\w*Error(?: \[\w+\])?: .*)\n(?:.*\n){0,20}?(?:    at .*\n)+(?s:.*)"
    ),
    "javascript, a thrown value": _TraceFormat(r"^.*\.[cm]?js:\d+: (?P<cause>.+)\n.*\n *\^+\n\s*\Z"),
    "node, a thrown value": _TraceFormat(r"^.*\.[cm]?js:\d+\n.*\n *\^+\n+(?P<cause>.+)\n(?s:.*)Node\.js v.*"),
    "java": _TraceFormat(r'^Exception in thread ".*?" (?P<cause>.*)(?s:.*)'),
    "dotnet": _TraceFormat(
        r"^(?:Unhandled exception\. |\[ERROR\] FATAL UNHANDLED EXCEPTION: )?"
        r"(?P<cause>[\w.+]*Exception\b.*)\n(?:.*\n){0,20}?  +at (?s:.*)"
    ),
    "mono, with no frames": _TraceFormat(r"^\[ERROR\] FATAL UNHANDLED EXCEPTION: (?P<cause>.*)(?s:.*)"),
    "compiler": _TraceFormat(r"^.*(?:\(\d+,\d+\)|\.java:\d+): error:? (?P<cause>.*)(?s:.*)", use_first_report=True),
    "ruby": _TraceFormat(r"^.*?:\d+:in [`'].*?': (?P<cause>.*)(?s:.*)"),
    "php": _TraceFormat(r"^(?:PHP )?(?:Fatal|Parse) error: +(?:Uncaught )?(?P<cause>.*) in \S.*(?s:.*)"),
    "r": _TraceFormat(r"^Error(?: in .*? :|:)\s+(?P<cause>.*)\n(?s:.*)Execution halted"),
    "perl": _TraceFormat(
        r"^(?P<cause>.*?)(?: \(@INC .*\))? at (?!\d).+ line \d+\b.*"
        r"(?:\n.*(?:compilation aborted|compilation errors|Compilation failed).*)*\s*\Z",
        use_first_report=True,
    ),
    "shell, awk and others": _TraceFormat(
        r"^(?:\w+: )?[^:\n]+:(?: line | )?\d+: +(?:\(FILENAME=.*?\) |\^ |\d+ (?=[A-Z]))?(?P<cause>.*)"
        r"(?:\n.*\n *\^~*)?\s*\Z"
    ),
}
# What follows a file's name: `", line 3`, `:3`, `: line 3`, ` on line 3`, `:line 3`, `(3,`...
_LINE_NUMBER = re.compile(r'(?:", line |: ?(?:line )?| (?:on )?line |\()(\d{1,9})\b')
_NAME_START = re.compile(r'^|(?<=[\s"(\[])')


def parse_stack_trace(stderr: str, files_directory: Path) -> StackTrace | None:
    """`stderr` must name shipped files by their paths relative to the task's directory."""
    for trace_format in _TRACE_FORMATS.values():
        if match := _find_report(trace_format, stderr):
            text = stderr[match.start() : match.end("cause")] if trace_format.innermost_frame_last else match[0]
            frames = list(_iter_frames(text, files_directory)) or [(None, None)]
            script, line = frames[-1 if trace_format.innermost_frame_last else 0]
            return StackTrace(match["cause"].strip(), match[0], script, line)
    return None


def _find_report(trace_format: _TraceFormat, stderr: str) -> re.Match[str] | None:
    """Return the last report, unless `use_first_report`. Earlier ones were caught and logged, or caused it."""
    pattern = re.compile(trace_format.pattern, re.MULTILINE)
    last_match = match = pattern.search(stderr)
    while match and not trace_format.use_first_report:
        last_match, match = match, pattern.search(stderr, match.end("cause"))
    return last_match


def _iter_frames(text: str, files_directory: Path) -> Iterator[tuple[str | None, int | None]]:
    """Yield the file name and line number of each location in a shipped file that `text` names."""
    for line in text.splitlines():
        for number_match in _LINE_NUMBER.finditer(line):
            prefix = line[: number_match.start()]
            candidates = [prefix[start.start() :] for start in _NAME_START.finditer(prefix)][-12:]
            for candidate in (*candidates, *map(unquote, candidates)):
                if (name := find_shipped_file(files_directory, candidate)) == candidate.removeprefix("./"):
                    yield name, int(number_match[1])
                    break
