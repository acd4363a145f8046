"""What the steps of a finished workflow read and changed, including the steps of nested workflows."""

from collections.abc import Iterator
from dataclasses import dataclass

from mapmill_jobs.database.connection import AnyRow
from mapmill_jobs.database.lineage import Lineage
from mapmill_jobs.database.workflow_state import WorkflowRepository, WorkflowState
from mapmill_jobs.specs.workflow import WorkflowSpec
from mapmill_jobs.workflows.graph import WorkflowGraph
from mapmill_storage import is_within
from mapmill_storage.keys import get_parent_key

# The names of the nested workflows that contain a step, outermost first, and then the step's name.
StepAddress = tuple[str, ...]


@dataclass(frozen=True)
class StepPosition:
    """A step's position in the outermost workflow."""

    address: StepAddress = ()
    # The steps that it depends on, directly or not.
    after: frozenset[StepAddress] = frozenset()
    # A handler cleans up after one run of the workflow, so a resumed workflow runs it again.
    is_handler: bool = False

    @property
    def outermost(self) -> str:
        return self.address[0]

    def follows(self, other: "StepPosition") -> bool:
        return any(other.address[:length] in self.after for length in range(1, len(other.address) + 1))

    def get_child_position(self, graph: WorkflowGraph, name: str) -> "StepPosition":
        """Return the position of step `name` in the nested workflow at this position."""
        after = self.after | {(*self.address, ancestor) for ancestor in graph.ancestors[name]}
        return StepPosition((*self.address, name), after, self.is_handler or graph.nodes[name].is_handler)


@dataclass(frozen=True)
class PreviousJob:
    """A step whose job succeeded."""

    position: StepPosition
    # None once the job's row has been deleted.
    row: AnyRow | None
    lineage: Lineage

    @property
    def outputs(self) -> set[str]:
        return set(map(get_parent_key, self.lineage.wrote))

    def writes_key(self, key: str) -> bool:
        """A job that overwrites a directory also removes the old files there."""
        return key in self.lineage.wrote or key in self.lineage.removed

    def changes_key(self, key: str) -> bool:
        return self.writes_key(key)


@dataclass(frozen=True)
class PreviousRemoval:
    """A `move` or a `delete` that began."""

    position: StepPosition
    key: str
    moved_to: str | None
    is_finished: bool

    @property
    def outputs(self) -> set[str]:
        return {self.moved_to} if self.moved_to else set()

    def writes_key(self, key: str) -> bool:
        return any(is_within(key, output) for output in self.outputs)

    def removes_key(self, key: str) -> bool:
        return is_within(key, self.key)

    def changes_key(self, key: str) -> bool:
        return self.writes_key(key) or self.removes_key(key)


PreviousStep = PreviousJob | PreviousRemoval


class PreviousRun:
    def __init__(self, workflows: WorkflowRepository, row: AnyRow) -> None:
        self._workflows = workflows
        self.row = row
        # The intermediate outputs that were deleted when this workflow, or a nested one, succeeded.
        self.removed_outputs: set[str] = set()
        # In topological order.
        self.steps = list(self._iter_steps(row, StepPosition()))

    def list_jobs(self, outermost: str) -> list[PreviousJob]:
        return [step for step in self.steps if isinstance(step, PreviousJob) and step.position.outermost == outermost]

    def list_steps_before(self, job: PreviousJob) -> list[PreviousStep]:
        return [step for step in self.steps if job.position.follows(step.position)]

    def list_steps_not_before(self, job: PreviousJob) -> list[PreviousStep]:
        """Return the later and concurrent steps, and `job` itself: a Hive script may change a table it reads."""
        return [step for step in self.steps if not job.position.follows(step.position)]

    def _iter_steps(self, row: AnyRow, parent_position: StepPosition) -> Iterator[PreviousStep]:
        graph, cleared = WorkflowGraph(WorkflowSpec(**row.spec)), WorkflowState(**row.flow).cleared
        for step in self._workflows.get_steps(row):
            position, succeeded = (parent_position.get_child_position(graph, step.name), step.state == "succeeded")
            job = self._workflows.get_row(step.job) if step.job else None
            if job and succeeded and not step.output:
                self.removed_outputs.add(job.output)
            if job and job.flow:
                yield from self._iter_steps(job, position)
            elif step.name in cleared:
                yield PreviousRemoval(position, cleared[step.name], step.output, succeeded)
            elif step.job and succeeded:
                yield PreviousJob(position, job, Lineage(**((job and job.footprint) or {})))
