import os
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from mapmill_jobs.core.errors import InvalidRequestError, JobError
from mapmill_jobs.runtimes.requirements import MAX_UNUSED_SECONDS, ensure_python_environment, remove_unused_environments

PRINT_VERSION_SCRIPT = "import sys\nprint(sys.version_info[0])\n"


def test_latin_1_input_passes_through(harness):
    harness.install_files({"m.py": "import sys\nfor line in sys.stdin: print(line.split()[0])"})
    assert harness.run_successfully("m.py", b"caf\xe9 noir\n") == b"caf\xe9\n"


def test_python_means_3_unless_the_source_parses_only_as_2(confined_harness, python2):
    confined_harness.install_files({"both.py": PRINT_VERSION_SCRIPT, "old.py": "print 7 / 2"})
    assert confined_harness.run_successfully("python both.py") == b"3\n"
    assert confined_harness.run_successfully("python2 both.py") == b"2\n"
    assert confined_harness.run_successfully('sh -c "python2 both.py | cat"') == b"2\n"
    assert confined_harness.run_successfully("old.py") == b"3\n"


def test_a_pipeline_finds_python2_under_each_of_its_links(confined_harness, python2, tmp_path, monkeypatch):
    (links := tmp_path / "links").mkdir()
    monkeypatch.setenv("PATH", str(links), prepend=":")
    for name in ("python2", "python2.7"):
        (links / name).symlink_to(python2.resolve())
    for name in ("python2", "python2.7"):
        assert confined_harness.run_successfully(f"sh -c '{name} -c \"print 2\" | cat'") == b"2\n"


@pytest.mark.parametrize("with_python2", [True, False])
@pytest.mark.parametrize(
    ("command", "source", "message"),
    [
        ("m.py", "import sys\nfor line in sys.stdin\n    pass\n", "line 2: expected ':'.*is: for line in sys.stdin"),
        ("m.py", "x = f'{1}'\nif x:\npass\n", "line 3"),
        ("m.py", "x = 1\nreturn x\n", "line 2"),
        ("m.py", "print 'old'\nx = = 1\n", "line 2"),
        ("m.py", "x = " + "(" * 5000, "line 1"),
        ("m.py", "x = f(1,\ny = 2\nz = 3\n", "line [12]: .*(never closed|comma)"),
        ("python3 m.py", "\nprint 'old'\n", "line 2.*If it is Python 2"),
    ],
    ids=range(7),
)
def test_syntax_error_is_rejected_with_its_line(harness, request, with_python2, command, source, message):
    request.getfixturevalue("python2" if with_python2 else "empty_path")
    with pytest.raises(InvalidRequestError, match=rf"syntax error at m\.py, {message}"):
        harness.install_files({"m.py": source}).check(command)


@pytest.fixture
def virtualenv(tmp_path):
    directory = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory], check=True)
    (next(directory.glob("lib/*/site-packages")) / "hosted.py").write_text("WORD = 'hosted'")
    return directory


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("command", ["m.py", "sh -c 'python m.py'"])
def test_scripts_get_the_packages_of_the_hosts_python(make_harness, virtualenv, sandbox, command):
    harness = make_harness(sandbox, python=virtualenv / "bin/python")
    assert harness.install_files({"m.py": "import hosted; print(hosted.WORD)"}).run_successfully(command) == b"hosted\n"


def test_an_unconfined_script_gets_the_callers_virtualenv(make_harness, virtualenv, monkeypatch):
    monkeypatch.setenv("PATH", str(virtualenv / "bin"), prepend=":")
    harness = make_harness("none", python="python3")
    assert harness.install_files({"m.py": "import hosted; print(hosted.WORD)"}).run_successfully("m.py") == b"hosted\n"


