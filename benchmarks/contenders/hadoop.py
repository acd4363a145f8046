"""Hadoop Streaming in local mode, tuned: a task on each core, one split for each, and a large sort buffer."""

from collections.abc import Callable

from benchmarks.contenders import PYTHON, DirectoryContender, quote_words
from benchmarks.jobs import Job
from benchmarks.peers import hadoop
from benchmarks.timing import CORES


class Hadoop(DirectoryContender):
    def prepare(self, job: Job) -> Callable[[], object]:
        size = sum(file.stat().st_size for file in job.input().iterdir())
        tuning = {
            "mapreduce.local.map.tasks.maximum": CORES,
            "mapreduce.local.reduce.tasks.maximum": CORES,
            "mapreduce.task.io.sort.mb": 400 if size > 1 << 20 else 1,
            "fs.local.block.size": max(1 << 20, size // CORES + 1),
        }
        commands = {
            "-mapper": job.peer_mapper or job.mapper,
            "-reducer": job.peer_reducer or job.reducer,
            "-combiner": job.combiner,
        }
        flags = ["-input", str(job.input()), "-output", str(self.output), "-numReduceTasks", str(job.reducers)]
        flags += [
            word for flag, command in commands.items() if command for word in (flag, command.replace("python3", PYTHON))
        ]
        (scratch := self.directory / "scratch").mkdir(exist_ok=True)
        properties = tuning | job.hadoop_tuning | job.properties
        script = quote_words(*hadoop.build_command(flags, scratch, properties, ["-Xmx6g", "-XX:+UseParallelGC"]))
        return lambda: self.run_shell(script)
