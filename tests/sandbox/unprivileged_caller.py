"""Runs three scripts in the sandbox that its argument names, and prints each status and exceeded limit."""

import sys
from pathlib import Path

from mapmill_jobs.sandbox import Access, find_sandbox

home = Path("home").absolute()
(home / "task").mkdir(parents=True)
(home / "token").write_text("secret")
sandbox = find_sandbox([home], sys.argv[1])
for script in ("cat ../token", "echo exit 7 > own; chmod +x own; ./own", "mkdir -m 300 unlistable"):
    process = sandbox.start(["/bin/sh", "-c", script], home / "task", {}, Access())
    print(process.wait(), process.get_exceeded_limit())
