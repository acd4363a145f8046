"""Finds where a shell reports, on standard error, a command that it did not find."""

import re
from pathlib import Path

from mapmill_common.commands import get_language
from mapmill_jobs.runtimes.source_normalization import find_shipped_file

# bash has the last of these for a command that is given by its path.
_LINE_ENDINGS = (
    b": not found\n",
    b": command not found\n",
    b"/hadoop: No such file or directory\n",
    b"/hdfs: No such file or directory\n",
)
# As in `sh: 1: jq: not found` and `./count.sh: line 4: jq: command not found`.
_REPORT = re.compile(
    rb"^([^:\n]{1,4096}): (?:line )?\d+: [^\n]{1,4096}(?:%b)" % b"|".join(map(re.escape, _LINE_ENDINGS)), re.MULTILINE
)


def find_missing_command(log: bytes, files_directory: Path) -> str | None:
    """Return the first such line of `log` that starts with the name of a shell or of a shipped script."""
    if any(ending in log for ending in _LINE_ENDINGS):
        for match in _REPORT.finditer(log):
            reporter = match[1].decode(errors="replace")
            if get_language(reporter) == "shell" or find_shipped_file(files_directory, reporter):
                return match[0].decode(errors="replace")
    return None
