"""Real failures of real interpreters."""

import socket

import pytest

from mapmill_jobs.runtimes.diagnosis import diagnose_failure
from tests.support.programs import require_program

MAP_FUNCTION_HEADER = "function map(key, value, context) {\n"


@pytest.mark.parametrize(
    ("program", "name", "source", "cause", "fix"),
    [
        ("python3", "m é.py", "import json\njson.loads('{')", "JSONDecodeError", None),
        ("python3", "m.py", "\nimport nltk_like", "No module named", "`requirements`"),
        ("python3", "m.py", "\nopen('stop words.txt')", "FileNotFoundError", "Ship stop words.txt"),
        ("python3", "m.py", "import os\nopen(os.path.abspath('a.txt'))", "'a.txt'", "Ship a.txt"),
        ("python3", "m.py", "\nint('NA')", "'NA'", "skip_header"),
        ("python3", "m.py", "\nint('')", "''", "blank line"),
        ("python3", "m.py", "\na, b = 'x'.split()", "ValueError", "fields"),
        ("python3", "m.py", "\n{}.iteritems()", "AttributeError", "python2 m.py"),
        ("python3", "m.py", "\nbytearray(1 << 60)", "MemoryError", "memory"),
        ("python3", "m.py", "\nopen(__file__, 'a')", "Error", "read-only"),
        ("python3", "m.py", "\nraise KeyError(object())", "KeyError: <object object at ...>", None),
        ("python3", "m.py", "try: 1 / 0\nexcept Exception: raise OSError('last')", "OSError: last", None),
        ("sh", "m é.js", MAP_FUNCTION_HEADER + "value.a.b }", "TypeError", None),
        ("sh", "m.js", MAP_FUNCTION_HEADER + "throw 'bad row' }", "bad row", None),
        ("sh", "m.js", MAP_FUNCTION_HEADER + "JSON.parse(value) }", "SyntaxError", None),
        ("sh", "m.js", MAP_FUNCTION_HEADER + "require('fs') }", "not available", "Node.js"),
        ("node", "m.js", "console.error(new Error('logged'))\nrequire('gone')", "Cannot find module", "gone"),
        ("node", "m é.mjs", "import fs from 'fs'\nfs.readFileSync('a.txt')", "ENOENT", "Ship a.txt"),
        ("node", "m.js", "\nthrow 'bad row'", "bad row", None),
        ("ruby", "m.rb", "\nrequire 'gone'", "LoadError", "module gone"),
        ("ruby", "m.rb", "\nFile.read('a.txt')", "ENOENT", "Ship a.txt"),
        ("ruby", "m.rb", "\ndef (\n", "syntax error", None),
        ("perl", "m.pl", "warn 'logged'; <STDIN>;\ndie 'bad row';", "bad row", None),
        ("perl", "m.pl", "\nuse Not::There;", "Can't locate", "-files Not"),
        ("php", "m.php", "<?php echo $logged;\nintdiv(1, 0);", "Division by zero", None),
        ("gawk", "m.awk", "#!/usr/bin/env gawk\n{ print 1 / $1 }", "division by zero", None),
        ("sh", "m.sh", "\nfrobnicate", "not found", "frobnicate"),
        ("bash", "m.bash", "set -u\necho $gone", "unbound variable", None),
    ],
)
def test_diagnosis_has_cause_line_and_fix_and_is_deterministic(harness, program, name, source, cause, fix):
    require_program(program)
    harness.install_files({name: source})
    error, repeated_error = (harness.diagnose_failure(name, b"0\ta\n"), harness.diagnose_failure(name, b"0\ta\n"))
    assert error.message.startswith(f"The mapper failed at {name}, line 2: ")
    assert cause in error.message
    assert (error.script, error.line, error.source) == (name, 2, source.split("\n")[1])
    assert fix in error.fix if fix else error.fix is None
    assert repeated_error.message == error.message
    assert str(harness.root) not in error.model_dump_json()


def test_a_failure_in_a_helper_names_the_helper(harness):
    harness.install_files({"m.py": "import helper\nhelper.go()", "lib/helper.py": "def go():\n\n    assert False"})
    error = harness.diagnose_failure('sh -c "cat | python m.py"')
    assert (error.script, error.line, error.source) == ("lib/helper.py", 3, "assert False")


@pytest.mark.parametrize(
    ("command", "message", "fix"),
    [
        ("sh -c 'exit 3'", "The reducer `sh -c 'exit 3'` exited with status 3.", None),
        ("m.py", "The reducer m.py exited with status 1: no such column", None),
        ("grep zeppelin", "exited with status 1.", "stream.non.zero.exit.is.failure"),
        ("grep -f words.txt", "status 2", "Ship words.txt"),
        ("cat | sort", "status 1", "so | is a plain argument"),
        ("cat - > out", "status 1", "so > is a plain argument"),
        ("false '|' a|b ; ( c", "exited with status 1.", None),
        ('sh -c "cat | false"', "exited with status 1.", None),
        ("sh -c 'kill -9 $$'", "signal SIGKILL (killed).", "memory"),
        ("sh -c 'kill -SEGV $$'", "signal SIGSEGV (segmentation fault).", "crashed"),
        ("sh -c 'echo started $$ at 10:00 >&2; exit 1'", "exited with status 1.", None),
    ],
)
def test_failure_without_stack_trace_is_diagnosed(harness, command, message, fix):
    error = harness.install_files({"m.py": "raise SystemExit('no such column')"}).diagnose_failure(
        command, b"a\n", "reducer"
    )
    assert message in error.message
    assert fix in error.fix if fix else error.fix is None
    assert error.line is None


def test_missing_r_package_is_diagnosed(harness):
    require_program("Rscript")
    error = harness.install_files({"m.R": "library(gone)"}).diagnose_failure("m.R")
    assert "no package called" in error.message
    assert "R package gone" in error.fix


def test_network_error_suggests_the_network_grant(confined_harness):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        confined_harness.install_files({"m.py": f"import socket\nsocket.create_connection({listener.getsockname()})"})
        assert "`network`" in confined_harness.diagnose_failure("m.py").fix


def test_stderr_tail_is_truncated_and_has_no_terminal_codes(harness):
    noise = "x" * 100_000 + "\n" + '  File "a\n' * 5000 + "a: 1 at b line " * 5000
    stderr = f"{noise}\nreporter:counter:a,b,1\n\x1b[31;1mred\x1b[0m\x1b]0;title\x07\r\n"
    error = diagnose_failure(harness.prepare("cat"), harness.files, 1, stderr)
    assert error.stderr.endswith("\nred")
    assert "reporter:" not in error.stderr
    assert len(error.stderr) <= 4000
