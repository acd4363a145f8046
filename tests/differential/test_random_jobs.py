"""Job N of a seed is always the same job: rerun a failure with that seed and `-k NAME`."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from tests.differential.jobs import KINDS, Job
from tests.streaming.cases import normalize_output

SEED = os.environ.get("MAPMILL_TEST_SEED", "1")
COUNT = int(os.environ.get("MAPMILL_TEST_JOBS", "144"))
JOBS = {f"{KINDS[at % len(KINDS)].__name__}-{SEED}-{at:04}": KINDS[at % len(KINDS)] for at in range(COUNT)}


@pytest.mark.parametrize("name", JOBS)
def test_mapmill_gives_what_hadoop_gives(name, hadoop, mapmill, tmp_path):
    job = Job(tmp_path)
    JOBS[name](Random(name), job)
    print(shlex.join(job.arguments()))

    with ThreadPoolExecutor(1) as beside:
        running = beside.submit(mapmill.run, job.arguments(), tmp_path / "ours")
        theirs, ours = hadoop.run(job.arguments(), tmp_path / "theirs"), running.result()

    assert theirs.succeeded or job.may_fail, theirs.log
    assert ours.succeeded == theirs.succeeded, theirs.log if ours.succeeded else ours.log
    if theirs.succeeded:
        assert normalize_output(ours.files, job.compare) == normalize_output(theirs.files, job.compare)
        assert ours.counters == theirs.counters
