"""How each language's scripts are checked and started."""

from collections.abc import Callable

from mapmill_jobs.runtimes.invocation import Invocation, LaunchConfig
from mapmill_jobs.runtimes.languages import dotnet, generic, javascript, powershell, python

_DOTNET_LANGUAGES = ("dotnet", "fsharp", "mono")
_LAUNCH_PREPARERS: dict[str | None, Callable[[Invocation], LaunchConfig]] = {
    None: generic.prepare_installed_program,
    "native": generic.prepare_shipped_program,
    "java": generic.prepare_java,
    "javascript": javascript.prepare_launch,
    "php": generic.prepare_php,
    "powershell": powershell.prepare_launch,
    "python": python.prepare_launch,
    "shell": generic.prepare_shell,
    **dict.fromkeys(_DOTNET_LANGUAGES, dotnet.prepare_launch),
}
# For any other language, preparing the launch is the check.
_CHECKS: dict[str | None, Callable[[Invocation], object]] = {
    None: lambda invocation: None,
    "javascript": javascript.check_invocation,
    **dict.fromkeys(_DOTNET_LANGUAGES, dotnet.check_invocation),
}


def prepare_launch(invocation: Invocation) -> LaunchConfig:
    return _LAUNCH_PREPARERS.get(invocation.language, generic.prepare_interpreter)(invocation)


def check_invocation(invocation: Invocation) -> None:
    _CHECKS.get(invocation.language, prepare_launch)(invocation)
