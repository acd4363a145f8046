"""The plain pipeline, GNU parallel with sort, and the scripts alone."""

import shutil
from collections.abc import Callable
from itertools import groupby, pairwise
from pathlib import Path

from benchmarks.contenders import DirectoryContender, quote_words
from benchmarks.jobs import Job
from benchmarks.timing import CORES


def _build_mapper_command(job: Job) -> str:
    """With what the engines do for their mappers."""
    name = job.input().name
    before = "gzip -dc | " if "gzip" in name else "tr -d '\\r' | " if "crlf" in name else ""
    return before + (job.peer_mapper or job.mapper)


def _build_reducer_command(job: Job) -> str:
    return "awk -f aggregate.awk" if job.reducer == "aggregate" else job.peer_reducer or job.reducer or ""


def _build_sort_command(job: Job) -> str:
    return f"LC_ALL=C sort -s -S 2G -t '\t' {job.sort_options}"


def build_pipeline(job: Job, output: str) -> str:
    files = sorted(job.input().iterdir())
    source = f"exec < {quote_words(files[0])};" if len(files) == 1 else f"cat {quote_words(job.input())}/* |"
    stages = [
        _build_mapper_command(job),
        *([_build_sort_command(job), _build_reducer_command(job)] if job.reducers else []),
    ]
    return f"{source} {' | '.join(stages)} > {output}"


class Pipeline(DirectoryContender):
    def prepare(self, job: Job) -> Callable[[], object]:
        script = f"mkdir out; {build_pipeline(job, 'out/part-0')}"
        return lambda: self.run_shell(script)


class Parallel(DirectoryContender):
    """The mapper and a sort on each core; a merge feeds one reducer."""

    def prepare(self, job: Job) -> Callable[[], object]:
        files = sorted(job.input().iterdir())
        block_command = (
            f"{_build_mapper_command(job)} | {_build_sort_command(job)} > out/run-{{#}}"
            if job.reducers
            else f"{_build_mapper_command(job)} > out/part-{{#}}"
        )
        input_options = f"--pipepart -a {quote_words(files[0])} --block -1 {quote_words(block_command)}"
        if len(files) > 1:
            input_options = f"-X {quote_words('cat {} | ' + block_command)} ::: {quote_words(job.input())}/*"
        merge = (
            f"; {_build_sort_command(job)} -m out/run-* | {_build_reducer_command(job)} > out/part-0"
            if job.reducers
            else ""
        )
        return lambda: self.run_shell(f"mkdir out; parallel --will-cite -j {CORES} {input_options}{merge}")


class ScriptsAlone(DirectoryContender):
    """The limit: the mapper on every core, then the reducers on input that is already sorted. Nothing is kept."""

    def prepare(self, job: Job) -> Callable[[], object]:
        shutil.rmtree(self.directory / "ready", ignore_errors=True)
        mapper, chunk_count = (
            job.peer_mapper or job.mapper,
            CORES if job.reducers != 1 or _get_input_size(job) > 1 << 20 else 1,
        )
        self.run_shell(f"mkdir ready; cat {quote_words(job.input())}/* | gzip -dcf | tr -d '\\r' > ready/all")
        self.run_shell(f"split -n l/{chunk_count} ready/all ready/map-")
        stages = [("map", mapper)]
        if job.reducers and job.reducer != "aggregate":
            self.run_shell(f"{mapper} < ready/all | {_build_sort_command(job)} > ready/sorted")
            _cut_between_keys(self.directory / "ready/sorted", job.reducers)
            stages.append(("reduce", _build_reducer_command(job)))
        # `grep` stops at its first match when it writes to /dev/null.
        sink = ("ready/out-$(basename $1)" if not job.reducers else "/dev/null") + " 2> /dev/null"
        script = "; ".join(
            f"printf '%s\\n' ready/{stage}-* | xargs -P {CORES} -n 1 sh -c "
            f"{quote_words(f'exec {command} < $1 > {sink}')} sh"
            for stage, command in stages
        )
        return lambda: self.run_shell(script)

    def list_parts(self) -> None:
        return None


def _get_input_size(job: Job) -> int:
    return sum(file.stat().st_size for file in job.input().iterdir())


def _cut_between_keys(path: Path, count: int) -> None:
    size = path.stat().st_size
    with path.open("rb") as file:
        cuts = [0]
        for number in range(1, count):
            file.seek(max(cuts[-1], size * number // count))
            position = file.tell() + len(file.readline())
            _, lines = next(groupby(file, key=lambda line: line.partition(b"\t")[0]), (None, iter(())))
            cuts.append(position + sum(map(len, lines)))
        for number, (start, end) in enumerate(pairwise([*cuts, size])):
            file.seek(start)
            path.with_name(f"reduce-{number}").write_bytes(file.read(end - start))
