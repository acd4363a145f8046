"""Languages that need no preparation besides locating their program."""

import zipfile
import zlib

from mapmill_common.commands import get_base_name, get_program_name
from mapmill_jobs.runtimes.interpreter_discovery import InstalledProgram, locate_program
from mapmill_jobs.runtimes.invocation import Invocation, LaunchConfig


def prepare_installed_program(invocation: Invocation) -> LaunchConfig:
    program = invocation.find_readable_program(invocation.program) or locate_program(get_base_name(invocation.program))
    if program is None:
        raise invocation.make_error(
            f"The {invocation.role} runs {invocation.program}, which is not installed where jobs run. Install it."
        )
    return LaunchConfig(program, invocation.interpreter_arguments)


def prepare_shipped_program(invocation: Invocation) -> LaunchConfig:
    return LaunchConfig(InstalledProgram(invocation.files / invocation.program), invocation.arguments)


def prepare_shell(invocation: Invocation) -> LaunchConfig:
    name = get_program_name(invocation.program)
    program = invocation.find_readable_program(invocation.program) or locate_program(name)
    if program is None:
        # One shell cannot substitute for another.
        raise invocation.make_error(
            f"The {invocation.role} needs {name}, which is not installed where jobs run. Run `apt install {name}`."
        )
    return LaunchConfig(program, invocation.interpreter_arguments)


def prepare_interpreter(invocation: Invocation) -> LaunchConfig:
    assert invocation.language
    return LaunchConfig(invocation.require_interpreter(invocation.language), invocation.interpreter_arguments)


def prepare_java(invocation: Invocation) -> LaunchConfig:
    if invocation.options[-1:] == ("-jar",) and not _has_main_class(invocation):
        raise invocation.make_error(
            f"{invocation.script} is not a runnable jar: it names no Main-Class. Mapper and Reducer classes are not "
            "supported; give a program that reads standard input, as in `java -cp my.jar com.example.Count`."
        )
    # By default the JVM writes to /tmp, which a sandbox may not allow.
    return LaunchConfig(
        invocation.require_interpreter("java"),
        ("-Djava.io.tmpdir=.", "-XX:-UsePerfData", *invocation.interpreter_arguments),
    )


def prepare_php(invocation: Invocation) -> LaunchConfig:
    # Warnings would otherwise be mixed into the output, as records.
    settings = ("-d", "display_errors=stderr", "-d", "log_errors=0")
    return LaunchConfig(invocation.require_interpreter("php"), (*settings, *invocation.interpreter_arguments))


def _has_main_class(invocation: Invocation) -> bool:
    try:
        with (
            zipfile.ZipFile(invocation.files / invocation.script_path) as jar,
            jar.open("META-INF/MANIFEST.MF") as manifest,
        ):
            return b"main-class:" in manifest.read(1 << 20).lower()
    except (zipfile.BadZipFile, KeyError, RuntimeError, zlib.error):
        return False
