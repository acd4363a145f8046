"""Windows shells expand nothing, and Click would expand every argument against the local disk."""

import ntpath
import os
import sys
from types import SimpleNamespace

import click
import pytest

from mapmill.cli import main
from mapmill.cli.session import get_client
from tests.support.command_line import write_files


@pytest.fixture
def run_as_on_windows(service, tmp_path, monkeypatch, capsys):
    user = service.create_user()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAPMILL_URL", service.url)
    monkeypatch.setenv("MAPMILL_TOKEN", user.token)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    windows_os = SimpleNamespace(**vars(os) | {"name": "nt"})
    for module in (click.core, sys.modules["mapmill.cli.app"]):
        monkeypatch.setattr(module, "os", windows_os)
    monkeypatch.setattr(os.path, "expandvars", ntpath.expandvars)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["mapmill", *arguments])
        main(standalone_mode=False)
        return capsys.readouterr().out

    get_client.cache_clear()
    yield run_command
    get_client().close()
    get_client.cache_clear()


def test_local_globs_match_local_files_and_store_globs_match_the_store(run_as_on_windows, tmp_path):
    write_files(tmp_path, {"a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n", "d.csv": "d\n"})
    run_as_on_windows("fs", "-put", "*.txt")
    for name in ("b.txt", "c.txt"):
        (tmp_path / name).unlink()
    assert run_as_on_windows("fs", "-cat", "*") == "a\nb\nc\n"


def test_variables_stay_text_and_the_home_directory_is_expanded(run_as_on_windows, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write_files(tmp_path, {"home/query.sql": "SELECT 1", "[a].txt": "exact", "a.txt": "match"})
    run_as_on_windows("fs", "-put", "[a].txt", "$$ %% %PATH%")
    assert run_as_on_windows("fs", "-ls", "-C") == "$$ %% %PATH%\n"
    assert run_as_on_windows("fs", "-cat", "$$*") == "exact"
    with pytest.raises(SystemExit) as exit_info:
        run_as_on_windows("hive", "-f", "~/query.sql")
    assert exit_info.value.code == 0