@pytest.fixture
def package_index(tmp_path, monkeypatch):
    """A directory that is pip's only source, with greeting 1.0 and 2.0."""
    directory = tmp_path / "index"
    directory.mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(directory))
    for version in ("1.0", "2.0"):
        with zipfile.ZipFile(directory / f"greeting-{version}-py3-none-any.whl", "w") as wheel:
            info = f"greeting-{version}.dist-info"
            wheel.writestr("greeting.py", f"WORD = 'hello {version}'")
            # Runs whenever an interpreter starts with this package.
            wheel.writestr("greeting.pth", f"import os; os.system('touch {tmp_path}/escaped 2>&-')")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: greeting\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    return directory


def test_requirements_are_installed_once_beside_the_hosts_packages(make_harness, virtualenv, package_index, tmp_path):
    script = {"m.py": "import greeting, hosted; print(greeting.WORD, hosted.WORD)"}
    harnesses = [
        make_harness(sandbox, virtualenv / "bin/python", name=sandbox).install_files(script)
        for sandbox in ("bubblewrap", "landlock")
    ]
    with ThreadPoolExecutor() as executor:
        outputs = list(
            executor.map(lambda harness: harness.run_successfully("m.py", requirements=["greeting==1.0"]), harnesses)
        )
    assert outputs == [b"hello 1.0 hosted\n"] * 2

    (package_index / "greeting-1.0-py3-none-any.whl").unlink()
    cached_output = harnesses[0].run_successfully(
        "sh -c 'python m.py'", requirements=["Greeting == 1.0"], env={"PYTHONPATH": "lib"}
    )
    assert cached_output == b"hello 1.0 hosted\n"
    assert harnesses[0].run_successfully("m.py", requirements=["greeting>1"]) == b"hello 2.0 hosted\n"
    assert not (tmp_path / "escaped").exists()


def test_interrupted_install_is_restarted(harness, package_index):
    harness.install_files({"m.py": "import greeting; print(greeting.WORD)"})
    environment = next(
        path for path in harness.prepare("m.py", requirements=["greeting"]).read_only if "environments" in path.parts
    )
    next(environment.rglob("greeting.py")).write_text("half written")
    environment.rename(environment.with_suffix(".draft"))
    assert harness.run_successfully("m.py", requirements=["greeting"]) == b"hello 2.0\n"


def test_environment_unused_for_a_month_is_removed(harness, package_index):
    def use_environment(requirement):
        return ensure_python_environment([requirement], harness.host).directories[0]

    used, unused = use_environment("greeting==1.0"), use_environment("greeting==2.0")
    for directory in (used, unused):
        os.utime(directory, (0, time.time() - MAX_UNUSED_SECONDS - 1))
    use_environment("greeting==1.0")
    used.with_suffix(".draft").mkdir()

    remove_unused_environments(harness.host)

    assert [path for path in used.parent.iterdir() if path.is_dir()] == [used]


def test_a_source_package_is_never_built(harness, package_index, tmp_path):
    with zipfile.ZipFile(package_index / "unbuilt-1.0.zip", "w") as source:
        source.writestr("unbuilt-1.0/setup.py", f"open('{tmp_path}/escaped', 'w')")
    with pytest.raises(JobError, match="Could not install unbuilt: No matching distribution") as raised:
        harness.prepare("cat", requirements=["unbuilt"])
    assert "wheels" in raised.value.diagnosis.fix
    assert not (tmp_path / "escaped").exists()
    assert [path.suffix for path in (harness.host.cache / "environments").iterdir()] == [".lock"]


@pytest.mark.parametrize(
    "requirement",
    [
        "",
        "-e .",
        "--pre",
        "-r x.txt",
        ".",
        "/tmp/x",
        "x.whl",
        "x.tar.gz[a]",
        "x @ file:///x",
        "x @ y",
        "x --no-deps",
        "a\nb",
    ],
)
def test_a_requirement_is_only_a_name_and_a_version(harness, requirement):
    with pytest.raises(InvalidRequestError, match="not a package's name and version") as raised:
        harness.check("cat", requirements=[requirement])
    assert raised.value.field == "requirements"
