"""Times contenders side by side, and prints the results."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

CORES = len(os.sched_getaffinity(0))
# A run this long varies little, and is not repeated.
_LONG_SECONDS = 5


@dataclass(frozen=True)
class Options:
    scratch: Path
    repeats: int
    # Parts of the names of the jobs to run; and the contenders to run beside mapmill.
    only: list[str]
    against: list[str]
    scale: float

    def is_selected(self, name: str) -> bool:
        return not self.only or any(part in name for part in self.only)

    def scale_size(self, size: int) -> int:
        return max(round(size * self.scale), 1)


def measure_seconds(run: Callable[[], object]) -> float:
    # What an earlier run left unwritten must not slow this one.
    os.sync()
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def time_contenders(
    runs: Mapping[str, Callable[[], object]],
    repeats: int,
    clean_up: Callable[[str], object] = str,
    long_seconds: float = _LONG_SECONDS,
) -> dict[str, float]:
    """Return median seconds. The contenders alternate, and `clean_up` is called, untimed, before each run."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            if min(times[name], default=0) < long_seconds:
                _wait_for_idle_cpu()
                clean_up(name)
                times[name].append(measure_seconds(run))
    return {name: statistics.median(samples) for name, samples in times.items()}


def _wait_for_idle_cpu() -> None:
    """A contender can stay busy after its run, as Java's compiler does, and would slow the next one."""
    deadline = time.monotonic() + _LONG_SECONDS
    while psutil.cpu_percent(0.1) > 10 and time.monotonic() < deadline:
        pass


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|")
    sys.stdout.flush()


def print_table(title: str, columns: Iterable[str]) -> None:
    names = list(columns)
    print(f"\n### {title}\n")
    print_row(*names)
    print_row(*["---"] * len(names))


def format_ratio(one: float, other: float) -> str:
    return f"{one / other:.2f}×" if one < 10 * other else f"{one / other:.0f}×"
