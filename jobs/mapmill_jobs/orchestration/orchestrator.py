"""Runs a tick for each workflow that is due. Between ticks, a workflow uses no thread or slot."""

import logging
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from contextlib import suppress

from mapmill_jobs.core.errors import DatabaseUnavailableError, Diagnosis, LeaseLostError
from mapmill_jobs.database.connection import POLL_SECONDS
from mapmill_jobs.database.workflow_state import LeasedWorkflow, WorkflowRepository
from mapmill_jobs.orchestration.tick import WorkflowTick
from mapmill_jobs.specs.workflow import WorkflowSpec
from mapmill_jobs.workflows.graph import WorkflowGraph
from mapmill_storage import StoreUnavailableError

log = logging.getLogger(__name__)

# A tick takes milliseconds, unless it copies or deletes many files. Slow ticks do not count toward this limit.
MAX_CONCURRENT_TICKS = 2
_SLOW_TICK_SECONDS = 0.5
_MAX_CACHED_WORKFLOWS = 100
MAX_TICK_FAILURES = 3


class WorkflowOrchestrator:
    def __init__(
        self,
        workflows: WorkflowRepository,
        create_tick: Callable[[LeasedWorkflow, WorkflowGraph], WorkflowTick],
        wakeup: threading.Event,
    ) -> None:
        """Call `dispatch_due_workflows` whenever `wakeup` is set, and at least every second."""
        self._workflows, self._create_tick, self._wakeup = workflows, create_tick, wakeup
        # By workflow id, for the ticks in progress.
        self._tick_start_times: dict[str, float] = {}
        # Each workflow's state after its last tick, so that a tick's cost barely grows with the step count.
        self._cache: OrderedDict[str, tuple[LeasedWorkflow, WorkflowGraph]] = OrderedDict()
        self._failure_counts = Counter[str]()

    def dispatch_due_workflows(self) -> None:
        now, start_times = time.monotonic(), dict(self._tick_start_times)
        slow_ids = [
            workflow_id for workflow_id, start_time in start_times.items() if now - start_time > _SLOW_TICK_SECONDS
        ]
        if slow_ids:
            self._workflows.renew_leases(slow_ids)
        due_ids = [
            workflow_id for workflow_id in self._workflows.list_due_workflows() if workflow_id not in start_times
        ]
        for workflow_id in sorted(due_ids)[: MAX_CONCURRENT_TICKS - len(start_times) + len(slow_ids)]:
            self._tick_start_times[workflow_id] = now
            threading.Thread(target=self._run_tick_thread, args=(workflow_id,), name=workflow_id, daemon=True).start()

    def _run_tick_thread(self, workflow_id: str) -> None:
        try:
            self._run_tick(workflow_id)
        except Exception as error:
            is_outage = isinstance(error, DatabaseUnavailableError | StoreUnavailableError)
            log.error("Workflow will be tried again: %s", error, exc_info=not is_outage, extra={"job": workflow_id})
            time.sleep(POLL_SECONDS)
        finally:
            del self._tick_start_times[workflow_id]
            self._wakeup.set()

    def _run_tick(self, workflow_id: str) -> None:
        """An outage is retried without limit. Any other error fails the workflow after MAX_TICK_FAILURES ticks."""
        try:
            with suppress(LeaseLostError):
                previous, graph = self._cache.pop(workflow_id, (None, None))
                if not (workflow := self._workflows.acquire_lease(workflow_id, previous)):
                    return
                graph = graph or WorkflowGraph(WorkflowSpec(**workflow.spec))
                self._schedule_wakeup(self._create_tick(workflow, graph).run())
                self._cache[workflow_id] = workflow, graph
                if len(self._cache) > _MAX_CACHED_WORKFLOWS:
                    self._cache.popitem(last=False)
        except (DatabaseUnavailableError, StoreUnavailableError):
            raise
        except Exception as error:
            self._failure_counts[workflow_id] += 1
            if self._failure_counts[workflow_id] < MAX_TICK_FAILURES:
                raise
            log.exception("Workflow failed.", extra={"job": workflow_id})
            # The error's text is omitted: it may contain a secret, and the redaction may be what failed.
            message = f"Internal error ({type(error).__name__}), {MAX_TICK_FAILURES} times in a row."
            fix = "A worker's log has the cause. A rerun goes on from the steps that did not succeed."
            self._workflows.abort_workflow(workflow_id, Diagnosis(message=message, fix=fix))
        del self._failure_counts[workflow_id]

    def _schedule_wakeup(self, delay_seconds: float | None) -> None:
        """Set a timer for a short delay. Polling covers a longer one."""
        if delay_seconds is not None and delay_seconds < 10 * POLL_SECONDS:
            timer = threading.Timer(delay_seconds + 0.005, self._wakeup.set)
            timer.daemon = True
            timer.start()
