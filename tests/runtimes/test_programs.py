"""Which program runs a command, whatever the language."""

import codecs
import io
import pickle
import shutil
import subprocess
import sys
import zipfile

import pytest

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.runtimes.file_installation import install_job_file
from tests.support.programs import require_program

UPPERCASE_SCRIPT = "import sys\nsys.stdout.write(sys.stdin.read().upper())\n"
ENCODERS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


@pytest.mark.parametrize(
    ("name", "source", "command"),
    [
        ("m.sh", "#!/bin/sh\n" + UPPERCASE_SCRIPT, "python m.sh"),
        ("m.sh", "#!/usr/bin/env python3\n" + UPPERCASE_SCRIPT, "m.sh"),
        ("m", "#!/opt/gone/bin/python3.4 -u\n" + UPPERCASE_SCRIPT, "m"),
        ("m", "#!/usr/bin/env -S A=1 python -u\n" + UPPERCASE_SCRIPT, "m"),
        ("m", "#!C:\\Python311\\python.exe\n" + UPPERCASE_SCRIPT, "m"),
        ("m", "#!/gone/awk -f\n{ print toupper($0) }", "m"),
        ("m", "#!/usr/bin/env awk\n{ print toupper($0) }", "m"),
        ("m", "tr a-z A-Z", "m"),
        ("M.PY", UPPERCASE_SCRIPT, "M.PY"),
        ("m.py", UPPERCASE_SCRIPT, "./m.py"),
        ("m.py", UPPERCASE_SCRIPT, "/home/me/m.py"),
        ("m.py", UPPERCASE_SCRIPT, "/usr/local/bin/python9 scripts/m.py"),
        ("m.py", UPPERCASE_SCRIPT, r"..\..\jars\m.py"),
        ("lib/m.py", UPPERCASE_SCRIPT, "python lib/m.py"),
        ("-m.py", UPPERCASE_SCRIPT, "-m.py"),
        ("mon été.py", UPPERCASE_SCRIPT, "mon été.py"),
        ("mon été.py", UPPERCASE_SCRIPT, "my jobs/mon été.py"),
        ("mon été.py", UPPERCASE_SCRIPT, 'python3 "mon été.py"'),
        ("m.py", UPPERCASE_SCRIPT, 'sh -c "python m.py | python3 m.py"'),
        ("m.py", "#!/gone/python\r\n" + UPPERCASE_SCRIPT, 'sh -c "./m.py | cat"'),
        ("unused", "", "/gone/bin/tr a-z A-Z"),
    ],
)
def test_the_interpreter_comes_from_the_command_else_the_shebang_else_the_extension(harness, name, source, command):
    assert harness.install_files({name: source}).run_successfully(command, b"hi\n") == b"HI\n"


def test_arguments_and_variables_reach_the_script(harness):
    harness.install_files({"m.sh": 'echo "$A|$1|$2"'})
    assert harness.run_successfully("env A=1 m.sh 'two words' $HOME") == b"1|two words|$HOME\n"


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_scripts_are_normalized_and_side_files_are_not(harness, encode):
    sources = {
        "m.sh": "#!/bin/sh\n. ./lib.sh\ngreet\npython m.py\ncat side.txt\n",
        "lib.sh": "greet() {\n echo é\n}\n",
        "m.py": "import helper\nprint(helper.WORD)\n",
        "helper.py": "WORD = 'ü'\n",
        "side.txt": "a\n",
    }
    harness.install_files({name: encode(text) for name, text in sources.items()})
    assert harness.run_successfully("m.sh") == "é\nü\n".encode() + encode("a\n")


def test_a_script_that_is_only_data_is_not_rewritten(harness):
    harness.install_files({"m.py": "print(open('sample.py', 'rb').read())", "sample.py": b"a\r\n"})
    assert harness.run_successfully("m.py") == b"b'a\\r\\n'\n"


