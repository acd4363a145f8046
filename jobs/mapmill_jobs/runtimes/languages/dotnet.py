"""C# and F#: assemblies on mono or dotnet, and sources where there is a compiler."""

import json
import mmap
import re
import shutil
from pathlib import Path, PurePosixPath

from mapmill_jobs.core.errors import Diagnosis, JobError
from mapmill_jobs.runtimes.compiler_runner import run_tool
from mapmill_jobs.runtimes.file_installation import BUILD_DIRECTORY_NAME
from mapmill_jobs.runtimes.interpreter_discovery import InstalledProgram, locate_program
from mapmill_jobs.runtimes.invocation import Invocation, LaunchConfig
from mapmill_jobs.runtimes.source_normalization import normalize_source, read_source_line

_COMPILE_TIMEOUT_SECONDS = 120
# Runs on whichever version of .NET is installed.
_RUNTIME_CONFIG = {
    "runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "3.0.0"}, "rollForward": "LatestMajor"}
}
_COMPILER_ERROR = re.compile(r"^(?:(.+?)\((\d+),\d+\): )?error (CS\d+: .*)", re.MULTILINE)


def prepare_launch(invocation: Invocation) -> LaunchConfig:
    match _get_extension(invocation):
        case ".cs":
            return _compile_csharp(invocation)
        case ".fsx":
            return _prepare_fsharp(invocation)
        case "":
            runtime = "mono" if invocation.language == "mono" else "dotnet"
            return LaunchConfig(invocation.require_interpreter(runtime), invocation.interpreter_arguments)
    return _prepare_assembly(invocation, invocation.script_path, invocation.options)


def check_invocation(invocation: Invocation) -> None:
    if _get_extension(invocation) != ".cs":
        prepare_launch(invocation)
    elif not (_find_roslyn_compiler() or _find_mono_compiler()):
        raise invocation.make_missing_runtime_error("csharp", "a C# compiler")


def _get_extension(invocation: Invocation) -> str:
    return PurePosixPath(invocation.script or "").suffix.lower()


def _prepare_assembly(invocation: Invocation, name: str, options: tuple[str, ...] = ()) -> LaunchConfig:
    path = invocation.files / name
    if not _contains_bytes(path, b"BSJB"):
        raise invocation.make_error(
            f"{name} is not a .NET assembly, and native Windows programs cannot run here. "
            "Ship the .dll that was built beside it, its source, or a build for this system."
        )
    has_runtime_config = path.with_suffix(".runtimeconfig.json").exists()
    needs_dotnet = has_runtime_config or _contains_bytes(path, b".NETCoreApp,")
    if not needs_dotnet and (mono := locate_program("mono")):
        # With --debug, a stack trace has line numbers.
        return LaunchConfig(
            mono, ("--debug", *(options if invocation.language == "mono" else ()), name, *invocation.arguments)
        )
    dotnet = locate_program("dotnet")
    if dotnet is None:
        raise invocation.make_missing_runtime_error("dotnet" if needs_dotnet else "mono")
    config = () if has_runtime_config else ("--runtimeconfig", _write_runtime_config(invocation))
    return LaunchConfig(dotnet, ("exec", *config, name, *invocation.arguments), {"DOTNET_ROLL_FORWARD": "Major"})


def _contains_bytes(path: Path, marker: bytes) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(marker) >= 0


def _write_runtime_config(invocation: Invocation) -> str:
    path = invocation.create_build_directory("dotnet") / "any.runtimeconfig.json"
    path.write_text(json.dumps(_RUNTIME_CONFIG))
    return str(path.relative_to(invocation.files))


def _prepare_fsharp(invocation: Invocation) -> LaunchConfig:
    options = ("--nologo", "--utf8output", "--debug+", "--exec", invocation.script_path, *invocation.arguments)
    if (dotnet := locate_program("dotnet")) and (fsi := _find_newest_version(dotnet, "sdk/*/FSharp/fsi.dll")):
        return LaunchConfig(dotnet, ("exec", str(fsi), *options))
    raise invocation.make_missing_runtime_error("dotnet", "the .NET SDK")


