"""Hadoop's command-line programs, which tasks do not have.

Scripts often call them in a pipeline, or with stderr discarded, so that the failure would go unnoticed.
Stubs at the end of the PATH record each call in a marker file.
"""

from pathlib import Path

from mapmill_jobs.runtimes.environment import install_commands
from mapmill_jobs.runtimes.host import Host

HADOOP_PROGRAMS = ("hadoop", "hdfs")
HADOOP_FIX = (
    "Tasks cannot call `hadoop fs` or `hdfs dfs`. To process a list of files, give the files themselves as the "
    "input, and set input_format to whole_file so that each task reads one on stdin. Ship lookup data with -files, "
    "and write further output files to $mapreduce_task_output_dir."
)
# In the task's directory, which is the parent of its output directory.
CALL_MARKER_NAME = ".hadoop-called"
_STUB = f"""#!/bin/sh
echo "${{0##*/}}: command not found" >&2
: > "${{mapreduce_task_output_dir:-./.output}}/../{CALL_MARKER_NAME}"
exit 127
"""


def install_hadoop_stubs(files_directory: Path, host: Host) -> list[Path]:
    """Return the directories to append to the PATH: none if the job ships its own program of such a name."""
    if any((files_directory / name).is_file() for name in HADOOP_PROGRAMS):
        return []
    return [install_commands(HADOOP_PROGRAMS, _STUB, host)]
