"""JavaScript. A file that only defines `map` or `reduce` runs on the embedded V8; any other on Node.js."""

import functools
import importlib.util
import re
from pathlib import Path

from mapmill_jobs.runtimes.compiler_runner import ToolResult, inspect_script
from mapmill_jobs.runtimes.interpreter_discovery import get_service_python
from mapmill_jobs.runtimes.invocation import LAUNCHERS_DIRECTORY, Invocation, LaunchConfig

_COMMENT_OR_STRING = re.compile(r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|("(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?)""")
_DEFINITION = re.compile(
    r"\bfunction[\s*]+(?:map|reduce)\b|(?:\b(?:exports|this)\.|(?<![\w$.]))(?:map|reduce)\s*=(?![=>])"
    r"|\bexports\s*=\s*\{\s*(?:map|reduce)\b"
)
_FUNCTION_REFERENCE = re.compile(r"(?<![\w$.])(?:map|reduce)\b")
_READS_INPUT = re.compile(r"\bstdin\b")
_LOADS_MODULES = re.compile(r"\brequire\s*\(|\bimport\b")
# The name of a function that takes three parameters, as `map` and `reduce` do.
_THREE_PARAMETER_FUNCTION = re.compile(
    r"\b(\w++)\s*+(?:=\s*+(?:function\s*+)?)?\((?:\s*+\w++\s*+,){2}\s*+\w++\s*+\)\s*+(?:=>|\{)"
)


def prepare_launch(invocation: Invocation) -> LaunchConfig:
    function_name = "map" if invocation.role == "mapper" else "reduce"
    if not _is_console_style(invocation):
        if not any(
            pattern.search(_strip_comments_and_strings(invocation)) for pattern in (_READS_INPUT, _LOADS_MODULES)
        ):
            _reject_misnamed_function(invocation, function_name)
        return LaunchConfig(invocation.require_interpreter("node"), invocation.interpreter_arguments)
    functions = _inspect_functions(invocation)
    if functions.get(function_name) != "Function":
        parameters = "key, value, context" if function_name == "map" else "key, values, context"
        raise invocation.make_error(
            f"{invocation.script} is the {invocation.role}, "
            f"but defines no ordinary function {function_name}({parameters}). "
            "Define one at the top level; it cannot be async or a generator."
        )
    if "reduce" not in functions:
        _reject_misnamed_function(invocation, "reduce")
    return _build_v8_launch(
        (function_name, invocation.script_path, *invocation.arguments),
        needs_offsets=function_name == "map",
        defines_reduce="reduce" in functions,
    )


def check_invocation(invocation: Invocation) -> None:
    node = prepare_launch(invocation).program
    if invocation.source is not None and not _is_console_style(invocation):
        _reject_syntax_error(invocation, inspect_script(invocation, LaunchConfig(node, ("--check",))))


def _strip_comments_and_strings(invocation: Invocation) -> str:
    text = (invocation.source or b"").decode(errors="replace")
    return _COMMENT_OR_STRING.sub(lambda match: '""' if match[1] else " ", text)


def _reject_misnamed_function(invocation: Invocation, expected_name: str) -> None:
    """Reject a function named like `mapper` or `Reduce`: the job would succeed without running it."""
    code = _strip_comments_and_strings(invocation)
    for name in _THREE_PARAMETER_FUNCTION.findall(code):
        if expected_name in name.lower() and len(re.findall(rf"\b{name}\b", code)) == 1:
            raise invocation.make_error(
                f"{invocation.script} defines the function {name}, which nothing would call. "
                f"Name it {expected_name}, or remove it."
            )


def _is_console_style(invocation: Invocation) -> bool:
    code = _strip_comments_and_strings(invocation)
    remaining_code, definition_count = _DEFINITION.subn("", code)
    if not definition_count:
        return False
    # A Node.js script that has such a function must also read its input, and call the function.
    return not (
        _FUNCTION_REFERENCE.search(remaining_code) and (_READS_INPUT.search(code) or _LOADS_MODULES.search(code))
    )


def _inspect_functions(invocation: Invocation) -> dict[str, str]:
    """Map `map` and `reduce`, where defined, to their constructor names: Function, AsyncFunction..."""
    result = inspect_script(invocation, _build_v8_launch(("inspect",)))
    if result.status:
        _reject_syntax_error(invocation, result)
        # Top-level code may need the job's variables. If it fails in a task too, it is diagnosed there.
        return dict.fromkeys(re.findall("map|reduce", " ".join(_find_definitions(invocation))), "Function")
    return dict(re.findall(r"(?m)^(map|reduce)\t(\w+)$", result.output))


def _find_definitions(invocation: Invocation) -> list[str]:
    return _DEFINITION.findall((invocation.source or b"").decode(errors="replace"))


def _reject_syntax_error(invocation: Invocation, result: ToolResult) -> None:
    # JSON.parse and the like throw a SyntaxError too, but from a running script.
    script_frame = re.search(r"(?m)^    at (?!.*\bnode:)", result.output)
    message = re.search(r"(?m)^SyntaxError: (.*)", result.output)
    if result.status and message and not script_frame:
        line = re.search(rf"{re.escape(invocation.script or '')}:(\d+)", result.output)
        raise invocation.make_syntax_error(int(line[1]) if line else None, message[1])


def _build_v8_launch(
    arguments: tuple[str, ...], needs_offsets: bool = False, defines_reduce: bool = False
) -> LaunchConfig:
    return LaunchConfig(
        get_service_python(),
        ("-IS", str(LAUNCHERS_DIRECTORY / "v8.py"), str(_find_mini_racer_directory()), *arguments),
        read_only=(LAUNCHERS_DIRECTORY, _find_mini_racer_directory()),
        needs_offsets=needs_offsets,
        defines_reduce=defines_reduce,
    )


@functools.cache
def _find_mini_racer_directory() -> Path:
    package = importlib.util.find_spec("py_mini_racer")
    assert package and package.origin
    return Path(package.origin).parent
