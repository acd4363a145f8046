"""The other scripts and runtimes that a command uses, as in `sh -c "./clean.sh | node count.js"`."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from mapmill_common.commands import get_base_name, get_language
from mapmill_jobs.runtimes.command_resolution import INTERPRETER_BY_EXTENSION
from mapmill_jobs.runtimes.environment import iter_python_path_entries
from mapmill_jobs.runtimes.interpreter_discovery import InstalledProgram, locate_program, locate_python, locate_python2
from mapmill_jobs.runtimes.invocation import Invocation
from mapmill_jobs.runtimes.registry import RUNTIMES
from mapmill_jobs.runtimes.source_normalization import find_shipped_file, normalize_source, replace_script

_WORD = re.compile(r"[\w./+-]+")
_QUOTED = re.compile(r"""(?=["']([^"'\n]{1,255})["'])""")
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+([\w., ]+)", re.MULTILINE)
_SHEBANG = re.compile(rb"#![ \t]*(/\S+)(.*)")
_OTHER_RUNTIMES = {name for runtime in RUNTIMES.values() for name in runtime.programs} - {"python3"}


def prepare_script_dependencies(invocation: Invocation) -> list[InstalledProgram]:
    """Normalize the scripts that `invocation` runs or imports, and return the runtimes that they name."""
    command = " ".join(invocation.interpreter_arguments)
    pending = [(invocation.language, command), (invocation.language, os.fsdecode(invocation.source or b""))]
    seen = {invocation.script}
    words: set[str] = set()
    while pending:
        language, text = pending.pop()
        words.update(map(get_base_name, _WORD.findall(text)))
        for name in _find_referenced_scripts(invocation, language, text):
            if name not in seen and (source := normalize_source(invocation.files, name)):
                _fix_shebang(invocation, name, source)
                pending.append((_detect_language(name, source), os.fsdecode(source)))
            seen.add(name)
    names = sorted(words & _OTHER_RUNTIMES)
    return list(filter(None, map(_locate_runtime, names)))


def _locate_runtime(name: str) -> InstalledProgram | None:
    """Prefer the exact `name` that the command uses: a sandbox exposes a link, but not its siblings."""
    return (locate_python(name) or locate_python2()) if name.startswith("python2") else locate_program(name)


def _find_referenced_scripts(invocation: Invocation, language: str | None, text: str) -> Iterator[str]:
    if language == "shell":
        for word in {*_WORD.findall(text), *_QUOTED.findall(text)}:
            if (name := find_shipped_file(invocation.files, word)) and _is_script(invocation, name):
                yield name
    elif language == "python":
        modules = {word for names in _PYTHON_IMPORT.findall(text) for word in _WORD.findall(names)}
        for directory in (".", *(entry.name for entry in iter_python_path_entries(invocation.files))):
            for module in modules:
                if name := find_shipped_file(invocation.files, f"{directory}/{module.replace('.', '/')}.py"):
                    yield name


def _is_script(invocation: Invocation, name: str) -> bool:
    if PurePosixPath(name).suffix.lower() in INTERPRETER_BY_EXTENSION:
        return True
    with (invocation.files / name).open("rb") as file:
        return file.read(6).decode("utf-8-sig", "replace").startswith(("#!/", "#! /"))


def _detect_language(name: str, source: bytes) -> str | None:
    interpreter = INTERPRETER_BY_EXTENSION.get(PurePosixPath(name).suffix.lower(), "")
    first_line = os.fsdecode(source[:200].split(b"\n")[0]) if source.startswith(b"#!") else ""
    return next(filter(None, map(get_language, _WORD.findall(f"{first_line} {interpreter}"))), None)


def _fix_shebang(invocation: Invocation, name: str, source: bytes) -> None:
    """A shell starts these scripts through the kernel, which does not search the PATH for an interpreter."""
    if (match := _SHEBANG.match(source)) and not invocation.find_readable_program(path := os.fsdecode(match[1])):
        program = b"" if get_base_name(path) == "env" else os.fsencode(get_base_name(path))
        replace_script(invocation.files, name, b"#!/usr/bin/env -S " + program + source[match.start(2) :])
