"""PowerShell, on pwsh, where an uncaught exception fails the task."""

import re

from mapmill_jobs.runtimes.interpreter_discovery import locate_program
from mapmill_jobs.runtimes.invocation import LAUNCHERS_DIRECTORY, Invocation, LaunchConfig

_OPTIONS = ("-NoLogo", "-NoProfile", "-NonInteractive")
_COMMAND_OPTION = re.compile(r"(?i)-c(o|om|omm|omma|omman|ommand)?")
_NO_COLOR_ENV = {"NO_COLOR": "1", "TERM": "dumb"}


def prepare_launch(invocation: Invocation) -> LaunchConfig:
    # Windows PowerShell's `powershell`, by any path, means pwsh. Its options have no use in a task.
    pwsh = invocation.find_readable_program(invocation.program) or locate_program("pwsh")
    if pwsh is None:
        raise invocation.make_missing_runtime_error("powershell")
    if invocation.script is None:
        return LaunchConfig(pwsh, (*_OPTIONS, *_wrap_in_try_catch(invocation.arguments)), _NO_COLOR_ENV)
    arguments = (*_OPTIONS, "-File", str(LAUNCHERS_DIRECTORY / "powershell.ps1"), *invocation.arguments)
    return LaunchConfig(
        pwsh,
        arguments,
        _NO_COLOR_ENV | {"MAPMILL_SCRIPT": _ensure_ps1_extension(invocation, invocation.script)},
        (LAUNCHERS_DIRECTORY,),
    )


def _ensure_ps1_extension(invocation: Invocation, script: str) -> str:
    """PowerShell loads a script only if its extension is .ps1."""
    if script.lower().endswith(".ps1"):
        return script
    link = invocation.files / f"{script}.ps1"
    if not link.exists():
        link.hardlink_to(invocation.files / script)
    return f"{script}.ps1"


def _wrap_in_try_catch(words: tuple[str, ...]) -> tuple[str, ...]:
    option_index = next((index for index, word in enumerate(words) if _COMMAND_OPTION.fullmatch(word)), None)
    if option_index is None:
        return words
    text = " ".join(words[option_index + 1 :])
    report = '[Console]::Error.WriteLine("$($_.Exception.GetType().Name): $_")'
    return ("-Command", f"try {{ {text}\n}} catch {{ {report}; exit 1 }}")
