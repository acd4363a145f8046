"""Setup commands: login, logout, doctor and shell completion."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from mapmill.cli.hosting import import_server_function
from mapmill.cli.session import get_client
from mapmill.cli.terminal import json_option, print_json, print_stderr, print_table, print_text
from mapmill.errors import LocalError


@click.command()
@click.argument("url")
def login(url: str) -> None:
    """Use the service at URL from now on.

    Asks for your token, or reads it from standard input, and keeps it where only you can read it.
    It is sent to that address alone.

    \b
    Examples:
      mapmill login https://mapmill.example.org
      mapmill login http://127.0.0.1:8470 < token.txt
    """
    from mapmill import credentials
    from mapmill.client import Client

    url = credentials.normalize_url(url)
    token = click.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    if not (token := token.strip()):
        raise LocalError("No token was given. An administrator makes one with: mapmill users add NAME")
    user = Client(url, token).users.me()
    credentials.log_in(url, token)
    print_text(f"Logged in to {url} as {user['name']}.")
    if credentials.find_url() != url:
        print_stderr("MAPMILL_URL names another service, and takes precedence while it is set.")
    elif credentials.find_token(url) != token:
        print_stderr("MAPMILL_TOKEN holds another token, and takes precedence while it is set.")


@click.command()
@click.argument("url", required=False)
def logout(url: str | None) -> None:
    """Forget the token kept for a service, by default the one in use.

    \b
    Example:
      mapmill logout
    """
    from mapmill import credentials

    url = credentials.normalize_url(url) if url else credentials.find_url()
    credentials.log_out(url)
    print_text(f"Logged out of {url}.")


@click.command()
@click.option("--service", is_flag=True, help="Ask the service about its machine. The default on Windows.")
@json_option
def doctor(service: bool, as_json: bool) -> None:
    """List the languages installed, and what the sandbox enforces.

    \b
    Examples:
      mapmill doctor
      mapmill doctor --service
    """
    is_remote = service or sys.platform == "win32"
    findings = (
        get_client().runtimes()
        if is_remote
        else import_server_function("doctor", "mapmill_jobs.commands.doctor", "describe_host")()
    )
    if as_json:
        print_json(findings)
        return
    print_text(f"Languages on {get_client().url if is_remote else 'this machine'}:", bold=True)
    print_table(None, [_format_runtime_row(runtime) for runtime in findings["items"]])
    print_text()
    _print_sandbox(findings["sandbox"])


def _format_runtime_row(runtime: Mapping[str, Any]) -> tuple[str, ...]:
    location = " ".join(filter(None, [runtime["version"], runtime["path"] and f"({runtime['path']})"]))
    state, detail = ("ok", location) if runtime["installed"] else ("missing", runtime["install"])
    return f"  {runtime['name']}", " ".join(runtime["extensions"]), state, detail


def _print_sandbox(sandbox: Mapping[str, Any]) -> None:
    print_text(f"Sandbox: {sandbox['name']}", bold=True)
    if enforced := [name.replace("_", " ") for name, is_enforced in sandbox["enforces"].items() if is_enforced]:
        print_text(f"  Enforced: {', '.join(enforced)}.")
    for restriction in sandbox["not_enforced"]:
        print_text(f"  Not enforced: {restriction}", fg="yellow")
    if not sandbox["confines"]:
        print_text("  So a worker here runs only an administrator's jobs.")
    for name, reason in sandbox.get("unavailable", {}).items():
        print_text(f"  Cannot use {name}: {reason}")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell's script for completing commands and flags.

    \b
    Examples, for the shell's start-up file:
      eval "$(mapmill completion bash)"
      mapmill completion fish | source
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "mapmill", "_MAPMILL_COMPLETE", f"{shell}_source")
