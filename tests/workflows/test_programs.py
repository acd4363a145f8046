"""Shell and Java jobs."""

import gzip
import subprocess

import pytest

from mapmill_jobs.core.errors import InvalidRequestError
from tests.support.backend import create_upload
from tests.support.programs import require_program
from tests.workflows.support import build_shell_spec

ECHO_SOURCE = """package demo;
public class Echo {
    public static void main(String[] words) throws Exception {
        if (words.length == 0) throw new IllegalStateException("no words");
        System.out.println(System.getProperty("mood") + " " + String.join("|", words));
        System.in.transferTo(System.out);
    }
}
"""


def test_stdout_is_stored_unmodified(harness):
    data = b"\xef\xbb\xbfa\r\n\0\xff\tb\rno line end"
    harness.write_file("data", data)
    job = harness.run_job(build_shell_spec("cat", input="data"))
    (part,) = harness.backend.job_service.list_output_parts(harness.user, job.id)
    with harness.deployment.store.open(part.key) as file:
        assert file.read() == data


def test_input_files_are_decompressed_and_joined_in_order(harness):
    harness.write_file("books/1.gz", gzip.compress(b"one"))
    harness.write_file("books/2", "two\n")
    harness.write_file("books/_hidden", "no\n")
    assert harness.read_output(harness.run_job(build_shell_spec("cat", input="books"))) == "one\ntwo\n"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("wc -c", "0\n"),
        ("echo 'a  b' \"it's\" | tr a-z A-Z", "A  B IT'S\n"),
        ("X=1; for n in 1 2; do echo $((n + X)); done", "2\n3\n"),
        ("exit 0", ""),
        ("bin/two.py 'a b'", "a b\n"),
        ("python3 bin/two.py x | cat; bin/two.py y", "x\ny\n"),
        ("cat <<EOF\nline\nEOF\n", "line\n"),
    ],
)
def test_command_accepts_shell_syntax(harness, command, output):
    harness.write_file("bin/two.py", "#!/usr/bin/env python3\r\nimport sys\r\nprint(sys.argv[1])\r\n")
    assert harness.read_output(harness.run_job(build_shell_spec(command))) == output


def test_uploaded_command_script_reports_counters_and_logs(harness):
    script = "import sys\nprint('reporter:counter:a,b,2', file=sys.stderr)\nprint('said', file=sys.stderr)\n"
    job = harness.run_job({"kind": "shell"}, create_upload("command", "my job.py", script))
    assert job.counters == {"a": {"b": 2}}
    assert "said" in harness.deployment.read_log(job)


def test_failure_is_diagnosed_after_one_attempt_without_output(harness):
    job = harness.run_job(build_shell_spec("echo half; echo broken >&2; exit 3", output="out"), expected_state="failed")
    assert job.error.message == "The command `echo half; echo broken >&2; exit 3` exited with status 3: broken"
    assert len(harness.backend.jobs.list_tasks(harness.user, job.id).items) == 1
    assert harness.read_files("out") == {}
    assert harness.backend.job_service.get_replay_archive(harness.user, job.id).size


def test_silent_command_times_out(harness):
    job = harness.run_job(build_shell_spec("sleep 600", timeout_seconds=0.2), expected_state="failed")
    assert "timed out after 0.2 idle seconds" in job.error.message


def test_java_job_runs_and_validates_jar(harness, tmp_path):
    (tmp_path / "Echo.java").write_text(ECHO_SOURCE)
    subprocess.run([require_program("javac"), "-d", ".", "Echo.java"], cwd=tmp_path, check=True)
    subprocess.run([require_program("jar"), "cfe", "echo.jar", "demo.Echo", "demo"], cwd=tmp_path, check=True)
    harness.write_file("lib/my echo.jar", (tmp_path / "echo.jar").read_bytes())
    spec = {"kind": "java", "jar": "lib/my echo.jar", "input": "in.txt"}
    step = spec | {"main_class": "demo.Echo", "java_options": ["-Dmood=glad"], "arguments": ["${odd}", ""]}

    job = harness.run_workflow({"echo": step}, parameters={"odd": 'it\'s "odd"'})

    assert harness.read_output(job) == 'glad it\'s "odd"|\nb\na\nb\n'
    assert "no words" in harness.run_job(spec, expected_state="failed").error.message
    for change, message in [
        ({"main_class": "Echo"}, "no class Echo"),
        ({"jar": "in.txt"}, "not a jar"),
        ({"jar": "gone.jar"}, "does not exist"),
    ]:
        with pytest.raises(InvalidRequestError, match=message):
            harness.run_job(spec | change)
