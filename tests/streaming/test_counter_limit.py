import pytest

from mapmill_jobs.core.errors import JobError

COUNT_EACH_LINE = """awk '{ print "reporter:counter:ids," $1 ",1" > "/dev/stderr" }'"""


def create_files(file_count, line_count, distinct):
    return {
        f"{index}.txt": "".join(f"{index * distinct}-{line}\n" for line in range(line_count))
        for index in range(file_count)
    }


def test_limit_counts_distinct_counters_of_all_tasks(run_job):
    with pytest.raises(JobError, match="over 100,000 different counters") as raised:
        run_job(create_files(3, 40_000, distinct=True), mapper=COUNT_EACH_LINE)
    assert "in the output" in raised.value.diagnosis.fix
    counted = run_job(create_files(3, 40_000, distinct=True), mapper="cat", reducer="uniq -c")
    assert counted.summary["output_records"] == 120_000


def test_counters_that_tasks_share_count_once(run_job):
    counters = run_job(create_files(3, 40_000, distinct=False), mapper=COUNT_EACH_LINE).counters["ids"]
    assert (len(counters), set(counters.values())) == (40_000, {3})
