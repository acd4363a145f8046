"""The one function that Ray runs."""

import pickle
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import ray

from mapmill_jobs.cluster.connection import PickledPayload, TaskStarted
from mapmill_jobs.execution.task_process import TaskProcess

_EVENT_INTERVAL_SECONDS = 0.2

# Ray kills the direct children of a process that it ends. If those were the sandbox monitors, the scripts would
# survive, so payloads run one level down, in a task process like the pool's.
_idle_processes: list[TaskProcess] = []


def run_payload(payload: PickledPayload) -> Iterator[list[bytes]]:
    """Yield the events of `payload` in batches, because each yield is a message through Ray."""
    event_queue: SimpleQueue[bytes] = SimpleQueue()
    yield [pickle.dumps(TaskStarted(ray.get_runtime_context().get_node_id()))]
    process = _idle_processes.pop() if _idle_processes else TaskProcess("forkserver")
    done_event = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(process.run, payload, event_queue.put)
        future.add_done_callback(lambda _: done_event.set())
        is_done = False
        while not is_done:
            is_done = done_event.wait(_EVENT_INTERVAL_SECONDS)
            if events := [event_queue.get() for _ in range(event_queue.qsize())]:
                yield events
    if process.is_ready:
        _idle_processes.append(process)
    else:
        process.close()
    future.result()
