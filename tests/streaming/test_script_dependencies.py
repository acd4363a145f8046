"""What scripts depend on besides their input: commands, modules, databases and virtualenvs."""

import hashlib
import io
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest

from mapmill_jobs.core.errors import InvalidRequestError, JobError
from mapmill_jobs.runtimes.interpreter_discovery import locate_python2
from mapmill_jobs.sandbox import SandboxUnavailableError, find_sandbox
from tests.support.programs import skip_or_fail

PYTHON_NAME = f"python{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture(scope="module", params=["bubblewrap", "landlock"])
def sandbox(request):
    try:
        return find_sandbox([], request.param)
    except SandboxUnavailableError as error:
        skip_or_fail(str(error))


@pytest.fixture
def run_confined_job(run_job, sandbox, monkeypatch):
    monkeypatch.setattr(run_job, "sandbox", sandbox)
    return run_job


def get_diagnosis(run_job, data, **fields):
    with pytest.raises(JobError) as failure:
        run_job(data, **fields)
    return failure.value.diagnosis


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("m.sh", 'echo "$(hadoop fs -cat words.txt | wc -l)"'),
        ("m.sh", "hdfs dfs -cat words.txt 2>/dev/null | wc -l"),
        ("m.sh", "$HADOOP_HOME/missing/bin/hadoop fs -cat words.txt | wc -l"),
        ("m.bash", "/missing/bin/hdfs dfs -cat words.txt | wc -l"),
        ("m.py", "import subprocess\nprint(len(subprocess.getoutput('hadoop fs -cat words.txt')))"),
        ("m.py", "import subprocess\nsubprocess.check_output(['hdfs', 'dfs', '-cat', 'words.txt'])"),
    ],
)
def test_hadoop_call_fails_the_job_even_if_its_status_is_hidden(run_confined_job, name, source):
    diagnosis = get_diagnosis(run_confined_job, b"a\n", scripts={name: source}, mapper=name)
    assert "whole_file" in diagnosis.fix


def test_hadoop_as_the_mapper_is_rejected(run_job):
    with pytest.raises(InvalidRequestError, match="whole_file"):
        run_job(b"a\n", mapper="hadoop fs -cat words.txt")


@pytest.mark.parametrize(
    "fields",
    [
        {"mapper": "m.sh"},
        {"mapper": "bash m.sh"},
        {"mapper": "sh -c './m.sh | cat'"},
        {"mapper": "m.sh", "properties": {"stream.non.zero.exit.is.failure": "false"}},
        {"combiner": "m.sh"},
        {"reducer": "m.sh"},
        {"kind": "shell", "mapper": None, "command": "frobnicate | wc -l"},
    ],
    ids=str,
)
def test_missing_command_fails_the_job_wherever_it_is_in_the_log(run_job, fields):
    script = "seq 100000 >&2\nfrobnicate | wc -l\nseq 100000 >&2\n"
    diagnosis = get_diagnosis(run_job, b"a\n", scripts={"m.sh": script}, **fields)
    assert "frobnicate" in diagnosis.message
    assert diagnosis.fix.startswith("Have frobnicate installed")
    assert diagnosis.exit_status == 0


@pytest.mark.parametrize(
    "statement",
    [
        "command -v frobnicate >/dev/null && frobnicate",
        "frobnicate 2>/dev/null",
        "echo 'lookup: 7: key: not found' >&2",
        "echo 'bad record: sh: 1: jq: not found' >&2",
    ],
)
def test_optional_command_and_similar_log_line_do_not_fail_the_job(run_job, statement):
    assert run_job(b"a\n", scripts={"m.sh": f"{statement}\ncat"}, mapper="m.sh").output == b"a\t\n"


def test_shipped_program_named_hadoop_is_used(run_job):
    scripts = {"hadoop": "#!/bin/sh\necho shipped"}
    outcome = run_job(b"", scripts=scripts, kind="shell", mapper=None, command="hadoop fs | cat")
    assert outcome.output == b"shipped\n"


PRINT_VERSION = "import sys\nprint(sys.version_info[0])\n"
PYTHON2_MODULE = "def write(text):\n    print text\n"


@pytest.mark.parametrize(
    ("imports", "modules", "expected_version"),
    [
        ("import old", {"old.py": PYTHON2_MODULE}, 2),
        ("from middle import old", {"middle.py": "import old", "old.py": PYTHON2_MODULE}, 2),
        ("import old", {"lib/old.py": PYTHON2_MODULE}, 2),
        ("import lib", {"lib/__init__.py": "from . import old", "lib/old.py": PYTHON2_MODULE}, 2),
        ("if str is bytes:\n    import old", {"old.py": PYTHON2_MODULE}, 3),
        ("import new", {"new.py": "", "old.py": PYTHON2_MODULE}, 3),
    ],
)
def test_imported_modules_decide_the_python_version(run_confined_job, imports, modules, expected_version):
    if not locate_python2():
        skip_or_fail("python2.7 is not on the PATH")
    scripts = {"m.py": f"{imports}\n{PRINT_VERSION}", **modules}
    files = sorted({name.partition("/")[0] for name in scripts})
    outcome = run_confined_job(b"a\n", scripts=scripts, files=files, mapper="m.py")
    assert outcome.output == b"%d\t\n" % expected_version


