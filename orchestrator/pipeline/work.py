"""One leaf in one lane: how its stages ask an agent, record what happens, and move its branch."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from orchestrator.bus.crew import Lane
from orchestrator.changes import branch_notes, branches
from orchestrator.changes.issues import require_wanted
from orchestrator.changes.stopping import Stuck
from orchestrator.core.roles import Role
from orchestrator.core.stored.proofs import Proof
from orchestrator.core.stored.start import Start
from orchestrator.engine.executor import Answer
from orchestrator.engine.journal import Place
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord, Progress
from orchestrator.leaf.stages import Stage
from orchestrator.review.inspection import markers_left
from orchestrator.runs.context import RunContext
from orchestrator.steps.inquiry import Inquiry
from orchestrator.steps.prompts import issue_values
from orchestrator.steps.steps import Joined
from orchestrator.views.evidence import proof_lines

_NO_SECRETS = (
    "A secret must not be committed, in any encoding. Read it from the environment when the code runs, "
    "put a made-up value in its place, or remove the file."
)


class Work:
    start: Start

    def __init__(self, run: RunContext, record: LeafRecord, lane: Lane) -> None:
        self.run = run
        self.record = record
        self.lane = lane
        self.leaf = record.id
        self.was_reviewed = record.change is not None
        """The author's assumptions are checked by the first review. After it, a fix may have outdated them."""
        self._issue_values: dict[str, Any] = {}

    @property
    def stage(self) -> Stage:
        return self.record.stage or Stage.IMPLEMENT

    @property
    def progress(self) -> Progress:
        return self.record.claim.progress or Progress()

    @property
    def base(self) -> str:
        return self.progress.base

    @property
    def repairing(self) -> bool:
        return self.record.queue.repair is not None

    async def begin(self, start: Start) -> None:
        self.start = start
        self._issue_values = await asyncio.to_thread(issue_values, self.run.git, self.leaf, start)

    def apply(self, *happened: events.LeafEvent) -> None:
        self.record = self.run.store.apply_own(self.leaf, *happened)

    def tell(self, kind: events.NewsKind, text: str) -> None:
        self.run.tell(self.leaf, kind, text, self.lane.number)

    def enter(self, stage: Stage, detail: str = "") -> None:
        """Begin a stage. Steps belong to it, for `replay --from`. All of a repair belongs to `land`."""
        if self.repairing and stage != Stage.LAND:
            return
        self.apply(events.EnteredStage(stage))
        self.tell("stage", f"{stage} {detail}".strip())
        self.lane.progress(self.leaf, stage)

    def place(self, name: str) -> Place:
        return Place(self.run.name, self.leaf, self.stage, name)

    def inquiry(self, context: Mapping[str, Any], proof: Proof | None = None) -> Inquiry:
        """What every agent of this leaf is told."""
        run, record = self.run, self.record
        values = self._issue_values | {"note": record.steering.note, "questions": record.said.questions}
        values |= {
            "assumptions": () if self.was_reviewed else record.said.assumptions,
            "declined": record.said.declined,
            "requests": record.said.requests,
            "proof": tuple(proof_lines(proof)),
        }
        return Inquiry(run.steps, run.workflow, self.base, self.place, values, context, record.steering.models)

    async def ask(
        self,
        name: str,
        role: Role,
        commit: str,
        context: Mapping[str, Any],
        inputs: object = None,
        proof: Proof | None = None,
        **values: Any,
    ) -> Answer:
        """Ask an author. `context` is for agent programs, `inputs` identify the step, `values` are for the prompt."""
        answer = await self._edit(name, role, commit, self.inquiry(context, proof), inputs, values)
        answer = await self._without_secrets(name, answer, context)
        if role in ("fix", "resolve") and answer.commit == commit:
            self.apply(events.Declined(f"`{role}` changed nothing, and says: {answer.output['summary']}"))
        return answer

    async def _edit(
        self, name: str, role: Role, commit: str, inquiry: Inquiry, inputs: object, values: dict[str, Any]
    ) -> Answer:
        question = inquiry.question(role, commit, {}, inputs, values)
        question = replace(question, message=self.message(name), footprint=self._footprint())
        if not self.run.steps.is_answered(self.place(name), commit, question.inputs):
            await require_wanted(self.run, self.leaf)
        answer = await self.run.steps.ask(self.place(name), question)
        if answer.left_out:
            self.tell("warning", f"not committed (ignored, litter, set-up's, or in a submodule): {answer.left_out}")
        if answer.refusal:
            self.reach(self.base, answer.commit)
            raise Stuck(answer.refusal, redo=name)
        return answer

    async def _without_secrets(self, name: str, answer: Answer, context: Mapping[str, Any]) -> Answer:
        """A secret is taken out before the commit is made. An agent then mends the place where it was."""
        last, fixes = answer, 0
        while last.secrets:
            self.tell("warning", f"a secret was not committed: {last.secrets}")
            if fixes == self.run.workflow.gate_fixes:
                self.reach(self.base, last.commit)
                raise Stuck(f"after {fixes} fixes, its agents still write a secret: {last.secrets}", redo=name)
            fixes += 1
            failure = f"{last.secrets}\n{_NO_SECRETS}"
            values = {"failure": failure, "findings": [], "request": "", "merged": False, "tried": []}
            last = await self._edit(f"{name}/secrets-{fixes}", "fix", last.commit, self.inquiry(context), None, values)
        return Answer(answer.output, last.commit)

    def _footprint(self) -> tuple[str, ...]:
        planned = self.run.survey.epic.leaves.get(self.leaf)
        footprint = (planned and planned.footprint) or self.record.scouting.footprint
        return (*sorted(footprint.paths), *footprint.patterns) if footprint else ()

    async def join(self, name: str, ours: str, theirs: str) -> Joined:
        return await self.run.steps.join(self.place(name), ours, theirs, self.message(name))

    async def move(self, name: str, base: str, commit: str, onto: str, ground: str = "") -> Joined:
        return await self.run.steps.move(self.place(name), base, commit, onto, self.message(name), ground)

    async def refuse_markers(self, commit: str, conflicts: Iterable[str], redo: str) -> None:
        if left := await asyncio.to_thread(markers_left, self.run.git, commit, list(conflicts)):
            raise Stuck(f"conflict markers are left in {', '.join(left)}", redo=redo)

    def reach(self, base: str, commit: str | None = None) -> None:
        """Record what the work stands on, and what goes on the branch if the leaf stops."""
        self.apply(events.Reached(Progress(base, commit)))

    async def advance(self, commit: str) -> list[str]:
        """Take this commit as the work so far. The footprint grows to its diff, which is returned."""
        changed = await asyncio.to_thread(self.run.git.changed, self.base, commit)
        self.apply(events.Reached(Progress(self.base, commit)), events.Advanced(tuple(changed)))
        return changed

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
