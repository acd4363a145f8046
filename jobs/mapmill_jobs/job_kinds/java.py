"""Java programs, which run as shell commands do."""

from mapmill_jobs.job_kinds.shell import ProgramKind

KIND = ProgramKind()
