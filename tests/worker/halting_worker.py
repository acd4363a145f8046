"""A real worker whose commits halt: a commit to a directory named `...-N` halts before its Nth step.

It creates the file `halted-DIRECTORY` in the directory given as its argument, and resumes when `go` appears there.
"""

import sys
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

step_counts = Counter()
# One step at a time for each commit, so that its parallel steps halt too.
commit_locks = defaultdict(threading.Lock)


def count_as_step(owner, name, get_directory):
    original = getattr(owner, name)

    def counted_step(self, subject, *arguments, **options):
        directory, signal_directory = get_directory(subject), Path(sys.argv[1])
        with commit_locks[directory]:
            if directory.endswith(f"-{step_counts[directory]}"):
                (signal_directory / f"halted-{directory}").touch()
                while not (signal_directory / "go").exists():
                    time.sleep(0.05)
            step_counts[directory] += 1
            return original(self, subject, *arguments, **options)

    setattr(owner, name, counted_step)


if __name__ == "__main__":
    # Each task process imports this file again, and needs none of these.
    from mapmill_jobs.database.job_queue.attempt_writer import AttemptWriter
    from mapmill_jobs.worker.main import run_worker
    from mapmill_storage import DirectoryStore
    from mapmill_storage.s3 import S3Store

    for store in (DirectoryStore, S3Store):
        for method in ("publish", "delete_version"):
            count_as_step(store, method, lambda file: file.key.split("/")[-2])
    for method in (AttemptWriter.record_commit.__name__, AttemptWriter.mark_succeeded.__name__):
        count_as_step(AttemptWriter, method, lambda claim: claim.output.split("/")[-1])
    run_worker()
