"""A small job's reducer starts concurrently with its mapper, with no other observable effect."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from mapmill_jobs.core.errors import JobError
from tests.support.processes import find_by_command_line
from tests.support.waiting import wait_until

PRINT_TIME_COMMAND = "python3 -c 'import time; print(time.time_ns())'"
TIMESTAMP_SCRIPTS = {"m.sh": f"sleep $DELAY; {PRINT_TIME_COMMAND}", "r.sh": f"{PRINT_TIME_COMMAND}; cat"}
LOG_AND_COUNT_COMMANDS = "echo starting >&2; echo reporter:counter:g,starts,1 >&2; "


def is_reducer_started_first(run_job, delay, **fields):
    job = run_job("a\n", mapper="m.sh", reducer="r.sh", scripts=TIMESTAMP_SCRIPTS, env={"DELAY": delay}, **fields)
    reducer_start_ns, mapper_end_ns = map(int, job.output.split())
    assert [(task, record.state) for task, record in job.tasks.items()] == [
        (("map-00000", 1), "succeeded"),
        (("reduce-00000", 1), "succeeded"),
    ]
    return reducer_start_ns < mapper_end_ns


def test_reducer_starts_before_mapper_ends(run_job):
    if not run_job.sandbox.confines:
        pytest.skip("There is no sandbox here.")
    # On a busy machine, a run can exceed _MAX_REDUCER_WAIT_SECONDS.
    assert any(is_reducer_started_first(run_job, "0.2") for _ in range(5))


@pytest.mark.parametrize(("delay", "fields"), [("1", {}), ("0.2", {"network": True})])
def test_reducer_starts_after_slow_mapper_or_with_network(run_job, delay, fields):
    assert not is_reducer_started_first(run_job, delay, **fields)


def test_reducer_has_no_log_or_task_record_if_mapper_fails(run_job):
    with pytest.raises(JobError, match=r"mapper.*status 3"):
        run_job("a\n", mapper="sh -c 'exit 3'", reducer="r.sh", scripts={"r.sh": LOG_AND_COUNT_COMMANDS + "exit 4"})
    assert "starting" not in run_job.last_outcome.log_text
    assert {task for task, _ in run_job.last_outcome.tasks} == {"map-00000"}


@pytest.mark.parametrize(("failing", "task"), [("mapper", "map-00000"), ("reducer", "reduce-00000")])
def test_either_task_is_retried_alone_and_counted_once(run_job, failing, task):
    scripts = {"once.sh": LOG_AND_COUNT_COMMANDS + "cat; case $mapreduce_task_attempt_id in *_0) exit 1; esac"}
    job = run_job("a\t1\n", **{"mapper": "cat", "reducer": "cat", failing: "once.sh"}, scripts=scripts)

    assert (job.output, job.counters) == (b"a\t1\n", {"g": {"starts": 1}})
    assert [name for name, attempt in job.tasks if attempt == 2] == [task]


def test_both_tasks_run_again_if_their_process_is_killed(run_job):
    scripts = {"m.sh": "case $mapreduce_task_attempt_id in *_0) exec sleep 987; esac; cat"}
    with ThreadPoolExecutor(1) as executor:
        job = executor.submit(run_job, "a\t1\n", mapper="m.sh", reducer="cat", scripts=scripts)
        [mapper] = wait_until(lambda: find_by_command_line(psutil.Process().children(recursive=True), "sleep 987"))
        find_by_command_line(mapper.parents(), "multiprocessing.forkserver")[0].kill()
    assert job.result().output == b"a\t1\n"
