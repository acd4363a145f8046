import subprocess
import tarfile

import pytest

from mapmill_jobs.core.errors import BadRecord, JobError
from mapmill_jobs.sandbox import Limits
from tests.support.programs import skip_or_fail

PARSE_INTEGERS_SCRIPT = "import sys\nfor line in sys.stdin:\n    print(int(line))\n"
GROUP_BY_KEY_SCRIPT = """\
for number, (key, pairs) in enumerate(groupby(map(str.split, sys.stdin), lambda pair: pair[0])):
    values = [value for _, value in pairs]
"""
NUMBER_LINES = [b"%d\r\n" % number for number in range(600_000)]


def run_failing_job(run_job, data, **fields):
    with pytest.raises(JobError) as raised:
        run_job(data, **fields)
    return raised.value.diagnosis


def search_mapper_record(run_job, data, script, **fields):
    return run_failing_job(run_job, data, mapper="m.py", scripts={"m.py": script}, find_record=True, **fields)


def list_attempt_states(run_job):
    return [record.state for (task, _), record in sorted(run_job.last_outcome.tasks.items()) if task == "map-00000"]


def test_a_failed_attempt_is_retried_and_leaves_no_counters_or_output(run_job):
    script = "cat; echo reporter:counter:g,runs,1 >&2; case $mapreduce_task_attempt_id in *_0) exit 1; esac"
    job = run_job({"a": "1\t\n", "b": "2\t\n"}, mapper="m.sh", scripts={"m.sh": script}, reducers=0)

    assert (job.output, job.counters) == (b"1\t\n2\t\n", {"g": {"runs": 2}})
    assert list_attempt_states(run_job) == ["failed", "succeeded"]


def test_repeated_error_fails_job_and_cancels_other_tasks(run_job):
    script = "grep -q bad && exit 3; sleep 100"
    diagnosis = run_failing_job(
        run_job,
        {"a": "bad\n"} | {f"b{n}": "" for n in range(20)},
        mapper="m.sh",
        scripts={"m.sh": script},
        find_record=False,
    )

    assert (diagnosis.exit_status, diagnosis.task, diagnosis.input) == (3, "map-00000", "in/a")
    assert list_attempt_states(run_job) == ["failed", "failed"]
    assert {record.state for record in run_job.last_outcome.tasks.values()} == {"failed", "cancelled"}


def test_explicit_attempt_count_is_fully_used(run_job):
    run_failing_job(run_job, b"a\n", mapper="false", attempts=3)
    assert list_attempt_states(run_job) == ["failed"] * 3


def test_failures_are_tolerated_up_to_the_percentage(run_job):
    files = {"a": "a\t\n", "b": "b\t\n", "c": "c\t\n", "d": "bad\n"}
    fields = {"mapper": "grep -v bad", "attempts": 1}
    job = run_job(files, properties={"mapreduce.map.failures.maxpercent": 25}, **fields)

    assert (job.output, job.summary["failed_tasks"]) == (b"a\t\nb\t\nc\t\n", 1)
    assert (
        run_failing_job(run_job, files, properties={"mapreduce.map.failures.maxpercent": 24}, **fields).input == "in/d"
    )


def test_a_script_that_stops_reading_succeeds_on_any_amount_of_input(run_job):
    assert run_job(b"".join(NUMBER_LINES), mapper="head -n 500000", reducer="head -n 1").output == b"0\t\n"


def test_idle_timeout_fails_task(run_job):
    diagnosis = run_failing_job(run_job, b"a\n", mapper="sleep 100", timeout_seconds=0.3)
    assert "timed out after 0.3 idle seconds" in diagnosis.message


@pytest.mark.parametrize("io_command", ["read line", "echo", "echo >&2"])
def test_reading_or_writing_resets_idle_timeout(run_job, io_command):
    script = f"for n in 1 2 3 4 5 6 7 8; do {io_command}; sleep 0.2; done"
    job = run_job(b"a\n" * 9, mapper="m.sh", scripts={"m.sh": script}, timeout_seconds=1, attempts=1)
    assert "_SUCCESS" in job.files


@pytest.mark.parametrize(
    ("limit", "value", "script"),
    [
        ("output_bytes", 3 << 20, "yes"),
        ("log_bytes", 1 << 20, "yes >&2"),
        ("line_bytes", 2 << 20, "cat /dev/zero"),
        ("seconds", 1, "while sleep 0.1; do echo; done"),
        ("disk_bytes", 1 << 20, "head -c 9000000 /dev/zero > big"),
        ("memory_bytes", 50 << 20, "python3 -c 'import time; x = b\"x\" * 10**8; time.sleep(9)'"),
        ("processes", 5, "for n in 1 2 3 4 5 6 7 8 9; do sleep 9 & done; wait"),
    ],
)
def test_exceeded_limit_is_named_in_diagnosis(run_job, limit, value, script):
    if limit in ("disk_bytes", "memory_bytes", "processes") and not run_job.sandbox.confines:
        skip_or_fail("this machine has no sandbox")
    diagnosis = run_failing_job(
        run_job, b"", mapper="m.sh", scripts={"m.sh": script}, limits=Limits(**{limit: value}), attempts=1
    )
    assert f"{limit} is {value:,}" in diagnosis.message
    assert f"MAPMILL_TASK_{limit.upper()}" in diagnosis.fix


