"""One leaf in one lane: what its stages share."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

from orchestrator.bus.crew import Lane
from orchestrator.changes import branch_notes, branches
from orchestrator.changes.stopping import Stuck
from orchestrator.core.findings import Finding
from orchestrator.core.proofs import Proof
from orchestrator.core.roles import ROLE_TABLE, Role
from orchestrator.core.start import Start
from orchestrator.engine.executor import Answer
from orchestrator.engine.journal import Place
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stages import Stage, fix_name
from orchestrator.review.inspection import markers_left
from orchestrator.runs.context import RunContext
from orchestrator.steps.prompts import issue_values
from orchestrator.steps.steps import Joined, Question
from orchestrator.views.evidence import proof_lines
from orchestrator.views.gates import describe_green


class Work:
    start: Start

    def __init__(self, run: RunContext, record: LeafRecord, lane: Lane) -> None:
        self.run = run
        self.record = record
        self.lane = lane
        self.leaf = record.id
        self.stage = record.stage or Stage.IMPLEMENT
        self.base = ""
        """The commit of the target that the work stands on."""
        self.commit: str | None = None
        """The work so far, which goes on the branch if the leaf stops."""
        self.findings: list[Finding] = []
        self.proof: Proof | None = None
        """The latest proof, if there is a `prove` stage."""
        self.changes_behaviour = False
        """Whether its author says that the change alters behaviour."""
        self.tried: list[dict[str, Any]] = []
        """What each fixer so far said and changed."""
        self.last_fix = fix_name(run.workflow.rounds)
        """The step that `replay` runs afresh if a blocking finding remains."""
        self._values: dict[str, Any] = {}

    @property
    def repairing(self) -> bool:
        return self.record.repair is not None

    @property
    def values(self) -> dict[str, Any]:
        """What every prompt of this leaf may use."""
        record, gates = self.record, self.run.settings.gate_commands(landing=False)
        said = {"note": record.note, "questions": record.questions, "assumptions": record.assumptions}
        said["proof"] = tuple(proof_lines(self.proof))
        return self._values | said | {"declined": record.declined, "base": self.base, "gates": gates}

    def model_for(self, role: Role) -> str | None:
        """The model that `replay` asked for."""
        return self.record.models.get(self.run.settings.agent(role).backend or "")

    async def begin(self, start: Start) -> None:
        self.start, self.base = start, start.base
        self._values = await asyncio.to_thread(issue_values, self.run.git, self.leaf, start)

    def apply(self, *happened: events.LeafEvent) -> None:
        self.record = self.run.store.apply_own(self.leaf, *happened)

    def tell(self, kind: events.NewsKind, text: str) -> None:
        self.run.tell(self.leaf, kind, text, self.lane.number)

    async def enter(self, stage: Stage, detail: str = "") -> None:
        """Begin a stage. Steps belong to it, for `replay --from`. All of a repair belongs to `land`."""
        if self.repairing and stage != Stage.LAND:
            return
        self.stage = stage
        self.apply(events.EnteredStage(stage))
        self.tell("stage", f"{stage} {detail}".strip())
        await asyncio.to_thread(self.lane.progress, self.leaf, stage)

    def place(self, name: str) -> Place:
        return Place(self.run.name, self.leaf, self.stage, name)

    async def ask(
        self, name: str, role: Role, commit: str, context: Mapping[str, Any], inputs: object = None, **values: Any
    ) -> Answer:
        """`context` is for agent programs, `values` are for the prompt, and `inputs` identify the step."""
        values, model = self.values | values, self.model_for(role)
        if ROLE_TABLE[role].judges:
            values["gate_results"] = await self._gate_results(commit)
        message, footprint = self.message(name), self._footprint()
        question = Question(role, commit, values, inputs, context, model=model, message=message, footprint=footprint)
        answer = await self.run.steps.ask(self.place(name), question)
        if answer.left_out:
            self.tell("warning", f"not committed (ignored, made by set-up, or in a submodule): {answer.left_out}")
        if answer.refusal:
            self.commit = answer.commit
            raise Stuck(answer.refusal, redo=name)
        if role in ("fix", "resolve") and answer.commit == commit:
            self.apply(events.Declined(f"`{role}` changed nothing, and says: {answer.output['summary']}"))
        return answer

    async def _gate_results(self, commit: str) -> list[str]:
        """A line for each gate that this tree has passed."""
        tree = await asyncio.to_thread(self.run.git.tree, commit)
        results = (self.run.steps.kept_result(tree, gate) for gate in self.run.settings.gates)
        return [describe_green(result) for result in results if result]

    def _footprint(self) -> tuple[str, ...]:
        planned = self.run.survey.epic.leaves.get(self.leaf)
        footprint = (planned and planned.footprint) or self.record.scouted
        return (*sorted(footprint.paths), *footprint.patterns) if footprint else ()

    async def join(self, name: str, ours: str, theirs: str) -> Joined:
        return await self.run.steps.join(self.place(name), ours, theirs, self.message(name))

    async def move(self, name: str, base: str, commit: str, onto: str) -> Joined:
        return await self.run.steps.move(self.place(name), base, commit, onto, self.message(name))

    async def refuse_markers(self, commit: str, conflicts: Iterable[str], redo: str) -> None:
        if left := await asyncio.to_thread(markers_left, self.run.git, commit, list(conflicts)):
            raise Stuck(f"conflict markers are left in {', '.join(left)}", redo=redo)

    async def advance(self, commit: str) -> list[str]:
        """Take this commit as the work so far. The footprint grows to its diff, which is returned."""
        self.commit = commit
        changed = await asyncio.to_thread(self.run.git.changed, self.base, commit)
        self.apply(events.Advanced(tuple(changed)))
        return changed

    def note(self, finding: Finding) -> None:
        """Record a finding's new fate."""
        self.findings = [finding if old.id == finding.id else old for old in self.findings]
        fate = "still open" if finding.fate == "confirmed" and finding.proof else finding.fate
        self.tell("finding", f"{fate}: {finding.title} ({finding.severity})")
        self.record_findings()

    def record_findings(self) -> None:
        """A repair's findings count only if the repair stands, but a confirmed one is owed in any case."""
        findings = tuple(self.findings)
        self.apply(events.FindingsOwed(findings) if self.repairing else events.FindingsNoted(findings))

    async def keep_on_branch(self, commit: str) -> None:
        """Have the branch hold this commit. A resumed run, passing its earlier commits, does not move it back."""
        tip = self.record.tip
        is_held = tip is not None and await asyncio.to_thread(self.run.git.is_ancestor, commit, tip)
        await self.put_branch_at(await self.with_findings(tip if tip and is_held else commit))

    async def put_branch_at(self, commit: str) -> None:
        self.apply(events.BranchMoved(await asyncio.to_thread(branches.put, self.run.git, self.record, commit)))

    async def with_findings(self, commit: str) -> str:
        return await asyncio.to_thread(branch_notes.with_findings, self.run, self.record, self.base, commit)

    def message(self, step: str) -> str:
        return branch_notes.step_message(self.run, self.record, self.base, self.start.title, f"Step: {step}")
