"""A calibration: mine the cases, then give each its trials. Running it again resumes it.

Trials run one at a time, so that none finds another's code on the disk, and the budget is exact.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from orchestrator.calibration.allowance import out_of_budget, spent_in, with_what_is_left
from orchestrator.calibration.author_trial import CannotStart, try_author
from orchestrator.calibration.identity import current_run
from orchestrator.calibration.mining import Mined, MiningProgress, mine, proof_gate
from orchestrator.calibration.records import (
    Case,
    Run,
    Trial,
    TrialKind,
    TrialResult,
    calibration_dir,
    run_dir,
    save_run,
)
from orchestrator.calibration.review_trial import try_defect, try_regression, try_sound
from orchestrator.calibration.scratch import Scratch
from orchestrator.calibration.trees import Trees, regression_trees
from orchestrator.calibration.wording import bug_report, stated_purpose
from orchestrator.core.disk import remove
from orchestrator.core.errors import FailedClosed, OrchestratorError, Paused, StepFailed
from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project
from orchestrator.engine.budget import LeafOverBudget, RunOverBudget
from orchestrator.engine.journal import Event, digest, make_state_dir
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.steps.prompts import Prompts


@dataclass(frozen=True)
class PlannedTrial:
    case: Case
    kind: TrialKind
    combined: bool = False

    def name_in(self, run: Run) -> str:
        if self.combined:
            return digest([run.id, self.case, self.kind, "combined"])[:12]
        return digest([run.id, self.case, self.kind])[:12]

    def verdict_in(self, run: Run) -> TrialResult | None:
        known = run.trials.get(self.name_in(run))
        return known.verdict if known else None

    @property
    def label(self) -> str:
        return f"{self.kind} with one reviewer" if self.combined else self.kind


@dataclass(frozen=True)
class Calibration:
    mined: Mined
    run: Run
    """With the trials of these cases only."""
    left: list[PlannedTrial]
    halt: OrchestratorError | None = None


async def calibrate(
    project: Project, wanted: int, regressions: int, progress: MiningProgress, *, dry_run: bool = False
) -> Calibration:
    proof_gate(project)
    with _alone(project):
        trials = _Trials(project, progress)
        base = await asyncio.to_thread(trials.forge.target(None).head)
        mined = await mine(project, trials.git, base, wanted, regressions, progress)
        plan, halt = _plan(project, mined, trials.run), None
        try:
            if not dry_run:
                await trials.run_all(plan)
        except (Paused, CannotStart) as error:
            halt = out_of_budget(project, trials.run) if isinstance(error, RunOverBudget) else error
    run, cases = trials.run, [*mined.cases, *mined.regressions]
    of_these = {name: trial for name, trial in run.trials.items() if trial.case in cases}
    left = [planned for planned in plan if not planned.verdict_in(run)]
    return Calibration(mined, replace(run, trials=of_these), left, halt)


def _plan(project: Project, mined: Mined, run: Run) -> list[PlannedTrial]:
    """A user's own review prompt that knows nothing of `lenses` is never given to a combined reviewer."""
    ways = [False]
    if len(run.lenses) > 1 and Prompts(project.root).uses("review", "lenses"):
        ways.append(True)
    plan = []
    for case in mined.cases:
        plan.append(PlannedTrial(case, "author"))
        for combined in ways:
            plan += [PlannedTrial(case, "defect", combined), PlannedTrial(case, "sound", combined)]
    return plan + [PlannedTrial(case, "regression", combined) for case in mined.regressions for combined in ways]


class _Trials:
    def __init__(self, project: Project, progress: MiningProgress) -> None:
        self._project, self._progress = project, progress
        self._warned: set[str] = set()
        self.git = Git(project.root)
        self.forge = open_forge(project, self.git)
        self.run = current_run(project)

    async def run_all(self, plan: list[PlannedTrial]) -> None:
        """A trial that cannot start holds back no other. The first such error is raised at the end."""
        unfit = None
        for number, planned in enumerate(plan, 1):
            try:
                verdict = planned.verdict_in(self.run) or await self._verdict(planned)
                outcome = verdict.outcome.replace("_", " ")
            except CannotStart as error:
                outcome, unfit = "cannot start", unfit or error
            self._progress(f"trial {number} of {len(plan)}, {planned.case.commit[:10]}, {planned.label}: {outcome}")
        if unfit:
            raise unfit

    async def _verdict(self, planned: PlannedTrial) -> TrialResult:
        """Agents see their folder's path, so a trial moves in with its run only when it is over."""
        name = planned.name_in(self.run)
        project, kept = with_what_is_left(self._project, self.run, name), run_dir(self._project, self.run.id) / name
        folder = kept if kept.exists() else project.state_dir / "work" / name
        if name not in self.run.trials and folder != kept:
            # It is left from a run that a person has removed, to measure afresh.
            await asyncio.to_thread(remove, folder)
        self._save(planned, folder, None)
        scratch, verdict = Scratch(project, self.git, folder, self._warn), None
        try:
            verdict = await self._try(planned, scratch)
        except CannotStart:
            await asyncio.to_thread(scratch.clear)
            raise
        finally:
            self._save(planned, folder, verdict)
        await asyncio.to_thread(scratch.clear)
        self._save(planned, folder.rename(kept), verdict)
        return verdict

    async def _try(self, planned: PlannedTrial, scratch: Scratch) -> TrialResult:
        git, settings, case = self.git, self._project.settings, planned.case
        try:
            if planned.kind == "regression":
                versions = await asyncio.to_thread(regression_trees, git, case, settings.forge.issues)
                issue = await asyncio.to_thread(stated_purpose, git, case.commit)
                return await try_regression(scratch, case, versions, issue, combined=planned.combined)
            trees = await asyncio.to_thread(Trees, git, settings, case.base, case.commit)
            report = await asyncio.to_thread(bug_report, git, self.forge, case.commit)
            if planned.kind == "author":
                return await try_author(scratch, case, trees, report)
            try_review = try_defect if planned.kind == "defect" else try_sound
            return await try_review(scratch, case, trees, report, combined=planned.combined)
        except (StepFailed, LeafOverBudget) as error:
            if planned.kind == "author":
                raise
            return TrialResult("no_verdict", error.message)

    def _save(self, planned: PlannedTrial, folder: Path, verdict: TrialResult | None) -> None:
        spent = spent_in(folder, self._project.settings.limits)
        trial = Trial(planned.case, planned.kind, spent, str(folder / "transcripts"), verdict, planned.combined)
        self.run = replace(self.run, updated=time.time(), trials=self.run.trials | {planned.name_in(self.run): trial})
        save_run(self._project, self.run)

    def _warn(self, event: Event) -> None:
        if event.kind in ("warning", "error") and event.text not in self._warned:
            self._warned.add(event.text)
            self._progress(f"warning: {event.text}")


@contextmanager
def _alone(project: Project) -> Iterator[None]:
    make_state_dir(project.state_dir)
    lock = Lock(calibration_dir(project) / "lock")
    if not lock.take():
        raise FailedClosed(f"process {lock.holder()} is already calibrating", "Wait for it, or end it first.")
    try:
        yield
    finally:
        lock.release()
