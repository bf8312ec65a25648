"""A calibration: mine the cases, then give each its three trials. Running it again resumes it.

Trials run one at a time, so that none finds another's code on the disk, and the budget is exact.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from orchestrator.calibration.allowance import out_of_budget, spent_in, with_what_is_left
from orchestrator.calibration.author_trial import CannotStart, try_author
from orchestrator.calibration.identity import current_run
from orchestrator.calibration.mining import Mined, MiningProgress, mine, proof_gate
from orchestrator.calibration.records import (
    KINDS,
    Case,
    Run,
    Trial,
    TrialKind,
    TrialResult,
    calibration_dir,
    run_dir,
    save_run,
)
from orchestrator.calibration.review_trial import try_review
from orchestrator.calibration.scratch import Scratch
from orchestrator.calibration.trees import Trees
from orchestrator.calibration.wording import bug_report
from orchestrator.core.errors import FailedClosed, OrchestratorError, Paused
from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project
from orchestrator.engine.budget import RunOverBudget
from orchestrator.engine.journal import Event, digest, make_state_dir
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git


@dataclass(frozen=True)
class Calibration:
    mined: Mined
    run: Run
    """With the trials of these cases only."""
    halt: OrchestratorError | None = None

    def left(self, kind: TrialKind) -> int:
        return len(self.mined.cases) - len(self.run.finished(kind))


async def calibrate(project: Project, wanted: int, progress: MiningProgress, *, dry_run: bool = False) -> Calibration:
    proof_gate(project)
    with _alone(project):
        trials = _Trials(project, progress)
        base = await asyncio.to_thread(trials.forge.target(None).head)
        mined = await mine(project, trials.git, base, wanted, progress)
        halt = None
        try:
            if not dry_run:
                await trials.run_all(mined.cases)
        except (Paused, CannotStart) as error:
            halt = out_of_budget(project, trials.run) if isinstance(error, RunOverBudget) else error
    of_these = {name: trial for name, trial in trials.run.trials.items() if trial.case in mined.cases}
    return Calibration(mined, replace(trials.run, trials=of_these), halt)


class _Trials:
    def __init__(self, project: Project, progress: MiningProgress) -> None:
        self._project, self._progress = project, progress
        self._warned: set[str] = set()
        self.git = Git(project.root)
        self.forge = open_forge(project, self.git)
        self.run = current_run(project)

    async def run_all(self, cases: list[Case]) -> None:
        """A trial that cannot start holds back no other. The first such error is raised at the end."""
        unfit = None
        for number, case in enumerate(cases, 1):
            for kind in KINDS:
                try:
                    outcome = (await self._verdict(case, kind)).outcome.replace("_", " ")
                except CannotStart as error:
                    outcome, unfit = "cannot start", unfit or error
                self._progress(f"case {number} of {len(cases)}, {case.commit[:10]}, {kind}: {outcome}")
        if unfit:
            raise unfit

    async def _verdict(self, case: Case, kind: TrialKind) -> TrialResult:
        name = digest([self.run.id, case, kind])[:12]
        if (known := self.run.trials.get(name)) and known.verdict:
            return known.verdict
        project, folder = with_what_is_left(self._project, self.run, name), run_dir(self._project, self.run.id) / name
        scratch = Scratch(project, self.git, folder, self._warn)
        trees = await asyncio.to_thread(Trees, self.git, project.settings, case.base, case.commit)
        report = await asyncio.to_thread(bug_report, self.git, self.forge, case.commit)
        verdict = None
        try:
            if kind == "author":
                verdict = await try_author(scratch, case, trees, report)
            else:
                verdict = await try_review(scratch, case, trees, report, defective=kind == "defect")
        except CannotStart:
            await asyncio.to_thread(scratch.clear)
            raise
        finally:
            spent = spent_in(folder, self._project.settings.limits)
            trial = Trial(case, kind, spent, str(folder / "transcripts"), verdict)
            self.run = replace(self.run, updated=time.time(), trials=self.run.trials | {name: trial})
            save_run(project, self.run)
        await asyncio.to_thread(scratch.clear)
        return verdict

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
