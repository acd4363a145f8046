"""How `mapmill run` treats the user's local files."""

from pathlib import Path

import pytest

from tests.support.command_line import read_directory_files, write_files

JOB = ["run", "-input", "in.txt", "-output", "out", "-mapper", "cat"]


@pytest.fixture(autouse=True)
def input_file(workdir):
    write_files(workdir, {"in.txt": "b\t1\na\t2\n"})


def test_existing_output_is_rejected_even_if_empty(offline_cli):
    Path("out").mkdir()
    assert "already exists" in offline_cli(*JOB, status=1).stderr


def test_overwrite_replaces_only_part_files(offline_cli):
    offline_cli(*JOB, "-numReduceTasks", "3")
    offline_cli(*JOB, "--overwrite")
    assert read_directory_files(Path("out")) == {"_SUCCESS": b"", "part-00000": b"a\t2\nb\t1\n"}

    Path("out/notes.txt").write_text("mine")
    assert "would lose 'notes.txt'" in offline_cli(*JOB, "--overwrite", status=1).stderr
    assert len(read_directory_files(Path("out"))) == 3


@pytest.mark.parametrize(("flags", "status"), [(["-reducer", "false"], 1), (["--sample", "1"], 0)])
def test_failed_job_or_sample_writes_no_files(offline_cli, workdir, flags, status):
    offline_cli(*JOB, *flags, status=status)
    assert [path.name for path in workdir.iterdir()] == ["in.txt"]
