import json
import platform
import subprocess
import sys
from pathlib import Path

from mapmill_jobs.commands.doctor import describe_host
from mapmill_jobs.runtimes.registry import list_runtimes


def test_runtime_list_reflects_newly_installed_program(harness, empty_path):
    before = {runtime.name: runtime for runtime in list_runtimes(harness.host)}
    assert {name for name, runtime in before.items() if runtime.installed} == {"javascript", "python"}
    assert before["python"].version == platform.python_version()
    assert "apt install ruby" in before["ruby"].install

    (empty_path / "ruby").write_text("#!/bin/sh\necho ruby 9.8.7p1\n")
    (empty_path / "ruby").chmod(0o755)
    ruby = next(runtime for runtime in list_runtimes(harness.host) if runtime.name == "ruby")
    assert (ruby.installed, ruby.path, ruby.version) == (True, str(empty_path / "ruby"), "9.8.7")


def test_doctor_reports_what_is_not_enforced(empty_path, monkeypatch, tmp_path):
    monkeypatch.setenv("MAPMILL_HOME", str(tmp_path))
    monkeypatch.setenv("MAPMILL_SANDBOX", "none")
    sandbox = json.loads(json.dumps(describe_host()))["sandbox"]
    assert (sandbox["name"], sandbox["confines"]) == ("none", False)
    assert any("network" in sentence for sentence in sandbox["not_enforced"])


RUN_UNDER_SECCOMP_LISTENER = Path(__file__).with_name("run_under_seccomp_listener.py")


def test_doctor_reports_why_each_sandbox_is_unavailable(make_harness, empty_path, monkeypatch, tmp_path):
    make_harness("landlock")
    monkeypatch.setenv("MAPMILL_HOME", str(tmp_path))
    doctor = [sys.executable, "-m", "mapmill", "doctor"]

    output = subprocess.check_output([sys.executable, RUN_UNDER_SECCOMP_LISTENER, *doctor], text=True)

    assert "Sandbox: none" in output
    bubblewrap_line, landlock_line = output.splitlines()[-2:]
    assert bubblewrap_line.startswith("  Cannot use bubblewrap: bwrap is not on the PATH")
    assert landlock_line.startswith("  Cannot use landlock: ")
    assert "networkingMode=mirrored" in landlock_line
