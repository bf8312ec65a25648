"""One leaf in one lane: what its stages share."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

from orchestrator.bus.crew import Lane
from orchestrator.core.settings import Role
from orchestrator.engine.executor import Answer
from orchestrator.engine.journal import Place
from orchestrator.leaf.record import Finding, LeafRecord, Start
from orchestrator.planning.footprint import Footprint
from orchestrator.runs import branches
from orchestrator.runs.context import RunContext
from orchestrator.runs.stopping import Stuck, update_own
from orchestrator.steps.history import message
from orchestrator.steps.prompts import issue_values
from orchestrator.steps.steps import Joined, Question
from orchestrator.workspace.inspection import markers_left


class Work:
    start: Start

    def __init__(self, run: RunContext, row: LeafRecord, lane: Lane) -> None:
        self.run, self.row, self.lane = run, row, lane
        self.leaf = row.id
        self.stage = row.stage
        self.base = ""
        """The commit of the target that the work stands on."""
        self.commit: str | None = None
        """The work so far, which goes on the branch if the leaf stops."""
        self.findings: list[Finding] = []
        self._values: dict[str, Any] = {}

    async def begin(self, start: Start) -> None:
        self.start, self.base = start, start.base
        self._values = await asyncio.to_thread(issue_values, self.run.git, self.leaf, start)

    def update(self, **changes: Any) -> None:
        self.row = update_own(self.run, self.leaf, **changes)

    def tell(self, kind: str, text: str) -> None:
        self.run.tell(self.leaf, kind, text, self.lane.number)

    async def enter(self, stage: str, detail: str = "") -> None:
        """Begin a stage. Steps belong to it, for `replay --from`."""
        self.stage = stage
        self.update(stage=stage)
        self.tell("stage", f"{stage} {detail}".strip())
        await asyncio.to_thread(self.lane.progress, self.leaf, stage)

    def place(self, name: str) -> Place:
        return Place(self.run.name, self.leaf, self.stage, name)

    async def ask(
        self, name: str, role: Role, commit: str, context: Mapping[str, Any], inputs: object = None, **values: Any
    ) -> Answer:
        settings = self.run.settings
        gates = settings.gate_commands(landing=False)
        values = self._values | {"note": self.row.note, "base": self.base, "gates": gates} | values
        model = self.row.models.get(settings.agent(role).backend or "")
        question = Question(role, commit, values, inputs, context, model=model, message=self._message(name))
        return await self.run.steps.ask(self.place(name), question)

    async def fix(self, name: str, commit: str, context: Mapping[str, Any], **what: Any) -> Answer:
        """Ask `fix` to mend `findings`, a `failure` or a `request`."""
        values = {"findings": [], "failure": "", "request": "", "merged": False} | what
        return await self.ask(name, "fix", commit, context, context.get("findings"), **values)

    async def join(self, name: str, ours: str, theirs: str) -> Joined:
        return await self.run.steps.join(self.place(name), ours, theirs, self._message(name))

    async def refuse_markers(self, commit: str, conflicts: Iterable[str], redo: str) -> None:
        if left := await asyncio.to_thread(markers_left, self.run.git, commit, list(conflicts)):
            raise Stuck(f"conflict markers are left in {', '.join(left)}", redo=redo)

    async def advance(self, commit: str) -> list[str]:
        """Take this commit as the work so far. The footprint grows to its diff, which is returned."""
        self.commit = commit
        changed = await asyncio.to_thread(self.run.git.changed, self.base, commit)
        self.update(lease=(self.row.lease or Footprint()).grown(changed), touched=tuple(changed))
        return changed

    async def keep_on_branch(self, commit: str) -> None:
        self.update(tip=await asyncio.to_thread(branches.put, self.run.git, self.row, commit))

    def _message(self, step: str) -> str:
        return message(self.run.number, self.leaf, self.start.title, f"Step: {step}")
