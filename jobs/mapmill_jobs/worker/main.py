"""The worker's process: `mapmill worker`, and the child of `mapmill serve`."""

import logging
import signal
import time
from contextlib import nullcontext, suppress
from queue import Empty, SimpleQueue

from mapmill_jobs.application.backend import Backend
from mapmill_jobs.cluster.connection import ClusterConnection
from mapmill_jobs.config.log_setup import set_up_logging
from mapmill_jobs.config.settings import Settings, read_settings
from mapmill_jobs.core.errors import StartupError
from mapmill_jobs.execution.memory_limit import MemoryLimit
from mapmill_jobs.execution.process_pool import ProcessPool
from mapmill_jobs.worker.factory import start_worker

log = logging.getLogger(__name__)


def run_worker(settings: Settings | None = None) -> None:
    """Run until SIGTERM or SIGINT, then drain for up to `drain_seconds` or until a second signal."""
    # Unlike an Event, this is safe to use from a signal handler.
    signals: SimpleQueue[int] = SimpleQueue()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda signal_number, _: signals.put(signal_number))
    try:
        settings = settings or read_settings()
        set_up_logging(settings)
        backend = Backend(settings, create_first_user=False)
        address = settings.ray_address
        connection = ClusterConnection(address, has_bucket=bool(backend.store.bucket)) if address else nullcontext()
    except StartupError as error:
        raise SystemExit(str(error)) from None

    memory_limit = MemoryLimit(settings.worker_memory_bytes, settings.task_memory_bytes)
    with (
        backend,
        ProcessPool(settings.slots, memory_limit=memory_limit) as pool,
        connection as cluster,
        start_worker(backend, pool, cluster) as worker,
    ):
        sandbox = backend.host.sandbox
        log.info("Worker started.", extra={"worker": worker.id, "slots": settings.slots, "sandbox": sandbox.name})
        if not sandbox.confines:
            log.warning("This worker has no sandbox, so it runs only administrators' jobs. See `mapmill doctor`.")
        while not _wait_for_signal(signals, 0.5):
            pass
        log.info("Worker is draining.", extra={"worker": worker.id})
        worker.drain()
        deadline = time.monotonic() + settings.drain_seconds
        while not worker.is_idle and time.monotonic() < deadline and not _wait_for_signal(signals, 0.02):
            pass
    log.info("Worker stopped.", extra={"worker": worker.id})


def _wait_for_signal(signals: SimpleQueue[int], timeout_seconds: float) -> bool:
    """Keep `timeout_seconds` short: a signal delivered to another thread does not wake this one."""
    with suppress(Empty):
        return bool(signals.get(timeout=timeout_seconds))
    return False