def _find_newest_version(dotnet: InstalledProgram, pattern: str) -> Path | None:
    paths = dotnet.path.resolve().parent.glob(pattern)
    return max(paths, key=lambda path: [int(number) for number in re.findall(r"\d+", str(path))], default=None)


def _find_roslyn_compiler() -> LaunchConfig | None:
    """Use the SDK's compiler directly: a project build takes seconds and needs the network."""
    dotnet = locate_program("dotnet")
    compiler = dotnet and _find_newest_version(dotnet, "sdk/*/Roslyn/bincore/csc.dll")
    library = dotnet and _find_newest_version(dotnet, "packs/Microsoft.NETCore.App.Ref/*/ref/*")
    if not (dotnet and compiler and library):
        return None
    references = (f"-r:{path}" for path in sorted(library.glob("*.dll")))
    return LaunchConfig(dotnet, ("exec", str(compiler), "-nologo", "-debug:embedded", *references))


def _find_mono_compiler() -> LaunchConfig | None:
    mcs = locate_program("mcs")
    return LaunchConfig(mcs, ("-debug", "-r:System.Numerics")) if mcs and locate_program("mono") else None


def _compile_csharp(invocation: Invocation) -> LaunchConfig:
    assert invocation.script
    roslyn = _find_roslyn_compiler()
    compiler = roslyn or _find_mono_compiler()
    if compiler is None:
        raise invocation.make_missing_runtime_error("csharp", "a C# compiler")
    build_directory = invocation.create_build_directory("csharp")
    sources = [invocation.files / name for name in (invocation.script, *_list_library_sources(invocation))]
    if roslyn:
        # The implicit usings that a project file enables, and that newer sources rely on.
        usings = "System System.Collections.Generic System.IO System.Linq System.Threading.Tasks"
        sources.append(build_directory / "usings.cs")
        sources[-1].write_text("".join(f"global using {name};\n" for name in usings.split()))
    # The runtime looks for libraries beside the program.
    libraries = [
        shutil.copy(path, build_directory) for path in invocation.files.glob("*.dll") if _contains_bytes(path, b"BSJB")
    ]
    arguments = (
        "-optimize+",
        "-unsafe",
        "-out:program.exe",
        *(f"-r:{library}" for library in libraries),
        *map(str, sources),
    )
    result = run_tool(
        invocation,
        LaunchConfig(compiler.program, (*compiler.arguments, *arguments)),
        build_directory,
        _COMPILE_TIMEOUT_SECONDS,
    )
    if result.status:
        raise JobError(_diagnose_compile_error(invocation, result.output))
    if roslyn:
        (build_directory / "program.runtimeconfig.json").write_text(json.dumps(_RUNTIME_CONFIG))
    return _prepare_assembly(invocation, str((build_directory / "program.exe").relative_to(invocation.files)))


def _list_library_sources(invocation: Invocation) -> list[str]:
    """Return the sources in shipped directories, except those with a Main method and build output."""
    names = (path.relative_to(invocation.files) for path in sorted(invocation.files.glob("*/**/*.cs")))
    return [
        str(name)
        for name in names
        if str(name) != invocation.script
        and not {BUILD_DIRECTORY_NAME, "obj", "bin"}.intersection(name.parts)
        and not re.search(rb"\bMain\s*\(", normalize_source(invocation.files, str(name)) or b"")
    ]


def _diagnose_compile_error(invocation: Invocation, output: str) -> Diagnosis:
    # The compiler reports paths relative to its working directory.
    output = re.sub(r"(?m)^(\.\./)+", "", output)
    match = _COMPILER_ERROR.search(output)
    script, line = (match[1], int(match[2])) if match and match[1] else (invocation.script, None)
    location = f"{script}, line {line}" if line else script
    return Diagnosis(
        message=f"The {invocation.role} does not compile, at {location}: "
        f"{match[3] if match else 'the compiler failed'}",
        script=script,
        line=line,
        source=read_source_line(invocation.files, script, line) if script and line else None,
        stderr=output[-4000:],
    )
