import os
import signal
import threading
import time
from contextlib import closing
from functools import partial

import pytest

from mapmill_jobs.core.errors import CancelledError, TaskLostError
from mapmill_jobs.execution.task_process import TaskProcess


def report_and_sleep(report):
    report("started")
    time.sleep(100)


def kill_own_process(report):
    os.kill(os.getpid(), signal.SIGKILL)


def report_word(word, report):
    report(word)
    return os.getpid()


def ignore_event(event):
    pass


def test_a_small_job_runs_while_a_large_one_fills_every_slot(pool):
    started = threading.Semaphore(0)
    with pool.create_runner() as large, pool.create_runner() as small:
        futures = [large.submit(report_and_sleep, lambda event: started.release()) for _ in range(9)]
        assert started.acquire(timeout=30) and started.acquire(timeout=30)

        assert small.submit(partial(report_word, "hello"), ignore_event).result(timeout=30) != os.getpid()
        assert not started.acquire(blocking=False)

        large.stop()
        assert {type(future.exception(timeout=30)) for future in futures} == {CancelledError}
        assert isinstance(large.submit(report_and_sleep, ignore_event).exception(), CancelledError)


def test_pool_replaces_dead_processes(pool):
    events = []
    with pool.create_runner() as runner:
        for _ in range(5):
            with pytest.raises(TaskLostError):
                runner.submit(kill_own_process, ignore_event).result()
        runner.submit(partial(report_word, "still here"), events.append).result()
    assert events == ["still here"]


@pytest.mark.parametrize("error_type", [EOFError, ConnectionRefusedError])
def test_task_runs_if_fork_server_dies_during_process_start(monkeypatch, error_type):
    def fail_once(_):
        monkeypatch.undo()
        raise error_type

    monkeypatch.setattr("multiprocessing.forkserver.connect_to_new_process", fail_once)
    with closing(TaskProcess("forkserver")) as process:
        assert process.run(partial(report_word, "hello"), ignore_event) != os.getpid()