def test_a_native_program_runs(confined_harness):
    with open(require_program("tr"), "rb") as program:  # noqa: PTH123
        confined_harness.install_files({"tr.exe": program.read()})
    assert confined_harness.run_successfully("tr.exe a-z A-Z", b"hi\n") == b"HI\n"


@pytest.mark.parametrize(
    ("files", "command", "message"),
    [
        ({"reducer.py": ""}, "mapper.py", r"no such file is shipped.*-file mapper\.py.*ships: reducer\.py"),
        ({}, "python3 -u scripts/mapper.py", r"-file mapper\.py"),
        ({}, "awk -f count.awk", r"-file count\.awk"),
        ({}, "no-such-program x", "neither shipped with the job nor installed"),
        ({}, "x" * 5000, "neither shipped"),
        ({}, "com.example.WordMapper", r"com\.example\.WordMapper is a Java class"),
        ({}, '" "', "neither shipped"),
        ({}, "''", "is empty"),
        ({"m": "#!/usr/bin/env frobnicate\n"}, "m", "asks for frobnicate, which is not installed"),
        ({"m": "#!m\n"}, "m", "calling itself"),
        ({"m.js.txt": "var a"}, "m.js.txt", r"ends in \.txt.*Rename it to m\.js\."),
        ({"m.bin": b"\0\1"}, "m.bin", "neither a script nor a program"),
        ({"m.exe": b"MZ\0"}, "m.exe", r"not a \.NET assembly"),
        ({"m.jar": b"PK\0"}, "m.jar", "not a runnable jar"),
        ({"m.cmd": "@echo off\nset A=1\nsort\n"}, "m.cmd", "line 3: a batch file can only be a wrapper"),
        ({"m.cmd": "powershell -file ..\\M.ps1"}, "m.cmd", r"-file M\.ps1"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_command_that_cannot_run_is_rejected(harness, files, command, message):
    with pytest.raises(InvalidRequestError, match=message) as raised:
        harness.install_files(files).check(command, "reducer")
    assert raised.value.field == "reducer"


@pytest.mark.parametrize(
    ("name", "install_hint"),
    [
        ("m.rb", "apt install ruby"),
        ("m.R", "r-base"),
        ("m.ps1", "PowerShell 7"),
        ("m.js", "nodejs"),
        ("m.cs", "mono-mcs"),
        ("m.fsx", "NET SDK"),
    ],
)
def test_a_missing_interpreter_is_named_with_how_to_install_it(harness, empty_path, name, install_hint):
    with pytest.raises(InvalidRequestError, match=f"{name} needs .*not installed.*{install_hint}"):
        harness.install_files({name: "1"}).check(name)


def test_programs_in_system_directories_and_other_arguments_are_not_checked(harness):
    harness.check("grep error.log missing.py")
    harness.check("/usr/bin/only-on-the-workers")
    with pytest.raises(InvalidRequestError, match="only-on-the-workers"):
        harness.prepare("/usr/bin/only-on-the-workers")


def test_naming_a_path_neither_runs_it_nor_grants_access(confined_harness, tmp_path):
    private = tmp_path / "private"
    private.mkdir()
    (private / "python3").write_text(f"#!/bin/sh\ntouch {private}/ran\n")
    (private / "python3").chmod(0o755)
    (private / "tool.sh").write_text("echo secret")
    confined_harness.install_files(
        {"m.py": f"import os; print(os.access('{private}/tool.sh', os.F_OK) and open('{private}/tool.sh'))"}
    )

    result = confined_harness.start(confined_harness.prepare(f"{private}/python3 m.py"))
    assert result.stdout == b"False\n" or "PermissionError" in result.stderr
    assert not (private / "ran").exists()
    with pytest.raises(InvalidRequestError, match="no such file is shipped"):
        confined_harness.check(f"sh {private}/tool.sh")
    confined_harness.check(f"sh {private}/tool.sh", read_paths=[private])


def test_runtime_in_home_directory_does_not_expose_that_directory(confined_harness, tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/share").mkdir()
    (home / ".local/share/token").write_text("secret")
    shutil.copy(require_program("sed"), home / ".local/bin/sed")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.local/bin")

    program = confined_harness.prepare(f"sed 'r {home}/.local/share/token'")
    assert program.argv[0] == f"{home}/.local/bin/sed"
    assert confined_harness.start(program, b"hi\n").stdout == b"hi\n"


def test_shim_is_resolved_to_real_interpreter(confined_harness, empty_path, monkeypatch):
    shim = empty_path / "shims/perl"
    shim.parent.mkdir()
    shim.write_text('#!/bin/sh\nexec /usr/bin/perl "$@"\n')
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", str(shim.parent))
    assert confined_harness.install_files({"m.pl": "print 1"}).prepare("m.pl").argv == ("/usr/bin/perl", "m.pl")


def test_only_an_unconfined_script_gets_the_callers_path(make_harness, empty_path, monkeypatch):
    (empty_path / "my-tool").write_text("#!/bin/sh\necho mine\n")
    (empty_path / "my-tool").chmod(0o755)
    monkeypatch.setenv("SECRET", "x")
    unconfined, confined = make_harness("none", name="a"), make_harness(name="b")
    assert unconfined.run_successfully("/bin/sh -c 'my-tool; echo $SECRET $LANG'") == b"mine\nC.UTF-8\n"
    assert str(empty_path) not in confined.prepare("/bin/cat").env["PATH"]


@pytest.mark.parametrize(
    ("program", "script", "helper"),
    [
        ("python3", ("m.py", "import helper; print(helper.WORD)"), ("helper.py", "WORD = 'hi'")),
        ("python3", ("m.py", "from lib.helper import WORD; print(WORD)"), ("helper.py", "WORD = 'hi'")),
        ("python3", ("m.py", "from kit import WORD; print(WORD)"), ("kit/__init__.py", "WORD = 'hi'")),
        ("python3", ("m.py", "import csv; csv.reader; print('hi')"), ("csv.py", "")),
        ("node", ("m.js", "console.log(require('helper'))"), ("helper.js", "module.exports = 'hi'")),
        ("perl", ("m.pl", 'use Helper; print "$Helper::word\n"'), ("Helper.pm", "$Helper::word = 'hi'")),
        ("ruby", ("m.rb", "require 'helper'; puts WORD"), ("helper.rb", "WORD = 'hi'")),
    ],
)
def test_an_archive_of_helper_modules_is_importable(harness, program, script, helper):
    require_program(program)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(*helper)
    install_job_file(harness.files, "lib", io.BytesIO(buffer.getvalue()), archive="lib.zip")
    assert harness.install_files(dict([script])).run_successfully(script[0]) == b"hi\n"


def test_php_warnings_do_not_become_records(harness):
    require_program("php")
    assert harness.install_files({"m.php": '<?php echo $missing, "hi\n";'}).run_successfully("php -n m.php") == b"hi\n"


def test_runnable_jar_runs(confined_harness, tmp_path):
    (tmp_path / "M.java").write_text(
        "class M { public static void main(String[] a) throws Exception {"
        ' java.io.File.createTempFile("abc", ""); System.in.transferTo(System.out); } }'
    )
    subprocess.run([require_program("javac"), "M.java"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(tmp_path / "m.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Main-Class: M\n")
        jar.write(tmp_path / "M.class", "M.class")
    assert (
        confined_harness.install_files({"m.jar": (tmp_path / "m.jar").read_bytes()}).run_successfully("m.jar", b"hi\n")
        == b"hi\n"
    )


def test_program_can_be_pickled(harness):
    program = harness.install_files({"m.py": ""}).prepare("m.py")
    assert pickle.loads(pickle.dumps(program)) == program


def test_checks_import_no_heavy_modules():
    code = "import sys, mapmill_jobs.runtimes.programs, mapmill_jobs.runtimes.diagnosis; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "py_mini_racer", "fissix"}.intersection(loaded)
