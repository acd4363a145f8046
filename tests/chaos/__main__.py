"""`make chaos`: many jobs under random kills, pauses and restarts. Fails if anything is lost or left."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401 - clears the caller's AWS and mapmill settings
from tests.chaos.installation import SETUPS
from tests.chaos.run import run_chaos

parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--jobs", type=int, default=1000, help="on each set-up")
parser.add_argument("--set-up", choices=SETUPS, help="default: both")
arguments = parser.parse_args()

has_failed = False
for setup in [arguments.set_up] if arguments.set_up else SETUPS:
    directory = Path(tempfile.mkdtemp(prefix="mapmill-chaos-")).resolve()
    print(f"Running in {directory}, which keeps the logs if anything is wrong.", flush=True)
    report = run_chaos(directory, setup, arguments.seed, arguments.jobs)
    print(report, end="\n\n", flush=True)
    if report.is_clean:
        shutil.rmtree(directory)
    has_failed |= not report.is_clean
sys.exit(has_failed)
