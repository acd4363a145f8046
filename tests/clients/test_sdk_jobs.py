"""Submitting jobs and reading their results, on a real service."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import mapmill
from mapmill import Conflict, Invalid, JobCancelled, JobFailed, LocalError, NotFound, RecordError, WaitTimeout
from mapmill.replays import extract_replay
from tests.support.command_line import SUM_REDUCER, WORD_MAPPER, write_files

FAILING_MAPPER = "import sys\nfor line in sys.stdin:\n    print(int(line))\n"


def submit_echo_job(sdk, data):
    """A job whose output is this text."""
    sdk.objects.write("in", data)
    return sdk.submit(input="in", mapper="cat", reducers=0)


def test_word_count_with_local_scripts_and_directory(sdk):
    books = {"books/a.txt": "b a\nb\n", 'books/é "2", [x] 100%.txt': "c b\n", "books/.git/x": "hidden\n"}
    write_files(".", books | {"my map.py": WORD_MAPPER, "reduce.py": SUM_REDUCER})

    job = sdk.submit(mapper=Path("my map.py"), reducer=Path("reduce.py"), input=Path("books"), name="count")

    assert job.wait() is job
    assert job.read() == b"a\t1\nb\t3\nc\t1\n"
    assert job.counters == {"words": {"lines": 3}}
    assert [(record.word, record.count) for record in job.records("word, count:long")] == [("a", 1), ("b", 3), ("c", 1)]
    assert repr(job) == f"<Job {job.id} 'count' succeeded, output {job.output!r}>"
    assert sorted(task["id"] for task in job.tasks()) == ["map-00000", "map-00001", "reduce-00000"]
    with job.open() as output:
        assert output.readline() == b"a\t1\n"


def test_local_and_stored_inputs_and_side_files_combine(sdk):
    write_files(".", {"local.txt": "local\n", "lib/deep/a": "folder\n", "b.txt": "aliased\n", "c": "packed\n"})
    with tarfile.open("pack.tgz", "w:gz") as archive:
        archive.add("c")
    sdk.objects.write("stored.txt", "stored\n")
    sdk.objects.write("side/d", "side\n")

    job = sdk.submit(
        input=[Path("local.txt"), "stored.txt"],
        mapper="cat",
        reducer="cat - lib/deep/a b pack/c d",
        files=[Path("lib"), Path("b.txt#b"), "side/d"],
        archives=Path("pack.tgz#pack"),
    )

    assert job.read().split() == [b"local", b"stored", b"folder", b"aliased", b"packed", b"side"]


def test_files_with_equal_names_do_not_collide(sdk):
    files = {"map/main.py": WORD_MAPPER, "reduce/main.py": SUM_REDUCER, "1/data": "a\n", "2/data": "a b\n"}
    write_files(".", files)
    inputs = [Path("1/data"), Path("2/data")]
    job = sdk.submit(mapper=Path("map/main.py"), reducer=Path("reduce/main.py"), input=inputs)
    assert job.read() == b"a\t2\nb\t1\n"


def test_a_failure_carries_its_diagnosis_and_can_be_replayed(sdk):
    write_files(".", {"m.py": FAILING_MAPPER, "numbers.txt": "1\n2\nNA\n4\n"})
    job = sdk.submit(mapper=Path("m.py"), input=Path("numbers.txt"))

    with pytest.raises(JobFailed) as failure:
        job.read()

    assert failure.value.diagnosis["record"] == {"line": 3, "text": "NA"}
    assert "m.py, line 3" in str(failure.value)
    assert "ValueError" in job.logs()
    replayed = subprocess.run(["sh", job.replay("bug")], capture_output=True, text=True)
    assert replayed.returncode != 0
    assert "invalid literal for int()" in replayed.stderr
    with pytest.raises(LocalError, match="exists"):
        job.replay("bug")


def test_replay_cannot_write_outside_its_directory(workdir):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("../../escaped"))
    archive.seek(0)
    with pytest.raises(LocalError, match="cannot be unpacked"):
        extract_replay(archive, workdir / "bug")
    assert list(workdir.iterdir()) == []


def test_a_wait_can_time_out_and_a_job_can_be_cancelled(sdk):
    sdk.objects.write("in", "x\n")
    job = sdk.submit(input="in", mapper="sh -c 'echo begun >&2; sleep 600'")
    with pytest.raises(WaitTimeout):
        job.wait(timeout=0.05)
    assert any("begun" in text for text in job.stream_logs())
    with pytest.raises(JobCancelled):
        job.cancel().wait()


def test_rerun_and_listing(sdk):
    sdk.objects.write("in", "x\n")
    first = sdk.submit(input="in", mapper="cat", output="out", name="first").wait()
    with pytest.raises(Conflict) as raised:
        sdk.submit(input="in", mapper="cat", output="out")
    assert raised.value.field == "output"

    sdk.objects.write("in", "y\n")
    second = first.rerun(overwrite=True, name="second")

    assert second.read() == b"y\t\n"
    assert [job.id for job in sdk.jobs(state="succeeded")] == [second.id, first.id]
    assert [job.id for job in sdk.jobs(name="fir")] == [first.id]
    assert list(sdk.jobs(state=["failed", "queued"])) == []


def test_errors_are_typed_and_name_the_field(sdk):
    with pytest.raises(Invalid, match="Did you mean 'reducer'") as raised:
        sdk.submit(input="in", mapper="cat", reduser="cat")
    assert (raised.value.status, raised.value.field) == (400, "reduser")
    with pytest.raises(NotFound):
        sdk.job("absent")
    with pytest.raises(LocalError, match="'output' cannot be a local Path"):
        sdk.submit(input="in", mapper="cat", output=Path("out"))


def test_confused_local_and_stored_path_suggests_a_fix(sdk):
    write_files(".", {"local.txt": "x\n", "m.py": WORD_MAPPER})
    sdk.objects.write("stored.txt", "x\n")
    with pytest.raises(Invalid, match=r"mapmill fs -put local.txt local.txt\n.*Path\('local.txt'\)"):
        sdk.submit(input="local.txt", mapper="cat")
    with pytest.raises(LocalError, match="It is in the store: give it as a str"):
        sdk.submit(input=Path("stored.txt"), mapper="cat")
    with pytest.raises(Invalid, match=r"files=\[Path\('m.py'\)\]"):
        sdk.submit(input="stored.txt", mapper="python3 m.py")
    assert list(sdk.jobs()) == []


def test_dataframe_keeps_large_integers_exact_beside_nulls(sdk):
    job = submit_echo_job(sdk, "NA\t9007199254740993\t1.0E7\ttrue\nb\t\t\t\n")
    frame = job.dataframe("word, n:long, x:double, ok:boolean")
    assert frame.iloc[0].tolist() == ["NA", 9007199254740993, 1e7, True]
    assert frame.iloc[1].isna().tolist() == [False, True, True, True]
    assert [str(dtype) for dtype in frame.dtypes][1:] == ["Int64", "float64", "boolean"]


def test_blank_lines_are_no_records_unless_a_record_is_one_field(sdk):
    job = submit_echo_job(sdk, "\ufeffa,1\r\n\r\n  \r\n")
    assert list(job.records("word, count:long", separator=",")) == [("a", 1)]
    assert list(job.records("line")) == [("a,1",), ("",), ("  ",)]


def test_records_name_the_line_that_does_not_fit(sdk):
    job = submit_echo_job(sdk, b"a\t1\ncaf\xe9\tmany\n")
    with pytest.raises(RecordError, match=r"Line 2 .* not utf-8"):
        list(job.records("word, count"))
    with pytest.raises(RecordError, match=r"Line 2 .*'many' is not a long"):
        list(job.records("word, count:long", encoding="latin-1"))
    with pytest.raises(RecordError, match="Give a separator"):
        list(job.records("word, count", separator=""))
    assert dict(job.records("from, to", encoding="latin-1")) == {"a": "1", "café": "many"}


def test_every_public_name_can_be_imported():
    assert [getattr(mapmill, name).__name__ for name in mapmill.__all__] == mapmill.__all__


def test_the_demo_prints_the_top_words():
    demo = Path(__file__).parents[2] / "examples/demo.py"
    text = demo.read_text().split('"""')[3].lower().replace("\n", " ")
    ended = subprocess.run([sys.executable, demo], capture_output=True, text=True, check=True)
    assert ["the", str(text.split().count("the"))] in [line.split() for line in ended.stdout.splitlines()]


def test_query_records_need_no_schema(sdk):
    sdk.objects.write("t.csv", "id,price\n10,1.5\n2,\n")
    job = sdk.query("t.csv").order_by("id").run()
    assert [(row.id, row.price) for row in job.records()] == [(2, None), (10, 1.5)]
    assert list(map(str, job.dataframe().dtypes)) == ["Int64", "float64"]
    assert list(sdk.hive("SELECT 'a' AS word, CAST(NULL AS INT) AS n").records()) == [("a", None)]
    with pytest.raises(RecordError, match="Give a schema"):
        sdk.submit(input="t.csv", mapper="cat").records()