@pytest.mark.parametrize("line", [1, 2, 450_001, 600_000])
def test_record_that_fails_mapper_is_found(run_job, line):
    data = b"".join([*NUMBER_LINES[: line - 1], "né\r\n".encode(), *NUMBER_LINES[line:]])
    diagnosis = search_mapper_record(run_job, {"good": "1\n", "mixed": data}, PARSE_INTEGERS_SCRIPT, maps=3)

    assert (diagnosis.input, diagnosis.record) == ("in/mixed", BadRecord(line=line, text="né"))
    assert (diagnosis.script, diagnosis.line) == ("m.py", 3)


def test_the_record_is_found_when_the_mapper_reads_everything_first(run_job):
    script = "import sys\nfor line in sys.stdin.read().split():\n    int(line)\n"
    data = b"".join([*NUMBER_LINES[:9], b"x\n", *NUMBER_LINES])
    assert search_mapper_record(run_job, data, script).record == BadRecord(line=10, text="x")


def test_the_record_is_found_when_the_mapper_needs_its_header(run_job):
    script = "import csv, sys\nfor row in csv.DictReader(sys.stdin):\n    row['n'] == 'n' or 1 / int(row['n'])\n"
    data = 'n,note\n1,"two\nlines"\n0,"bad\nrow"\n2,c\n'
    assert search_mapper_record(run_job, data, script, input_format="csv").record == BadRecord(
        line=4, text='0,"bad\nrow"'
    )


@pytest.mark.parametrize(
    "script",
    [
        "import sys\nassert sum(map(int, sys.stdin)) < 100\n",
        "import sys\nassert len(sys.stdin.readlines()) < 2\n",
        "raise SystemExit(4)\n",
    ],
)
def test_search_reports_when_no_single_record_causes_failure(run_job, script):
    diagnosis = search_mapper_record(run_job, b"".join(NUMBER_LINES[:50]), script)
    assert diagnosis.record is None
    assert diagnosis.record_search.startswith("No single record reproduces the failure")


def search_reducer_record(run_job, data, script, **fields):
    scripts = {"r.py": f"import sys\nfrom itertools import groupby\n{GROUP_BY_KEY_SCRIPT}    {script}\n"}
    return run_failing_job(run_job, data, mapper="cat", reducer="r.py", scripts=scripts, find_record=True, **fields)


@pytest.mark.parametrize("key", [b"0", b"5000", b"heavy"])
def test_record_that_fails_reducer_is_found(run_job, key):
    pairs = [b"%d\t%d\nheavy\t1\n" % (number % 10_000, number) for number in range(400_000)]
    data = b"".join([*pairs[:300_000], key + b"\tNA\n", *pairs[300_000:]])
    diagnosis = search_reducer_record(run_job, data, "sum(map(int, values))", maps=3)
    assert diagnosis.record == BadRecord(text=f"{key.decode()}\tNA")


@pytest.mark.parametrize(
    ("script", "key"), [("1 / (len(values) - 1)", "lone"), ("assert sum(map(int, values)) < 9", "z")]
)
def test_search_names_key_on_which_reducer_fails(run_job, script, key):
    diagnosis = search_reducer_record(run_job, "a\t1\nz\t5\nlone\t3\na\t2\nz\t6\n", script)
    assert diagnosis.record is None
    assert diagnosis.record_search.endswith(f"only the records of the key {key!r}.")


def test_search_names_no_key_if_failure_needs_several_keys(run_job):
    diagnosis = search_reducer_record(run_job, "a\t1\nb\t1\nc\t1\n", "assert number < 2")
    assert diagnosis.record_search.startswith("No single record reproduces the failure")


@pytest.mark.parametrize(
    ("data", "mapper", "reducers", "noted"),
    [("a\n", "true", 1, True), ("a\n", "cat", 1, False), ("a\n", "true", 0, False), ("", "true", 1, False)],
)
def test_empty_map_output_adds_note(run_job, data, mapper, reducers, noted):
    job = run_job(data, mapper=mapper, reducers=reducers)
    assert any("wrote no records" in note for note in job.notes) == noted


def test_a_mapper_with_the_network_is_searched_only_on_request(run_job):
    diagnosis = run_failing_job(run_job, b"x\n", mapper="m.py", scripts={"m.py": PARSE_INTEGERS_SCRIPT}, network=True)
    assert diagnosis.record is None
    assert "find_record" in diagnosis.record_search


@pytest.mark.parametrize("role", ["mapper", "combiner", "reducer"])
def test_replay_reproduces_failure_and_contains_no_secret(run_job, role, tmp_path):
    script = 'import os, sys\nsys.exit(open("side.txt").read() + os.environ["MODE"] + sys.stdin.read()[0])\n'
    scripts = {"it's.py": script, "side.txt": "side:"}
    run_failing_job(
        run_job, b"b\na\n", scripts=scripts, env={"MODE": "$(x) '"}, secrets={"KEY": "hunter2"}, **{role: "it's.py"}
    )

    archive_path = run_job.root / "store/private/replay.tar"
    with tarfile.open(archive_path) as tar:
        tar.extractall(tmp_path / "a b", filter="data")
    command = ["/bin/sh", tmp_path / "a b/replay.sh"]
    replayed = subprocess.run(command, capture_output=True, text=True, env={"KEY": "mine", "PATH": "/usr/bin:/bin"})

    assert (replayed.returncode, replayed.stderr) == (1, f"side:$(x) '{'b' if role == 'mapper' else 'a'}\n")
    assert b"hunter2" not in archive_path.read_bytes()


def test_a_pipe_in_a_command_is_explained(run_job):
    assert "sh -c" in run_failing_job(run_job, "a,b\n", mapper="cut -d, -f1 | sort").fix
    assert "no shell" not in (run_failing_job(run_job, "a\n", mapper="sh -c 'cat | false'").fix or "")
