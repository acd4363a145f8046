"""A bubblewrap sandbox is reused for the next script in the same directory, unless a script left state in it."""

import dataclasses
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from mapmill_jobs.sandbox import Access
from mapmill_jobs.sandbox.monitor.spawner import KEEPALIVE_SCRIPT
from tests.support.sandboxes import PYTHON_DIRECTORIES, SandboxHarness, collect_result
from tests.support.waiting import wait_until


@pytest.fixture
def harness(tmp_path):
    return SandboxHarness("bubblewrap", tmp_path)


def is_reused_after(harness, script):
    """Run `script`, then check whether the next script's pid continues the sequence: a new sandbox restarts it."""
    result = harness.run_shell(f"for _ in $(seq 20); do /bin/true; done; sh -c 'echo $$'; {script}")
    assert result.status == 0
    return int(harness.run_shell("echo $$").stdout) > int(result.stdout)


@pytest.mark.parametrize("script", ["true", "rm $(mktemp -p /tmp)", "(sleep 0.05 &)"])
def test_sandbox_is_always_reused_after_script_leaves_no_state(harness, script):
    assert [is_reused_after(harness, script) for _ in range(5)] == [True] * 5


@pytest.mark.parametrize(
    "script",
    [
        "touch /tmp/left",
        "chmod 700 /tmp",
        "ln -sfn other /dev/stdout",
        "echo > /dev/udp/127.0.0.1/9",
        "touch /dev/shm/left",
        "setsid sleep 60 > /dev/null 2>&1 &",
    ],
)
def test_sandbox_is_not_reused_after_script_leaves_state(harness, script):
    for _ in range(3):
        # The control shows that the state is what prevents reuse.
        assert is_reused_after(harness, "true")
        assert not is_reused_after(harness, script)


def test_killing_all_visible_processes_affects_neither_this_script_nor_the_next(harness):
    for _ in range(2):
        assert harness.run_shell("kill -9 1; kill -9 -1; sleep 0.05; echo alive")[:3] == (0, "alive\n", "")


def test_daemons_die_with_a_killed_monitor(harness):
    process = harness.start(["/bin/sh", "-c", "setsid sh -c 'echo; sleep 60' & wait"])
    os.read(process.stdout, 1)
    harness.find_monitor().kill()
    assert collect_result(process).status == -9
    wait_until(lambda: not harness.list_processes())


def test_script_does_not_inherit_access_or_variables_of_the_previous_script(harness):
    (harness.home / "granted").write_text("secret")
    script = f"cat {harness.home}/granted; echo ${{WORD-}}"
    assert harness.run_shell(script, read_only=[harness.home / "granted"]).stdout == "secret\n"
    assert harness.run_shell(script).status == 1
    assert harness.run_shell("echo $WORD", env={"WORD": "secret"}).stdout == "secret\n"
    assert harness.run_shell("echo ${WORD-}").stdout == "\n"

    host_namespace = f"net:[{Path('/proc/self/ns/net').stat().st_ino}]\n"
    assert harness.run_shell("readlink /proc/self/ns/net", network=True).stdout == host_namespace
    assert harness.run_shell("readlink /proc/self/ns/net").stdout != host_namespace


def test_script_sees_recreated_working_directory(harness):
    harness.run_shell("touch old")
    shutil.rmtree(harness.task_directory)
    harness.task_directory.mkdir()
    assert harness.run_shell("touch new; ls").stdout == "new\n"
    assert (harness.task_directory / "new").exists()


def test_script_sees_reinstalled_runtime(harness):
    runtime = harness.home / "runtime"
    for version in ("1", "2"):
        shutil.rmtree(runtime, ignore_errors=True)
        runtime.mkdir()
        (runtime / "version").write_text(version)
        assert harness.run_shell(f"cat {runtime}/version", read_only=[runtime]).stdout == version


def test_recreated_hidden_directory_stays_hidden(harness, tmp_path):
    hidden = tmp_path / "runtime" / "store"
    hidden.mkdir(parents=True)
    harness.hide(hidden)
    for _ in range(2):
        shutil.rmtree(hidden)
        hidden.mkdir()
        (hidden / "secret").touch()
        assert harness.run_shell(f"ls {hidden}", read_only=[hidden.parent])[:2] == (0, "")


def test_prewarmed_sandbox_is_replaced_after_files_change(harness, tmp_path):
    (runtime := tmp_path / "runtime").mkdir()
    (runtime / "old").touch()
    harness.hide(runtime / "mapmill.db")
    access = Access((*PYTHON_DIRECTORIES, runtime))
    assert collect_result(harness.sandbox.prewarm(harness.task_directory, harness.task_directory, access)).status == 0
    (runtime / "old").rename(runtime / "new")
    assert harness.run_shell(f"ls {runtime}", read_only=[runtime]).stdout == "new\n"


def test_script_sees_config_file_edited_in_place(harness):
    # Below /tmp it would be mounted rather than copied.
    with tempfile.NamedTemporaryFile("wb", buffering=0, dir="/var/tmp") as config_file:
        visibility = harness.sandbox.visibility
        visibility = dataclasses.replace(
            visibility,
            config_files=visibility.config_files | {config_file.name},
            readable=visibility.readable | {config_file.name},
        )
        harness.sandbox = dataclasses.replace(harness.sandbox, visibility=visibility)
        for text in ("a", "aa"):
            config_file.write(b"a")
            assert harness.run_shell(f"cat {config_file.name}").stdout == text


def test_orphans_are_reaped_while_the_script_runs(harness):
    script = "for _ in $(seq 40); do (true &); sleep 0.01; done"
    assert harness.run_shell(script, processes=10)[::3] == (0, None)


def run_before_bwrap(harness, command):
    wrapper = harness.home / "bwrap"
    wrapper.write_text(f'#!/bin/sh\n{command}\nexec {harness.sandbox.program} "$@"')
    wrapper.chmod(0o755)
    harness.sandbox = dataclasses.replace(harness.sandbox, program=str(wrapper))


def test_warning_from_bwrap_is_ignored(harness):
    run_before_bwrap(harness, "echo warning >&2")
    assert harness.run_shell("echo ran")[:3] == (0, "ran\n", "")


def test_script_can_be_killed_while_its_sandbox_is_stuck(harness):
    run_before_bwrap(harness, f": > {harness.home}/stuck; /bin/sleep 600")
    process = harness.start(["/bin/true"])
    wait_until((harness.home / "stuck").exists)
    process.kill()
    assert collect_result(process).status == -9


def test_sandbox_whose_spawner_died_while_it_was_built_does_not_stay_open():
    local_socket, remote_socket = socket.socketpair()
    local_socket.close()
    with remote_socket:
        assert (
            subprocess.run(
                ["/bin/sh", "-c", KEEPALIVE_SCRIPT], stdin=remote_socket, stdout=remote_socket, timeout=20
            ).returncode
            == 0
        )


def test_idle_sandbox_exits_when_its_directory_is_deleted(harness):
    process = harness.start(["/bin/cat"])
    wait_until(harness.list_processes)
    monitor = harness.find_monitor()
    sandbox_processes = monitor.children(recursive=True)
    collect_result(process)
    shutil.rmtree(harness.task_directory)
    wait_until(lambda: not any(map(psutil.Process.is_running, sandbox_processes)))
    assert monitor.is_running()
