"""The Makefile and the lock file."""

import stat
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.packaging.support import LOCK, ROOT, run_make


def read_pins():
    return [Requirement(line) for line in LOCK.read_text().splitlines() if not line.startswith("#")]


def test_the_lock_file_holds_only_names_and_exact_versions():
    assert "://" not in LOCK.read_text()
    assert {tuple(each.operator for each in pin.specifier) for pin in read_pins()} == {("==",)}


def test_the_lock_file_covers_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [project["project"]["dependencies"], project["build-system"]["requires"]]
    groups += project["dependency-groups"].values()
    locked = [(pin.name, each.version) for pin in read_pins() for each in pin.specifier]
    for requirement in (Requirement(text) for group in groups for text in group):
        versions = [version for name, version in locked if name == canonicalize_name(requirement.name)]
        assert any(version in requirement.specifier for version in versions), f"Run `make lock` to pin {requirement}"


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        ("sys.version_info = (3, 10, 12)", "make demo PYTHON=python3"),
        ("sys.modules['ensurepip'] = None", f"apt install python3.{sys.version_info.minor}-venv"),
        (None, "is missing"),
    ],
    ids=["old", "no-venv", "absent"],
)
def test_unsupported_python_is_rejected_with_a_fix(tmp_path, change, hint):
    for name in ("pyproject.toml", LOCK.name):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "sitecustomize.py").write_text(f"import sys; {change}")
    python = f"PYTHONPATH=. {sys.executable}" if change else "python-that-is-not-there"

    done = run_make(tmp_path, "demo", f"PYTHON={python}")

    assert done.returncode != 0
    assert hint in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_serve_takes_a_port():
    assert run_make(ROOT, "--dry-run", "serve").stdout.split()[-2:] == [".venv/bin/mapmill", "serve"]
    assert run_make(ROOT, "--dry-run", "serve", "PORT=9090").stdout.endswith("mapmill serve --port 9090\n")


def test_passwords_are_generated_once_and_kept_private(tmp_path):
    assert run_make(tmp_path, ".env").returncode == 0
    first = (tmp_path / ".env").read_text()
    assert run_make(tmp_path, ".env").returncode == 0

    assert (tmp_path / ".env").read_text() == first
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    passwords = [line.partition("=")[2] for line in first.splitlines()]
    assert [len(password) for password in set(passwords)] == [48] * 4
