"""The Linux system calls that Python has no function for, or that a filter names."""

import ctypes
import os
import struct

MACHINE = os.uname().machine
SUPPORTED_MACHINES = ("x86_64", "aarch64")
CLONE_PARENT, CLONE_NEWNS, CLONE_NEWUSER = 0x8000, 0x20000, 0x10000000
PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 4, 36, 38
CAPABILITY_VERSION = 0x20080522
MFD_CLOEXEC = 1
LANDLOCK_CREATE_RULESET_VERSION = 1
# The first Landlock ABI version that supports each feature.
ABI_REFER, ABI_TRUNCATION, ABI_SIGNALS, ABI_UNIX_SOCKETS = 2, 3, 6, 9

# In the order of SUPPORTED_MACHINES. None where an architecture has only the call's successor.
_NUMBER_TABLE: dict[str, tuple[int | None, int | None]] = {
    "add_key": (248, 217),
    "bpf": (321, 280),
    "capset": (126, 91),
    "chmod": (90, None),
    "chown": (92, None),
    "clone": (56, 220),
    "clone3": (435, 435),
    "connect": (42, 203),
    "fallocate": (285, 47),
    "fanotify_init": (300, 262),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "fcntl": (72, 25),
    "fgetxattr": (193, 10),
    "flistxattr": (196, 13),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "futimesat": (261, None),
    "getxattr": (191, 8),
    "inotify_add_watch": (254, 27),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "ioprio_set": (251, 30),
    "keyctl": (250, 219),
    "kill": (62, 129),
    "landlock_add_rule": (445, 445),
    "landlock_create_ruleset": (444, 444),
    "landlock_restrict_self": (446, 446),
    "lchown": (94, None),
    "lgetxattr": (192, 9),
    "link": (86, None),
    "linkat": (265, 37),
    "listxattr": (194, 11),
    "llistxattr": (195, 12),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "memfd_create": (319, 279),
    "mount": (165, 40),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "msgctl": (71, 187),
    "msgget": (68, 186),
    "msgrcv": (70, 188),
    "msgsnd": (69, 189),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "perf_event_open": (298, 241),
    "pidfd_getfd": (438, 438),
    "pidfd_send_signal": (424, 424),
    "prctl": (157, 167),
    "prlimit64": (302, 261),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "removexattr": (197, 14),
    "request_key": (249, 218),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
    "seccomp": (317, 277),
    "semctl": (66, 191),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "setns": (308, 268),
    "setpgid": (109, 154),
    "setpriority": (141, 140),
    "setsid": (112, 157),
    "setxattr": (188, 5),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "shmget": (29, 194),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "syslog": (103, 116),
    "tgkill": (234, 131),
    "tkill": (200, 130),
    "truncate": (76, 45),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
}


def get_syscall_numbers(machine: str) -> dict[str, int]:
    column = SUPPORTED_MACHINES.index(machine)
    return {name: number for name, row in _NUMBER_TABLE.items() if (number := row[column]) is not None}


NUMBERS = get_syscall_numbers(MACHINE) if MACHINE in SUPPORTED_MACHINES else {}

_libc = ctypes.CDLL(None, use_errno=True)


def invoke_syscall(name: str, *arguments: int | bytes | None) -> int:
    return _call_libc(_libc.syscall, NUMBERS[name], *arguments)


def prctl(option: int, value: int) -> None:
    _call_libc(_libc.prctl, option, value, 0, 0, 0)


def create_memory_file(name: bytes) -> int:
    """Return a descriptor. A Python that was built against an old libc, as conda's is, lacks `os.memfd_create`."""
    return invoke_syscall("memfd_create", name, MFD_CLOEXEC)


def drop_privileges() -> None:
    """Drop all capabilities permanently: not even root regains any through exec."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    invoke_syscall("capset", struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24))


def get_landlock_abi() -> int:
    return invoke_syscall("landlock_create_ruleset", None, 0, LANDLOCK_CREATE_RULESET_VERSION)


def _call_libc(function: "ctypes._NamedFuncPointer", *arguments: int | bytes | None) -> int:
    result: int = function(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments))
    if result < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, os.strerror(error_number))
    return result
