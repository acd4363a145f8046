"""Compiles rules about system calls into a seccomp filter."""

import ctypes
import errno
import struct
from collections.abc import Mapping

from . import syscalls

ALLOW = 0x7FFF0000
# The system call blocks until the monitor replies to its notification.
NOTIFY = 0x7FC00000

_ERRNO, _KILL = 0x00050000, 0x80000000
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_OFFSET, _MACHINE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_ENOSYS = 38
# Newer calls (fchmodat2, setxattrat, x32's and future ones) fail with ENOSYS, so programs use the older ones.
_MAX_SYSCALL_NUMBER = 451
_INSTRUCTION = struct.Struct("HBBI")


def make_errno_action(error_number: int) -> int:
    """Return an action that skips the call and reports `error_number`. 0 reports success."""
    return _ERRNO | error_number


def match_any(action: int) -> bytes:
    return _encode_instruction(_RETURN, action)


def match_argument(argument_index: int, *values: int, then: int, mask: int = 0xFFFFFFFF) -> bytes:
    """Match the low 32 bits of an argument. Rules are concatenated with +, and the first match applies."""
    rule = _encode_instruction(_LOAD, _ARGUMENTS_OFFSET + 8 * argument_index) + _encode_instruction(_AND, mask)
    return rule + b"".join(_encode_if_equal(value, match_any(then)) for value in values)


def compile_filter(rules: Mapping[str, bytes]) -> bytes:
    """Compile `rules`, keyed by system call name, to BPF. A call that matches no rule is allowed."""
    checks = (
        _encode_if_equal(syscalls.NUMBERS[name], rule + match_any(ALLOW))
        for name, rule in rules.items()
        if name in syscalls.NUMBERS
    )
    return b"".join(
        [
            # Another architecture's calls have different numbers, and would bypass the rules.
            _encode_instruction(_LOAD, _MACHINE_OFFSET),
            _encode_instruction(_IF_EQUAL, _AUDIT_ARCH[syscalls.MACHINE], skip_if_true=1),
            match_any(_KILL),
            _encode_instruction(_LOAD, _NUMBER_OFFSET),
            _encode_instruction(_IF_ABOVE, _MAX_SYSCALL_NUMBER, skip_if_false=1),
            match_any(make_errno_action(_ENOSYS)),
            *checks,
            match_any(ALLOW),
        ]
    )


def install_filter(program: bytes, flags: int = 0) -> int:
    """Filter this process and its descendants."""
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION.size, ctypes.addressof(instructions))
    return syscalls.invoke_syscall("seccomp", _SET_MODE_FILTER, flags, header)


def install_filter_with_listener(program: bytes, abi: int) -> int:
    """Install `program`, and return the descriptor that receives its notifications."""
    # _WAIT_KILLABLE stops signals from interrupting a call that the monitor is handling. It was added in
    # Linux 5.19, together with Landlock's ABI_REFER.
    flags = _NEW_LISTENER | (_WAIT_KILLABLE if abi >= syscalls.ABI_REFER else 0)
    try:
        return install_filter(program, flags)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        raise OSError(
            "an ancestor process holds the one seccomp listener that Linux allows "
            "(on WSL, remove networkingMode=mirrored from .wslconfig, or install bubblewrap)"
        ) from None


def _encode_if_equal(value: int, body: bytes) -> bytes:
    return _encode_instruction(_IF_EQUAL, value, skip_if_false=len(body) // _INSTRUCTION.size) + body


def _encode_instruction(opcode: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return _INSTRUCTION.pack(opcode, skip_if_true, skip_if_false, value)