def test_python2_module_is_converted_where_python2_is_missing(run_confined_job, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    scripts = {"m.py": "import old\nold.write('a')", "old.py": PYTHON2_MODULE}
    assert run_confined_job(b"a\n", scripts=scripts, mapper="m.py").output == b"a\t\n"


def test_syntax_error_in_module_is_not_detected_as_python2(run_job):
    scripts = {"m.py": "import broken", "broken.py": "\nx = = 1"}
    diagnosis = get_diagnosis(run_job, b"a\n", scripts=scripts, mapper="m.py")
    assert diagnosis.message == "The mapper failed at broken.py, line 2: SyntaxError: invalid syntax"


def build_tar(directory, archive_name="."):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.add(directory, archive_name)
    return content.getvalue()


READ_PRICE = """
import hashlib, sqlite3, sys
(price,) = sqlite3.connect(sys.argv[1]).execute("SELECT price FROM prices").fetchone()
print(price, hashlib.sha256(open(sys.argv[1], "rb").read()).hexdigest())
"""


@pytest.mark.parametrize("is_checkpointed", [True, False])
@pytest.mark.parametrize("shipped_as", ["files", "directory", "archive"])
def test_sqlite_database_in_wal_mode_is_readable(run_confined_job, tmp_path, shipped_as, is_checkpointed):
    with closing(sqlite3.connect(tmp_path / "lookup.db")) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE prices AS SELECT 7 AS price")
        if is_checkpointed:
            connection.close()
        scripts = {f"data/{path.name}": path.read_bytes() for path in tmp_path.iterdir()}
        scripts |= {"m.py": READ_PRICE, "data.tar": build_tar(tmp_path)}
    fields = {
        "files": {"files": ["m.py", *(name for name in scripts if "/" in name)], "mapper": "m.py lookup.db"},
        "directory": {"files": ["m.py", "data"], "mapper": "m.py data/lookup.db"},
        "archive": {"files": ["m.py"], "archives": ["data.tar#data"], "mapper": "m.py data/lookup.db"},
    }[shipped_as]

    outcome = run_confined_job(b"a\n", scripts=scripts, **fields)

    assert outcome.output.decode() == f"7 {hashlib.sha256(scripts['data/lookup.db']).hexdigest()}\t\n"


@pytest.fixture
def virtualenv(tmp_path):
    root = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root], check=True)
    (root / "lib" / PYTHON_NAME / "site-packages/packaged.py").write_text("VALUE = 5")
    return root


def run_in_virtualenv(run_job, virtualenv, command, archive_name="."):
    scripts = {"m.py": "import packaged\nprint(packaged.VALUE)", "e.tar": build_tar(virtualenv, archive_name)}
    return run_job(b"a\n", scripts=scripts, files=["m.py"], archives=["e.tar#e"], mapper=command, reducer=command)


@pytest.mark.parametrize(
    ("archive_name", "command"),
    [(".", "e/bin/python m.py"), ("nested", "e/nested/bin/python3 m.py"), (".", "sh -c 'e/bin/python m.py'")],
)
def test_packed_virtualenv_runs(run_confined_job, virtualenv, archive_name, command):
    assert run_in_virtualenv(run_confined_job, virtualenv, command, archive_name).output == b"5\t\n"


def test_virtualenv_from_another_machine_runs(run_confined_job, virtualenv):
    (virtualenv / "pyvenv.cfg").write_text("home = /Users/builder/.pyenv/bin\n")
    for path in (virtualenv / "bin").glob("python*"):
        path.unlink()
        path.symlink_to("/Users/builder/.pyenv/bin/python3")
    assert run_in_virtualenv(run_confined_job, virtualenv, "e/bin/python m.py").output == b"5\t\n"


def test_virtualenv_of_a_missing_python_version_is_rejected_if_it_is_run(run_job, virtualenv):
    (virtualenv / "lib" / PYTHON_NAME).rename(virtualenv / "lib/python3.0")
    with pytest.raises(InvalidRequestError, match=r"virtualenv e was built for python3\.0, which is not installed"):
        run_in_virtualenv(run_job, virtualenv, "e/bin/python m.py")
    assert run_in_virtualenv(run_job, virtualenv, "cat").output == b"a\t\n"


def test_other_link_out_of_a_virtualenv_is_rejected(run_job, virtualenv, tmp_path):
    (virtualenv / "bin/tool").symlink_to(tmp_path)
    with pytest.raises(InvalidRequestError, match=r"'bin/tool' links to .* outside the archive"):
        run_in_virtualenv(run_job, virtualenv, "e/bin/python m.py")
