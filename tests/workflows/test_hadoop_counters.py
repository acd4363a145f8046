import pytest

from mapmill_jobs.core.errors import InvalidRequestError
from tests.workflows.support import build_shell_spec, get_step_states

TASK_COUNTER_GROUP = "org.apache.hadoop.mapreduce.TaskCounter"
STEP = {"input": "in.txt", "mapper": "grep b", "reducer": "uniq"}


def test_built_in_counters_have_the_values_of_the_job(harness):
    expected = {
        f"{TASK_COUNTER_GROUP}.MAP_INPUT_RECORDS": 3,
        f"{TASK_COUNTER_GROUP}.MAP_OUTPUT_RECORDS": 2,
        "org.apache.hadoop.mapred.Task$Counter.REDUCE_INPUT_RECORDS": 2,
        "Map-Reduce Framework.Reduce output records": 1,
        "RECORDS.MAP_IN": 3,
        "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter.BYTES_READ": 6,
        "File Output Format Counters.Bytes Written": 3,
        "RECORDS.untouched": 0,
    }
    references = " ".join(f"${{count.counters.{name}}}" for name in expected)
    condition = f"${{count.counters.{TASK_COUNTER_GROUP}.MAP_INPUT_RECORDS}} > 0"
    job = harness.run_workflow({"count": STEP, "report": build_shell_spec(f"echo {references}", when=condition)})
    assert get_step_states(job) == {"count": "succeeded", "report": "succeeded"}
    assert harness.read_output(job).split() == [str(value) for value in expected.values()]


@pytest.mark.parametrize(
    ("step", "counter"),
    [
        (STEP, f"{TASK_COUNTER_GROUP}.SPILLED_RECORDS"),
        (STEP, "org.apache.hadoop.mapreduce.JobCounter.NUM_FAILED_MAPS"),
        (STEP, "FileSystemCounters.HDFS_BYTES_READ"),
        (STEP, "RECORDS.GROUPS"),
        (build_shell_spec("true"), f"{TASK_COUNTER_GROUP}.MAP_INPUT_RECORDS"),
    ],
)
def test_other_built_in_counter_is_rejected_at_submit(harness, step, counter):
    with pytest.raises(InvalidRequestError, match=r"built-in counters, a \w+ step has .*BYTES_READ"):
        harness.submit_workflow(
            {"first": step, "second": build_shell_spec("true", when=f"${{first.counters.{counter}}} > 0")}
        )
