"""Runs Python 2 scripts where Python 2 is not installed, by converting those whose behavior stays the same."""

import functools
import importlib.util
import marshal
import os
from contextlib import suppress
from pathlib import Path
from types import CodeType

import fissix

from mapmill_jobs.runtimes.environment import iter_python_path_entries
from mapmill_jobs.runtimes.interpreter_discovery import get_service_python
from mapmill_jobs.runtimes.invocation import LAUNCHERS_DIRECTORY, Invocation, LaunchConfig
from mapmill_jobs.runtimes.languages.python2.conversion import parse_python2, redirect_to_launcher
from mapmill_jobs.runtimes.languages.python2.incompatibilities import (
    IncompatibilityError,
    find_incompatibility,
    list_imported_modules,
)
from mapmill_jobs.runtimes.registry import RUNTIMES
from mapmill_jobs.runtimes.source_normalization import normalize_source

MAX_SOURCE_BYTES = 256 << 10
# Arguments, variables and file names then become byte-like strings, as the launcher makes the streams.
_BYTE_STRING_ENV = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


def prepare_launch(invocation: Invocation) -> LaunchConfig:
    """Convert the script and the shipped modules that it imports. Raise SyntaxError for invalid Python 2."""
    assert invocation.script
    _set_grammar_cache(invocation)
    shipped_modules = _find_shipped_modules(invocation.files, invocation.script)
    build_directory = invocation.create_build_directory("python2")
    pending, converted = [("__main__", invocation.script)], set()
    while pending:
        module, name = pending.pop()
        code, imports = _convert_file(invocation, name, frozenset(shipped_modules))
        (build_directory / f"{module}.pyc").write_bytes(importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(code))
        converted.add(module)
        pending += (
            (imported, shipped_modules[imported]) for imported in imports - converted if imported in shipped_modules
        )
    arguments = (
        "-SP",
        str(LAUNCHERS_DIRECTORY / "python2.py"),
        str(build_directory),
        invocation.script,
        *invocation.arguments,
    )
    return LaunchConfig(get_service_python(), arguments, _BYTE_STRING_ENV, (LAUNCHERS_DIRECTORY,))


def is_parsable(invocation: Invocation) -> bool:
    """Return whether the script has Python 2's syntax, even if it cannot be converted."""
    _set_grammar_cache(invocation)
    try:
        with suppress(IncompatibilityError, RecursionError):
            if invocation.source and len(invocation.source) <= MAX_SOURCE_BYTES:
                parse_python2(invocation.source)
    except SyntaxError:
        return False
    return True


def _set_grammar_cache(invocation: Invocation) -> None:
    # fissix keeps its grammar under the user's home, which a service may not have.
    fissix.CACHE_DIR = invocation.host.cache / "fissix"


def _find_shipped_modules(files_directory: Path, script: str) -> dict[str, str]:
    directories = (*iter_python_path_entries(files_directory), files_directory, (files_directory / script).parent)
    return {
        path.stem: str(path.relative_to(files_directory))
        for directory in directories
        for path in directory.glob("*.py")
    }


def _convert_file(
    invocation: Invocation, name: str, shipped_modules: frozenset[str]
) -> tuple[CodeType, frozenset[str]]:
    source = normalize_source(invocation.files, name)
    try:
        if source is None or len(source) > MAX_SOURCE_BYTES:
            raise IncompatibilityError(1, f"only scripts of up to {MAX_SOURCE_BYTES >> 10} KiB are converted")
        return _convert_source(source, name, shipped_modules)
    except IncompatibilityError as error:
        incompatibility = error
    except RecursionError:
        incompatibility = IncompatibilityError(1, "it is nested too deeply")
    except SyntaxError as error:
        if name == invocation.script:
            raise
        incompatibility = IncompatibilityError(error.lineno or 1, "it has a syntax error")
    raise invocation.make_error(
        f"{invocation.script} is Python 2, which is not installed where jobs run, and converting it could change "
        f"its result: at {name}, line {incompatibility.line}, {incompatibility.reason}. "
        f"{RUNTIMES['python2'].install_hint} Or port the script to Python 3."
    )


@functools.lru_cache(maxsize=64)
def _convert_source(source: bytes, name: str, shipped_modules: frozenset[str]) -> tuple[CodeType, frozenset[str]]:
    tree = parse_python2(source)
    if incompatibility := find_incompatibility(tree, shipped_modules):
        raise incompatibility
    imports = list_imported_modules(tree)
    filename = os.fsencode(name).decode("ascii", "surrogateescape")
    return compile(redirect_to_launcher(tree), filename, "exec", dont_inherit=True), imports
