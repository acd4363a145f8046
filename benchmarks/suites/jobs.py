"""Every job on every contender."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from benchmarks import jobs
from benchmarks.contenders import Contender, quote_words
from benchmarks.contenders.hadoop import Hadoop
from benchmarks.contenders.service import start_service
from benchmarks.contenders.shell import Parallel, Pipeline, ScriptsAlone
from benchmarks.contenders.spark import Spark
from benchmarks.peers import spark
from benchmarks.timing import CORES, Options, format_ratio, print_row, print_table, time_contenders


def run_suite(options: Options) -> None:
    with ExitStack() as stack:
        scratch = options.scratch
        makers = {
            "spark": lambda: Spark(scratch / "spark", stack.enter_context(spark.open_session(scratch, CORES))),
            "hadoop": lambda: Hadoop(scratch / "hadoop"),
            "parallel": lambda: Parallel(scratch / "parallel"),
            "pipeline": lambda: Pipeline(scratch / "pipeline"),
            "scripts": lambda: ScriptsAlone(scratch / "scripts"),
        }
        peers = [name for name in makers if name in options.against]
        contenders: dict[str, Contender] = {"mapmill": stack.enter_context(start_service(scratch / "home"))}
        contenders |= {name: makers[name]() for name in peers}

        print_table("Seconds, and each as a multiple of mapmill's", ["Job", *contenders])
        times = {}
        for job in [jobs.TINY, *jobs.MAIN, *jobs.SHAPES]:
            if options.is_selected(job.name):
                seconds = times[job.name] = _time_job(job, contenders, options.repeats * (3 if job is jobs.TINY else 1))
                ours = seconds["mapmill"]
                print_row(
                    job.name, ours, *(f"{seconds[name]:.3g} ({format_ratio(seconds[name], ours)})" for name in peers)
                )
        for label, group in (("the four main jobs", jobs.MAIN), ("all large jobs", jobs.MAIN + jobs.SHAPES)):
            if all(job.name in times for job in group):
                means = {name: geometric_mean(times[job.name][name] for job in group) for name in contenders}
                print_row(
                    f"**Geometric mean of {label}**",
                    "",
                    *(format_ratio(means[name], means["mapmill"]) for name in peers),
                )


def _time_job(job: jobs.Job, contenders: dict[str, Contender], repeats: int) -> dict[str, float]:
    runs = {name: contender.prepare(job) for name, contender in contenders.items()}
    seconds = time_contenders(runs, repeats, clean_up=lambda name: contenders[name].clear())
    digests = {
        name: _compute_digest(parts) for name, each in contenders.items() if (parts := each.list_parts()) is not None
    }
    if len(set(digests.values())) > 1:
        raise SystemExit(f"The outputs of {job.name!r} differ: {digests}")
    for contender in contenders.values():
        contender.clear()
    return seconds


def _compute_digest(parts: list[Path]) -> str:
    """Of the lines in any order. Only Hadoop and mapmill add a tab to a line that has none."""
    if not any(part.stat().st_size for part in parts):
        raise SystemExit("A contender wrote nothing.")
    script = f"cat {quote_words(*parts)} | tr -d '\\t' | LC_ALL=C sort -S 2G | cksum"
    return subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], text=True).strip()
