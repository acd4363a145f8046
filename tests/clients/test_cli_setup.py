"""Help, start-up, templates, logging in, and users."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import click
import pytest

from mapmill import LocalError
from mapmill.cli import main
from mapmill.cli.hosting import import_server_function
from tests.support.command_line import CommandLine, read_directory_files
from tests.support.programs import require_program

ENGINE = {"mapmill_jobs", "mapmill_service", "mapmill_storage", "numpy", "pyarrow", "pydantic", "boto3", "flask"}
ON_DEMAND = {"rich", "yaml", "pandas", "tarfile"}


def list_loaded_modules(*arguments, env=None):
    ended = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, env=env)
    assert ended.returncode == 0, ended.stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in ended.stderr.splitlines()}


def test_command_imports_only_required_modules(cli):
    for arguments in (["-c", "import mapmill"], ["-m", "mapmill", "--help"]):
        loaded = list_loaded_modules(*arguments)
        assert "mapmill" in loaded
        assert not loaded & (ENGINE | ON_DEMAND | {"urllib3", "ssl"})
    assert not list_loaded_modules("-m", "mapmill", "jobs", env=cli.env) & (ENGINE | ON_DEMAND)


def test_every_command_has_an_example_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/command-line.md").read_text()
    context = click.Context(main)
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        assert f"mapmill {name}" in command.help.partition("Example")[2]
        for words in [f"{name} {inner}" for inner in getattr(command, "command_fields", [])] or [name]:
            assert f"`{words}" in manual
    for option in main.get_command(context, "submit").params:
        assert getattr(option, "hidden", True) or f"`{option.opts[0]}" in manual


def test_server_commands_on_windows_report_that_linux_is_required(monkeypatch):
    with monkeypatch.context() as windows, pytest.raises(LocalError, match="`mapmill serve` needs Linux, WSL"):
        windows.setattr(sys, "platform", "win32")
        import_server_function("serve", "mapmill_service.serve", "serve")


@pytest.mark.parametrize(
    ("words", "offered"),
    [("mapmill su", "submit"), ("mapmill run -numR", "-numReduceTasks"), ("mapmill fs -getm", "-getmerge")],
)
def test_bash_completes_commands_and_flags(workdir, words, offered):
    script = (
        f'eval "$(mapmill completion bash)"; COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; '
        '_mapmill_completion mapmill; echo "${COMPREPLY[@]}"'
    )
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output([require_program("bash"), "-c", script], env=env, text=True).split() == [offered]


def test_init_writes_a_job_that_runs_and_overwrites_nothing(offline_cli, workdir):
    hint = offline_cli("init", "python", "new").stdout.splitlines()[-2]
    job = json.loads(offline_cli(*hint.split()[4:], "--json").stdout)
    assert job["summary"]["output_records"] > 0

    Path("new/mapper.py").write_text("mine")
    before = read_directory_files(workdir)
    assert "exists" in offline_cli("init", "python", "new", status=1).stderr
    assert read_directory_files(workdir) == before


def test_init_prints_the_submit_command(cli):
    hint = cli("init", "python", "new").stdout.splitlines()[-1]
    put, submit = (command.split()[1:] for command in hint.partition(": ")[2].split("&&"))
    cli(*put)
    assert json.loads(cli(*submit, "--json").stdout)["summary"]["output_records"] > 0


@pytest.mark.parametrize(("typed", "meant"), [("schedule", "schedules"), ("status", "show"), ("put", "fs -put")])
def test_misspelled_command_gets_a_suggestion(offline_cli, typed, meant):
    assert f"Did you mean {meant!r}?" in offline_cli(typed, status=2).stderr


def test_doctor_lists_languages_and_the_sandbox_here_and_on_the_service(cli):
    findings = json.loads(cli("doctor", "--json").stdout)
    shown = cli("doctor", "--service").stdout
    assert all(runtime["name"] in shown for runtime in findings["items"])
    assert f"Sandbox: {findings['sandbox']['name']}" in shown


def test_a_user_is_added_logs_in_and_is_removed(service, offline_cli):
    admin = CommandLine(service.env)
    name = f"ada{os.urandom(4).hex()}"
    token = admin("users", "add", name).stdout
    assert name in admin("users", "list").stdout

    offline_cli("login", service.url, input="wrong\n", status=1)
    assert offline_cli("login", service.url, input=token).stdout == f"Logged in to {service.url} as {name}.\n"
    (kept,) = Path(offline_cli.env["MAPMILL_HOME"]).iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert "administrator" in offline_cli("users", "add", "other", status=1).stderr

    second = json.loads(offline_cli("users", "add-token", "--label", "laptop", "--json").stdout)
    assert "laptop" in admin("users", "tokens", "--user", name).stdout
    admin("users", "revoke-token", second["id"], "--user", name)
    assert service.create_client(second["token"]).get("/me").status_code == 401

    admin("users", "remove", name)
    offline_cli("users", "me", status=1)
    offline_cli("logout")
    assert token.strip() not in kept.read_text()
