"""How soon a cancel takes effect, and how soon work goes on after everything was killed."""

import signal
from functools import partial

import psutil

from benchmarks.contenders.service import Mapmill, start_service
from benchmarks.timing import CORES, Options, measure_seconds, print_row, print_table
from mapmill import Job
from tests.support.processes import find_by_command_line, has_exited, list_process_tree, send_signal
from tests.support.waiting import wait_until

_ROUNDS = 5


def run_suite(options: Options) -> None:
    print_table("Stopping and resuming", ["What", f"Seconds, worst of {_ROUNDS}"])
    with start_service(options.scratch / "home") as mapmill:
        for what, measure in (
            ("From a cancel until no process of the job is left", _time_cancel),
            ("From `kill -9` of everything until the scripts run again", _time_restart),
        ):
            print_row(what, max(measure(mapmill) for _ in range(_ROUNDS)))


def _submit_endless_job(mapmill: Mapmill) -> Job:
    mapper = "sh -c 'setsid sleep 3600 & sleep 3600'"
    return mapmill.client.submit({"input": ["warm-up.txt"] * CORES, "mapper": mapper})


def _wait_for_sleep_processes(mapmill: Mapmill) -> list[psutil.Process]:
    """Once every task has started its child and its daemon."""

    def find_sleep_processes() -> list[psutil.Process]:
        processes = [
            process
            for process in find_by_command_line(list_process_tree(mapmill.service.process), "sleep 3600")
            if _is_sleep(process)
        ]
        return processes if len(processes) == 2 * CORES else []

    return wait_until(find_sleep_processes)


def _is_sleep(process: psutil.Process) -> bool:
    return not has_exited(process) and process.name() == "sleep"


def _time_cancel(mapmill: Mapmill) -> float:
    job = _submit_endless_job(mapmill)
    sleepers = _wait_for_sleep_processes(mapmill)
    return measure_seconds(lambda: (job.cancel(), wait_until(lambda: all(map(has_exited, sleepers)))))


def _time_restart(mapmill: Mapmill) -> float:
    job = _submit_endless_job(mapmill)
    _wait_for_sleep_processes(mapmill)
    kill = partial(send_signal, list_process_tree(mapmill.service.process), signal.SIGKILL)
    seconds = measure_seconds(lambda: (kill(), mapmill.service.start(), _wait_for_sleep_processes(mapmill)))
    job.cancel()
    return seconds
