"""Shipped virtualenvs. Each names an interpreter on the machine that built it, and gets one of this machine's."""

import re

from mapmill_jobs.runtimes.interpreter_discovery import InstalledProgram, locate_python
from mapmill_jobs.runtimes.invocation import Invocation
from mapmill_jobs.runtimes.source_normalization import MAX_SOURCE_BYTES, replace_script

_CONFIG_NAME = "pyvenv.cfg"
_HOME_SETTING = re.compile(r"^home *= *(.*)$", re.MULTILINE)
_LIBRARY_NAME = re.compile(r"python\d\.\d{1,2}")


def link_virtualenvs(invocation: Invocation, command: str) -> list[InstalledProgram]:
    """Link each shipped virtualenv to an interpreter of its version, and return those interpreters.

    Reject `command` if it runs a virtualenv whose version is not installed.
    """
    interpreters = []
    # An archive holds either the virtualenv's contents or its directory.
    for config_path in (*invocation.files.glob(f"*/{_CONFIG_NAME}"), *invocation.files.glob(f"*/*/{_CONFIG_NAME}")):
        root = config_path.parent
        program = next((path.name for path in root.glob("lib/*") if _LIBRARY_NAME.fullmatch(path.name)), None)
        if not (program and config_path.is_file() and (root / "bin").is_dir()):
            continue
        name = root.relative_to(invocation.files)
        with config_path.open(encoding="utf-8", errors="replace") as file:
            config = file.read(MAX_SOURCE_BYTES)
        if interpreter := _find_interpreter(invocation, config, program):
            executable = interpreter.path.resolve()
            for link in (root / "bin" / link_name for link_name in ("python", "python3", program)):
                if link.is_symlink() or not link.is_dir():
                    link.unlink(missing_ok=True)
                    link.symlink_to(executable)
            # Python uses the first `home`. The original stays, so that every role gets the same interpreter.
            if not config.startswith(home_line := f"home = {executable.parent}\n"):
                replace_script(invocation.files, f"{name}/{_CONFIG_NAME}", (home_line + config).encode())
            interpreters.append(interpreter)
        elif f"{name}/bin/" in command:
            raise invocation.make_error(
                f"The virtualenv {name} was built for {program}, which is not installed where jobs run. "
                f"Install {program} there, or build the virtualenv with the version that `mapmill doctor` lists."
            )
    return interpreters


def _find_interpreter(invocation: Invocation, config: str, program: str) -> InstalledProgram | None:
    """Return the virtualenv's own interpreter if tasks can reach it, else another `program`, such as python3.11."""
    homes = _HOME_SETTING.findall(config)
    if homes and (original := invocation.find_readable_program(f"{homes[-1].strip()}/{program}")):
        return original
    candidates = map(locate_python, (invocation.host.python, program))
    return next((python for python in candidates if python and f"python{python.version}" == program), None)
