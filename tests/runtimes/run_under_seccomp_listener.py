"""Runs its arguments as a command, under a seccomp listener.

WSL's init does the same with mirrored networking: the listener stays open, and descendants inherit its filter.
"""

import subprocess
import sys

from mapmill_jobs.sandbox.monitor import seccomp, syscalls

syscalls.prctl(syscalls.PR_SET_NO_NEW_PRIVS, 1)
seccomp.install_filter_with_listener(seccomp.match_any(seccomp.ALLOW), 1)
sys.exit(subprocess.call(sys.argv[1:]))
