"""The costly steps as data: a commit and small JSON in, a commit and small JSON out. An executor runs them."""

from collections.abc import Iterable
from typing import Any, Protocol

from msgspec import Struct

from orchestrator.agents.call import Call, Record
from orchestrator.core.roles import Role
from orchestrator.engine.budget import StepMeter
from orchestrator.gates.after_edit import Edited, EditJob
from orchestrator.gates.reproductions import ReproductionJob, ReproductionResult
from orchestrator.gates.results import Expected, GateResult


class AgentJob(Struct, frozen=True):
    id: str
    """The same whenever this step is resumed, and no other step's."""
    commit: str
    call: Call
    message: str = ""
    """The message of the commit that holds the agent's edits."""
    footprint: tuple[str, ...] = ()
    """The leaf's paths and globs. An edit that they name is committed even if git ignores it."""


class Answer(Struct, frozen=True):
    output: dict[str, Any]
    commit: str
    """The job's own commit if nothing was edited."""
    left_out: str = ""
    """A short list of the edited files that the commit lacks."""
    refusal: str = ""
    """Why the leaf must stop: it needs an edit that cannot land."""
    secrets: str = ""
    """Which secrets were taken out of the edits."""


class GateJob(Struct, frozen=True):
    id: str
    commit: str
    commands: dict[str, str]
    leaf: int | None = None
    expected: dict[str, Expected] = {}
    once: bool = False
    """Whether each gate runs once, red or not."""
    timeout_s: float | None = None
    """With `once`: the time limit of the last gate."""
    alone: bool = False
    """Whether no other suite may run on the machine meanwhile."""


class Executor(Protocol):
    async def check(self, roles: Iterable[Role], model: str | None = None) -> None:
        """Raise `UsageError` if these roles could not be asked. It calls no model."""

    async def ask(self, job: AgentJob, meter: StepMeter, record: Record) -> Answer:
        """The answer's commit is in the coordinator's repository when this returns."""

    async def gates(self, job: GateJob, record: Record) -> list[GateResult]: ...

    async def edit(self, job: EditJob, record: Record) -> Edited:
        """The new commit is in the coordinator's repository when this returns."""

    async def reproduce(self, job: ReproductionJob, record: Record) -> ReproductionResult: ...

    async def tidy(self, leaf: int) -> None:
        """Remove what was kept for a leaf that has now landed."""

    async def close(self) -> None: ...
