"""Diagnoses a script's failure from its exit status and standard error."""

import re
import signal
from pathlib import Path

from mapmill_jobs.core.errors import Diagnosis
from mapmill_jobs.runtimes.diagnosis.fixes import suggest_fix
from mapmill_jobs.runtimes.diagnosis.stack_traces import StackTrace, parse_stack_trace
from mapmill_jobs.runtimes.programs import Program
from mapmill_jobs.runtimes.source_normalization import read_source_line

_MAX_PARSED_LINES, _MAX_STDERR_LINES = 200, 40
_MAX_LINE_CHARACTERS, _MAX_STDERR_CHARACTERS, _MAX_CAUSE_CHARACTERS = 600, 4000, 300
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|[\0-\x08\x0b-\x1f\x7f-\x9f]")
_LAUNCHER_FRAME = re.compile(r'^  File ".*/launchers/python2\.py", .*\n(?:    .*\n)*', re.MULTILINE)
# Text that differs between two attempts with the same error: addresses, temporary names, process ids, times.
_VOLATILE_TEXT = re.compile(
    r"0x[0-9a-f]{7,}|\btmp[.\w]\w{7,}|(?i:(?<=pid )|(?<=pid=)|(?<=process ))\d+"
    r"|(?<=attempt_)\w+_\d+\b|\d\d:\d\d:\d\d[.,]\d+"
)
_ERROR_KEYWORD = re.compile(r"(?i)error|fail|cannot|can't|invalid|bad|no such|not found|denied|missing|expect|panic")
_SIGNAL_NAMES = {number.value: number.name for number in signal.Signals}


def diagnose_failure(
    program: Program, files_directory: Path, exit_status: int, stderr: str, task_directory: Path | None = None
) -> Diagnosis:
    """Return a diagnosis whose message is the same for every occurrence of an error, and omits `task_directory`."""
    lines = _clean_stderr(stderr, [files_directory, *([task_directory] if task_directory else [])])
    text = "".join(f"{line}\n" for line in lines)
    trace = parse_stack_trace(text, files_directory)
    signal_number = _get_signal_number(program, exit_status)
    # A killed script prints no stack trace, so any trace in stderr is from an error that it handled.
    if signal_number not in (None, signal.SIGABRT) and exit_status < 0:
        trace = None
    report = trace.text if trace else "\n".join(_select_last_message(lines, signal_number))
    script = (trace and trace.script) or program.script
    line = trace.line if trace else None
    return Diagnosis(
        message=_format_message(program, exit_status, signal_number, trace, report),
        fix=suggest_fix(
            program, files_directory, exit_status, None if trace and exit_status < 0 else signal_number, report
        ),
        script=script,
        line=line,
        source=read_source_line(files_directory, script, line) if script and line else None,
        stderr="\n".join(lines[-_MAX_STDERR_LINES:])[-_MAX_STDERR_CHARACTERS:],
        exit_status=exit_status,
    )


def diagnose_missing_command(
    program: Program,
    files_directory: Path,
    exit_status: int | None,
    stderr: str,
    report_line: str,
    task_directory: Path,
) -> Diagnosis:
    """Diagnose a script that continued after its shell wrote `report_line`, which need not be in `stderr`."""
    diagnosis = diagnose_failure(program, files_directory, 0, report_line, task_directory)
    stderr = diagnose_failure(program, files_directory, 0, stderr, task_directory).stderr
    return diagnosis.model_copy(update={"exit_status": exit_status, "stderr": stderr})


def _clean_stderr(stderr: str, directories: list[Path]) -> list[str]:
    text = _LAUNCHER_FRAME.sub("", _TERMINAL_CODE.sub("", stderr))
    path_forms = {
        form
        for directory in directories
        for form in (str(directory), str(directory.resolve()), directory.resolve().as_uri())
    }
    for path_form in sorted(path_forms, key=len, reverse=True):
        text = text.replace(f"{path_form}/", "").replace(path_form, ".")
    # Interpreters report a relative path such as ../lib/x in its absolute form.
    text = text.replace(f"{directories[0].resolve().parent}/", "../")
    lines = [line[:_MAX_LINE_CHARACTERS] for line in text.rstrip().split("\n") if not line.startswith("reporter:")]
    return lines[-_MAX_PARSED_LINES:]


def _get_signal_number(program: Program, exit_status: int) -> int | None:
    """A shell reports that a signal killed its last command with the status 128 plus the signal number."""
    if exit_status < 0:
        return -exit_status
    is_shell = Path(program.argv[0]).name in ("sh", "bash", "dash", "zsh", "ksh")
    return exit_status - 128 if is_shell and exit_status - 128 in _SIGNAL_NAMES else None


def _select_last_message(lines: list[str], signal_number: int | None) -> list[str]:
    if signal_number:
        # A runtime that runs out of memory prints that message, then its stack, and aborts.
        return [line for line in lines if re.search("(?i)out of memory|bad_alloc", line)][-1:]
    return [line for line in lines if line.strip()][-1:]


def _format_message(
    program: Program, exit_status: int, signal_number: int | None, trace: StackTrace | None, report: str
) -> str:
    subject = f"The {program.role}"
    if trace and trace.line:
        return f"{subject} failed at {trace.script}, line {trace.line}: {_normalize_cause(trace.cause)}"
    subject += f" {program.script}" if program.script else f" `{program.command[:200]}`"
    if trace:
        return f"{subject} failed: {_normalize_cause(trace.cause)}"
    if signal_number and report:
        return f"{subject} ran out of memory."
    if signal_number in _SIGNAL_NAMES:
        meaning = (signal.strsignal(signal_number) or "").split(":")[0].lower()
        return f"{subject} was ended by signal {_SIGNAL_NAMES[signal_number]} ({meaning})."
    exit_description = f"was ended by signal {signal_number}" if signal_number else f"exited with status {exit_status}"
    # A last line that contains digits is probably a log line, which differs between attempts.
    is_informative = not re.search(r"\d", report) or (
        _ERROR_KEYWORD.search(report) and not re.search(r"\d:\d\d", report)
    )
    return (
        f"{subject} {exit_description}: {_normalize_cause(report.strip())}"
        if report and is_informative
        else f"{subject} {exit_description}."
    )


def _normalize_cause(cause: str) -> str:
    cause = _VOLATILE_TEXT.sub("...", cause)
    return cause if len(cause) <= _MAX_CAUSE_CHARACTERS else cause[:_MAX_CAUSE_CHARACTERS] + "..."
