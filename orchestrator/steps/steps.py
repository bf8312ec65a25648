"""The steps that flows are made of. Each goes through the journal, so asking twice pays once."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec import structs

from orchestrator.agents.call import Call, Picture
from orchestrator.core.errors import StepFailed
from orchestrator.core.roles import Role
from orchestrator.core.secrets.redaction import without_secrets
from orchestrator.core.settings import AfterEdit, AgentSettings, Project
from orchestrator.core.stored.findings import Reproduction, reader_of
from orchestrator.engine.budget import StepMeter
from orchestrator.engine.executor import AgentJob, Answer, Executor
from orchestrator.engine.journal import Journal, Place, Step, digest
from orchestrator.engine.transcript import Transcript
from orchestrator.gates.after_edit import Edited, EditJob
from orchestrator.gates.reproductions import ReproductionJob, ReproductionResult
from orchestrator.gates.results import red as red
from orchestrator.git import merging
from orchestrator.git.dropped_lines import without_dropped_lines
from orchestrator.git.repository import Git
from orchestrator.steps.gate_steps import GateSteps, job_id
from orchestrator.steps.prompts import Prompts

T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    role: Role
    commit: str
    values: Mapping[str, Any]
    """The values that fill the template."""
    inputs: object = None
    """What else than place and commit makes it this question and no other."""
    context: Mapping[str, Any] = field(default_factory=dict)
    template: str | None = None
    """The prompt's template; the role's own by default."""
    model: str | None = None
    message: str = ""
    footprint: tuple[str, ...] = ()


@dataclass(frozen=True)
class Briefed:
    """A question's values with what the forge adds to them."""

    values: Mapping[str, Any]
    pictures: tuple[Picture, ...] = ()
    unseen: tuple[str, ...] = ()
    """The names of the pictures that the agent does not get."""


async def _unbriefed(values: Mapping[str, Any], agent: AgentSettings) -> Briefed:
    return Briefed(values)


@dataclass(frozen=True)
class Joined:
    commit: str
    conflicts: tuple[str, ...] = ()


def keep_prefix(leaf: int | None) -> str:
    """Every commit that a step makes has a ref under this until its leaf lands, so git never collects it."""
    return f"refs/orchestrator/keep/{leaf or 0}/"


class Steps(GateSteps):
    def __init__(
        self,
        project: Project,
        git: Git,
        journal: Journal,
        executor: Executor,
        prompts: Prompts,
        on_error: Callable[[Place, str], None] = lambda at, text: None,
        brief: Callable[[Mapping[str, Any], AgentSettings], Awaitable[Briefed]] = _unbriefed,
    ) -> None:
        """`on_error` hears of each try that fails. Where there is a forge, `brief` is `Briefing.complete`."""
        super().__init__(project, git, journal, executor)
        self.prompts, self._on_error, self._brief = prompts, on_error, brief

    async def ask(self, at: Place, question: Question) -> Answer:
        """One agent's valid answer, and its edits as a commit. Raises `StepFailed` when there is none."""

        async def action(step: Step) -> Answer:
            call = await self._call(at, question)
            lens = question.context.get("lens") or question.context.get("domain")
            if lenses := question.context.get("lenses"):
                lens = reader_of(lenses)
            meter = StepMeter(self.journal, self.project.settings.limits, step, lens)
            transcript = Transcript.of(self.project.state_dir, step)
            transcript.on_error = lambda text: self._on_error(at, text)
            transcript.log("prompt", call.shared + call.own)
            try:
                job = AgentJob(job_id(step), question.commit, call, question.message, question.footprint)
                answer = await self._executor.ask(job, meter, transcript)
            except StepFailed as error:
                transcript.log("failed", error.message)
                raise
            if answer.commit != question.commit:
                await asyncio.to_thread(self.keep, at.leaf, answer.commit)
            finished.append(transcript)
            output = without_secrets(answer.output, keep_local_logins=question.role == "setup")
            return structs.replace(answer, output=output)

        finished: list[Transcript] = []
        answer = await self.journal.step(at, [question.commit, question.inputs], Answer, action, question.role)
        for transcript in finished:
            transcript.forget_checkpoint()
        return answer

    async def _call(self, at: Place, question: Question) -> Call:
        agent = self.project.settings.agent(question.role)
        briefed = await self._brief(question.values, structs.replace(agent, model=question.model or agent.model))
        shared, own = self.prompts.render(question.template or question.role, dict(briefed.values))
        if briefed.pictures or briefed.unseen:
            shared += self.prompts.section("pictures", {"pictures": briefed.pictures, "unseen": briefed.unseen})
        return Call(question.role, shared, own, at.leaf, question.context, question.model, briefed.pictures)

    def is_answered(self, at: Place, commit: str, inputs: object) -> bool:
        """Whether `ask` has the answer to a question about this commit, with these inputs."""
        return self.journal.is_done(at, [commit, inputs])

    async def edit(self, at: Place, commit: str, command: AfterEdit, message: str, *, keep: bool = True) -> Edited:
        """What one of the user's commands makes of a commit."""

        async def action(step: Step) -> Edited:
            job = EditJob(job_id(step), commit, command.run, command.network, message, at.leaf, command.makes)
            edited = await self._executor.edit(job, Transcript.of(self.project.state_dir, step))
            if keep and edited.commit != commit:
                await asyncio.to_thread(self.keep, at.leaf, edited.commit)
            return edited

        return await self.journal.step(at, [commit, command.run, command.network], Edited, action)

    async def reproduce(
        self, at: Place, commit: str, reproduction: Reproduction, *, again: bool = False
    ) -> ReproductionResult:
        """How a reproduction fares on a clean copy of a commit."""

        async def action(step: Step) -> ReproductionResult:
            job = ReproductionJob(job_id(step), commit, reproduction, again, at.leaf)
            return await self._executor.reproduce(job, Transcript.of(self.project.state_dir, step))

        return await self.journal.step(at, [commit, digest(reproduction)], ReproductionResult, action)

    async def join(self, at: Place, ours: str, theirs: str, message: str) -> Joined:
        """A commit that holds both, with markers where they conflict."""

        def merge() -> Joined:
            if self.git.is_ancestor(theirs, ours):
                return Joined(ours)
            if self.git.is_ancestor(ours, theirs):
                return Joined(theirs)
            merged = merging.merged(self.git, theirs, ours, commit_is_ours=True)
            return Joined(self.keep(at.leaf, self.git.commit(merged.tree, [ours, theirs], message)), merged.conflicts)

        return await self.once(at, [ours, theirs], Joined, merge)

    async def move(self, at: Place, base: str, commit: str, onto: str, message: str, ground: str = "") -> Joined:
        """A child of `onto` with what `commit` changed since `base`, with markers where the two conflict.

        `ground` is the commit under `base`, if that is a footing.
        """

        def apply() -> Joined:
            if self.git.tree(base) == self.git.tree(commit):
                return Joined(onto)
            merged = merging.applied(self.git, base, commit, onto)
            if ground:
                merged = without_dropped_lines(self.git, merged, ground, base, commit, onto)
            return Joined(self.keep(at.leaf, self.git.commit(merged.tree, [onto], message)), merged.conflicts)

        return await self.once(at, [base, commit, onto], Joined, apply)

    async def once(self, at: Place, inputs: object, kind: type[T], action: Callable[[], T]) -> T:
        """Do a blocking thing and remember how it came out."""
        return await self.journal.step(at, inputs, kind, lambda _: asyncio.to_thread(action))

    def keep(self, leaf: int | None, commit: str) -> str:
        self.git.set_ref(keep_prefix(leaf) + commit, commit)
        return commit
