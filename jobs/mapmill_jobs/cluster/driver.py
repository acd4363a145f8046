"""The Ray driver: a process that turns each call from its worker into one Ray task, and relays its events."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from mapmill_jobs.cluster.connection import PickledPayload
from mapmill_jobs.cluster.remote_function import run_payload


class Driver:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._loop = asyncio.new_event_loop()
        # The engine retries a lost task under a new attempt number, so that its counters count once.
        self._remote_function: Any = ray.remote(max_retries=0)(run_payload)
        self._running_calls: dict[int, tuple[Any, asyncio.Task[None]]] = {}

    def run(self, address: str) -> None:
        self._start_essential_thread(self._receive_commands)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            self._send_message("refused", str(error))
            return
        self._start_essential_thread(self._watch_nodes)
        self._loop.run_forever()

    def _start_essential_thread(self, target: Callable[[], None]) -> None:
        """When `target` returns, the process exits, and Ray then cancels its tasks."""

        def run_then_exit() -> None:
            try:
                target()
            finally:
                os._exit(0)

        threading.Thread(target=run_then_exit, daemon=True).start()

    def _receive_commands(self) -> None:
        while True:
            kind, *arguments = self._connection.recv()
            handler: Callable[..., None] = self._start_call if kind == "call" else self._cancel_call
            self._loop.call_soon_threadsafe(handler, *arguments)

    def _watch_nodes(self) -> None:
        while True:
            live_nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
            slot_count = sum(int(node["Resources"].get("CPU", 0)) for node in live_nodes)
            self._loop.call_soon_threadsafe(self._send_message, "nodes", len(live_nodes), slot_count)
            time.sleep(1)

    def _start_call(self, call_id: int, payload: PickledPayload, node_id: str | None) -> None:
        remote_function = self._remote_function
        if node_id:
            # It uses a slot like any other task. For a task with no CPU, Ray would start a new, cold process.
            strategy = NodeAffinitySchedulingStrategy(node_id, soft=False)
            # Retries are needed because Ray may assign it to a process that a cancellation is about to kill.
            remote_function = remote_function.options(scheduling_strategy=strategy, max_retries=3)
        stream = remote_function.remote(payload)
        self._running_calls[call_id] = stream, self._loop.create_task(self._relay_events(call_id, stream))

    def _cancel_call(self, call_id: int) -> None:
        if call_id in self._running_calls:
            # This kills the process and its scripts.
            ray.cancel(self._running_calls[call_id][0], force=True)

    async def _relay_events(self, call_id: int, stream: Any) -> None:
        failure = None
        try:
            async for events in stream:
                self._send_message("news", call_id, await events)
        except Exception as error:
            failure = f"Ray lost the task: {str(error).strip()[-500:]}"
            # The task may still be running, if only its events were lost.
            self._cancel_call(call_id)
        finally:
            del self._running_calls[call_id]
            self._send_message("ended", call_id, failure)

    def _send_message(self, *message: object) -> None:
        with suppress(OSError):
            self._connection.send(message)


if __name__ == "__main__":
    Driver(Connection(int(sys.argv[2]))).run(sys.argv[1])
