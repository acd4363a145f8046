"""A job's Python packages: installed once, from wheels, into an environment that later jobs reuse."""

import fcntl
import hashlib
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mapmill_jobs.core.cancellation import CANCELLATION_POLL_SECONDS, raise_if_cancelled
from mapmill_jobs.core.errors import Diagnosis, InvalidRequestError, JobError
from mapmill_jobs.runtimes.compiler_runner import collect_result
from mapmill_jobs.runtimes.host import Host
from mapmill_jobs.runtimes.interpreter_discovery import PythonInterpreter, locate_python
from mapmill_jobs.sandbox import Access, Unconfined

MAX_REQUIREMENTS = 500
# Measured from the start of the last job that used the environment, so it must exceed any job's duration.
MAX_UNUSED_SECONDS = 30 * 24 * 3600
_INSTALL_TIMEOUT_SECONDS = 900
# pip treats such a name as a local file.
_FILE_NAME = re.compile(r"(?i).*\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma|txt)")


def normalize_requirements(requirements: Sequence[str]) -> list[str]:
    """Validate, canonicalize and sort `requirements`, so that equal sets share an environment."""
    if len(requirements) > MAX_REQUIREMENTS:
        raise InvalidRequestError(
            f"A job can have {MAX_REQUIREMENTS} requirements at most. List fewer.", "requirements"
        )
    return sorted(set(map(_canonicalize_requirement, requirements)))


def ensure_python_environment(requirements: Sequence[str], host: Host) -> PythonInterpreter | None:
    """Return the host's Python, with `requirements` installed ahead of its own packages."""
    python = locate_python(host.python)
    if not requirements:
        return python
    if python is None:
        raise InvalidRequestError(
            f"Requirements need {host.python}, which is missing. Set MAPMILL_PYTHON.", "requirements"
        )
    normalized = normalize_requirements(requirements)
    cache_key = repr((str(python.path), str(python.path.resolve()), python.version, normalized))
    directory = host.cache.absolute() / "environments" / hashlib.sha256(cache_key.encode()).hexdigest()[:24]
    directory.parent.mkdir(parents=True, exist_ok=True)
    while not _try_ensure_environment(directory, python, normalized):
        raise_if_cancelled()
        time.sleep(CANCELLATION_POLL_SECONDS / 10)
    return replace(python, path=directory / "bin/python", directories=(directory, *python.directories))


def remove_unused_environments(host: Host) -> None:
    """Remove environments unused for MAX_UNUSED_SECONDS, and the staging directories of interrupted installs."""
    for lock in host.cache.glob("environments/*.lock"):
        directory = lock.with_suffix("")
        with suppress(OSError), _lock_environment(directory) as staging_directory:
            if directory.stat().st_mtime < time.time() - MAX_UNUSED_SECONDS:
                directory.rename(staging_directory)


def _canonicalize_requirement(text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    error = InvalidRequestError(
        f"The requirement {text[:200]!r} is not a package's name and version. "
        "Write it like nltk==3.9.1; options, URLs and paths are not accepted.",
        "requirements",
    )
    try:
        requirement = Requirement(text.strip())
    except (InvalidRequirement, RecursionError):
        raise error from None
    if requirement.url or re.search(r"[/\\]", text) or _FILE_NAME.fullmatch(text.split(";")[0].split("[")[0].strip()):
        raise error
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement)


def _try_ensure_environment(directory: Path, python: PythonInterpreter, requirements: list[str]) -> bool:
    """Create `directory` atomically if it is missing. Return False if another process holds its lock."""
    with suppress(BlockingIOError), _lock_environment(directory) as staging_directory:
        if not directory.exists():
            _install_packages(requirements, python, _create_virtualenv(staging_directory, python))
            staging_directory.rename(directory)
        directory.touch()
        return True
    return False


@contextmanager
def _lock_environment(directory: Path) -> Iterator[Path]:
    """Lock `directory` or raise BlockingIOError. Yield an unused staging path, which is removed afterwards."""
    staging_directory = directory.with_suffix(".draft")
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(staging_directory, ignore_errors=True)
        try:
            yield staging_directory
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)


def _create_virtualenv(directory: Path, python: PythonInterpreter) -> Path:
    """Create a relocatable virtualenv in `directory`, and return its site-packages directory."""
    real_path = python.path.resolve()
    site_packages = directory / f"lib/python{python.version}/site-packages"
    site_packages.mkdir(parents=True)
    (directory / "lib64").symlink_to("lib")
    (directory / "bin").mkdir()
    (directory / "bin/python").symlink_to(real_path)
    (directory / "pyvenv.cfg").write_text(f"home = {real_path.parent}\ninclude-system-site-packages = false\n")
    pth_lines = (
        f"import site; site.addsitedir({str(package_directory)!a})\n"
        for package_directory in python.package_directories
    )
    (site_packages / "zz-inherited.pth").write_text("".join(pth_lines))
    return site_packages


def _install_packages(requirements: list[str], python: PythonInterpreter, site_packages: Path) -> None:
    # Only wheels, into a directory that this pip never imports from: no package's code runs outside the sandbox.
    pip = [sys.executable, "-m", "pip", "--python", str(python.path), "install", "--target", str(site_packages)]
    options = ["--only-binary=:all:", "--no-input", "--no-color", "--disable-pip-version-check", "--quiet"]
    scratch_directory = site_packages.parents[2] / "scratch"
    scratch_directory.mkdir()
    names = ", ".join(requirements)
    env = os.environ | {"TMPDIR": str(scratch_directory)}
    result = collect_result(
        Unconfined().start([*pip, *options, "--", *requirements], scratch_directory, env, Access()),
        _INSTALL_TIMEOUT_SECONDS,
    )
    if not result:
        message = f"Installing {names} took over {_INSTALL_TIMEOUT_SECONDS} s."
        raise JobError(Diagnosis(message=message, fix="Check that the worker reaches its package index."))
    if result.status:
        errors = re.findall(r"(?im)^ERROR: (.*)", result.output)
        raise JobError(
            Diagnosis(
                message=f"Could not install {names}: {errors[-1] if errors else 'pip failed'}",
                fix=f"Check each name and version. Only wheels are installed, for Python {python.version}.",
                stderr="\n".join(errors)[-4000:],
            )
        )
    shutil.rmtree(scratch_directory)
