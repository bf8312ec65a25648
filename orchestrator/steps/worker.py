"""Runs jobs on this machine: the embedded executor, and what a remote worker runs too."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack, suppress
from typing import Any

from orchestrator.agents.call import Meter, Record
from orchestrator.agents.team import Team
from orchestrator.core.concurrency import to_the_end
from orchestrator.core.errors import OrchestratorError, Paused, StepFailed
from orchestrator.core.extras import require_extra
from orchestrator.core.roles import Role
from orchestrator.core.settings import Project
from orchestrator.engine.executor import AgentJob, Answer, Executor, GateJob
from orchestrator.engine.home_budget import HomeMeter
from orchestrator.gates.after_edit import Edited, EditJob, run_edit
from orchestrator.gates.reproductions import ReproductionJob, ReproductionResult, run_trial
from orchestrator.gates.running import GateResult, run_gates, run_once
from orchestrator.git.history_names import unpack_names
from orchestrator.git.leaks import learn_copies
from orchestrator.git.repository import Git, GitError
from orchestrator.sandbox.availability import require_sandbox
from orchestrator.steps.acceptance import objection
from orchestrator.steps.answered import Answered, load_answered, put_back, save_answered, set_aside
from orchestrator.steps.site import JobSite
from orchestrator.workspace.worktrees import Worktrees

_KEPT = "The agent's answer and edits are kept."
_KEPT_FOR_REPLAY = "The agent's answer and edits are kept for `replay`; `--from implement` asks anew."


def open_executor(project: Project, git: Git) -> Executor:
    learn_copies(project, git)
    if project.settings.engine.kind == "embedded":
        return Worker(project, git)
    require_extra("temporal", "temporalio")
    from orchestrator.engine.temporal.executor import TemporalExecutor

    return TemporalExecutor(project, git)


class Worker:
    def __init__(self, project: Project, git: Git) -> None:
        self._project, self._git = project, git
        self._worktrees = Worktrees(project, git)
        self._team = Team(project)
        self._base: tuple[str, str | None] | None = None
        self._moving_base = asyncio.Lock()

    async def check(self, roles: Iterable[Role], model: str | None = None) -> None:
        await asyncio.to_thread(require_sandbox, self._project)
        self._team.check(roles, model)

    async def follow_base(self, commit: str, names: str | None) -> None:
        """For a remote worker's clone, whose base is the newest that a step has named."""
        ref = f"refs/heads/{self._project.settings.base}"
        async with self._moving_base:
            if (commit, names) == self._base:
                return
            tip = await asyncio.to_thread(self._git.resolve, ref)
            has_it = tip is not None and await asyncio.to_thread(self._git.is_ancestor, commit, tip)
            if not has_it:
                await asyncio.to_thread(self._git.set_ref, ref, commit)
            await asyncio.to_thread(unpack_names, self._git, names, commit)
            await self._worktrees.reread_base()
            self._base = commit, names

    async def ask(self, job: AgentJob, meter: Meter, record: Record) -> Answer:
        await self._learn_copies()
        kept = load_answered(record)
        has_commit = kept.answer and await asyncio.to_thread(self._git.resolve, kept.answer.commit) is not None
        if kept.answer and has_commit:
            return kept.answer
        archive = self._project.state_dir / "answers" / f"{job.id}.tar"
        uncommitted = kept.uncommitted if archive.exists() else None
        async with AsyncExitStack() as stack:
            site = JobSite(self._git, self._worktrees, job, stack)
            await site.enter()
            entered_ns = time.time_ns()
            if uncommitted:
                await asyncio.to_thread(put_back, uncommitted, archive, site.path)
                output = uncommitted.output
            else:
                output = await self._output(job, site, meter, record)
            try:
                answer = await site.answer(output)
            except (Paused, GitError) as error:
                if not uncommitted:
                    tracked = await asyncio.to_thread(self._git.files, job.commit)
                    aside = await asyncio.to_thread(set_aside, output, site.path, tracked, entered_ns, archive)
                    save_answered(record, Answered(uncommitted=aside))
                error.hint = f"{error.hint} {_KEPT if isinstance(error, Paused) else _KEPT_FOR_REPLAY}".strip()
                raise
            await to_the_end(lambda: save_answered(record, Answered(answer)))
        archive.unlink(missing_ok=True)
        if site.snapshotted:
            await asyncio.to_thread(self._git.delete_refs, [site.snapshot_ref])
        return answer

    async def _learn_copies(self) -> None:
        if self._project.settings.workspace.copy:
            await asyncio.to_thread(learn_copies, self._project, self._git)

    async def _output(self, job: AgentJob, site: JobSite, meter: Meter, record: Record) -> dict[str, Any]:
        if (home := self._project.home) and home.settings.limits.daily_budget_usd is not None:
            meter = HomeMeter(meter, home, job.call)
        try:
            return await self._team.ask(job.call, site, meter, record, lambda out: objection(job.call, out))
        except StepFailed:
            with suppress(OrchestratorError):
                if await site.snapshot() != job.commit:
                    record.log("text", f"The files as the last try left them are kept at {site.snapshot_ref}")
            raise

    async def gates(self, job: GateJob, record: Record) -> list[GateResult]:
        def tell(gate: str) -> None:
            record.log("progress", f"running gate {gate}")

        if job.once:
            results = await run_once(self._worktrees, job.commit, job.commands, job.timeout_s, job.alone)
        else:
            results = await run_gates(
                self._worktrees, job.commit, job.commands, expected=job.expected, on_start=tell, alone=job.alone
            )
        for result in results:
            verdict = "passed when run again" if result.flaky else "passed" if result.passed else "failed"
            record.log("gate", f"{result.name} {verdict} in {result.seconds:.1f} s: {result.command}\n{result.output}")
        return results

    async def edit(self, job: EditJob, record: Record) -> Edited:
        await self._learn_copies()
        edited = await run_edit(self._worktrees, self._git, job)
        record.log("gate", f"{job.command} {'passed' if edited.passed else 'failed'}\n{edited.output}")
        return edited

    async def reproduce(self, job: ReproductionJob, record: Record) -> ReproductionResult:
        trial = await run_trial(self._worktrees, job)
        record.log("gate", f"{job.reproduction.command}: {trial.outcome}\n{trial.output}")
        return trial

    async def tidy(self, leaf: int) -> None:
        """Nothing left this machine."""

    async def close(self) -> None:
        await self._team.close()
