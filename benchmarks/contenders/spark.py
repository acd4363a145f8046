"""Spark, already started and warm, with no Python of its own in the path of the data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.contenders import ENVIRONMENT, PYTHON, DirectoryContender
from benchmarks.jobs import Job
from benchmarks.timing import CORES


class Spark(DirectoryContender):
    def __init__(self, directory: Path, session: Any) -> None:
        super().__init__(directory)
        self._spark = session
        self._strings = session._jvm.org.apache.spark.sql.Encoders.STRING()
        for _ in range(2):
            self.prepare(Job("warm-up", data.generate_book, "cat", "cat"))()
            self.clear()

    def prepare(self, job: Job) -> Callable[[], object]:
        size = sum(file.stat().st_size for file in job.input().iterdir())
        context = self._spark.sparkContext._jsc
        context.hadoopConfiguration().set(
            "mapreduce.input.fileinputformat.split.minsize", str(max(1 << 20, size // CORES + 1))
        )

        def run() -> None:
            lines = self._pipe(context.textFile(str(job.input()), CORES), job.peer_mapper or job.mapper)
            (self._reduce(lines, job) if job.reducers else lines).saveAsTextFile(str(self.output))

        return run

    def _reduce(self, lines: Any, job: Job) -> Any:
        from pyspark.sql import DataFrame, functions

        def field(number: int) -> Any:
            leading = functions.substring_index("value", "\t", number)
            return leading if number == 1 else functions.substring_index(leading, "\t", -1)

        def as_lines(frame: Any) -> Any:
            return getattr(frame._jdf, "as")(self._strings).javaRDD()

        frame = DataFrame(self._spark._jsparkSession.createDataset(lines.rdd(), self._strings).toDF(), self._spark)
        if job.reducer == "aggregate":
            name = functions.substring(field(1), len("LongValueSum:") + 1, 1 << 30).alias("name")
            totals = frame.groupBy(name).agg(functions.sum(field(2).cast("long")).alias("total"))
            return as_lines(totals.select(functions.concat_ws("\t", "name", "total")))
        keys = [field(at).cast("long") if "n" in flags else field(at) for at, flags in enumerate(job.order or [""], 1)]
        order = [key.desc() if "r" in flags else key for key, flags in zip(keys, job.order or [""], strict=True)]
        shuffled = frame.repartition(job.reducers, field(1)).sortWithinPartitions(*order)
        return self._pipe(as_lines(shuffled), job.peer_reducer or job.reducer or "cat")

    def _pipe(self, lines: Any, command: str) -> Any:
        # Spark would copy stderr, a line at a time, to the terminal.
        script = f"cd {self.directory}; exec {command.replace('python3', PYTHON)} 2>> stderr"
        return lines.pipe(["/bin/sh", "-c", script], ENVIRONMENT)
