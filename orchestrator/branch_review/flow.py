"""Opens what a review needs, judges the subject, and posts the result if asked."""

import asyncio
from dataclasses import replace
from functools import partial

from orchestrator.branch_review import views
from orchestrator.branch_review.history import REVIEWED_REFS
from orchestrator.branch_review.judging import Judgement, Progress, judge
from orchestrator.branch_review.strangers import for_strangers, refuse_their_settings
from orchestrator.branch_review.subjects import Subject, reviews_of
from orchestrator.core.errors import FailedClosed, Paused, StepFailed, UsageError
from orchestrator.core.settings import Project
from orchestrator.core.stored.start import Start
from orchestrator.engine.journal import Journal, Place
from orchestrator.engine.spending import calls_of, total
from orchestrator.forge.protocol import Forge
from orchestrator.git.leaks import learn_copies
from orchestrator.git.repository import Git
from orchestrator.runs.opening import require_gates
from orchestrator.steps.briefing import Briefing
from orchestrator.steps.inquiry import Inquiry
from orchestrator.steps.prompts import Prompts, issue_values
from orchestrator.steps.steps import Steps
from orchestrator.steps.worker import open_executor
from orchestrator.steps.workflow import leaf_workflow


class _ReviewSteps(Steps):
    def keep(self, leaf: int | None, commit: str) -> str:
        """These commits are no leaf's unlanded work. The next review needs them, even after a forced push."""
        self.git.set_ref(f"{REVIEWED_REFS}{commit}", commit)
        return commit


async def review_subject(project: Project, git: Git, forge: Forge, subject: Subject, progress: Progress) -> Judgement:
    require_gates(project)
    run = f"review-{subject.tip[:12]}"
    values = await _values(project, git, forge, subject, progress)
    if subject.is_strangers:
        await asyncio.to_thread(refuse_their_settings, git, project.settings_file, subject.base, subject.tip)
        await asyncio.to_thread(learn_copies, project, git)
        project, run = for_strangers(project), f"{run}-stranger"
    workflow, prompts = leaf_workflow(project.root), Prompts(project.root)
    executor = open_executor(project, git)
    try:
        await executor.check(["review", "skeptic", "verify"])
        with Journal(project.state_dir, write=True) as journal:
            lock = journal.lock(run)
            if not lock.take():
                raise FailedClosed(f"{subject.name} is being reviewed by process {lock.holder()}", "Wait for it.")
            try:
                _forget_setbacks(journal, run)
                paid = len(calls_of(journal, run))
                steps = _ReviewSteps(project, git, journal, executor, prompts)
                inquiry = Inquiry(steps, workflow, subject.base, partial(Place, run, None, "review"), values)
                judgement = await judge(inquiry, subject, progress)
                spent = total(calls_of(journal, run))
                return replace(judgement, cost_usd=spent.cost_usd, calls_now=spent.agent_calls - paid)
            finally:
                lock.release()
    finally:
        await executor.close()


def post(project: Project, git: Git, forge: Forge, judgement: Judgement) -> bool:
    """Whether it was not there yet. Blocking."""
    pull = judgement.subject.pull
    assert pull
    body = partial(views.review_body, judgement, project, forge.is_public())
    return reviews_of(forge).post(pull, views.review_key(judgement), body, views.remarks(judgement, project, git))


def _forget_setbacks(journal: Journal, run: str) -> None:
    """There is no `replay` for a review, so a failed call is asked again. So are gates: a green tree is not run."""
    steps = journal.steps(run)
    journal.retire([step for step in steps if step.status == "failed" or step.name.startswith("gates/")])


async def _values(project: Project, git: Git, forge: Forge, subject: Subject, progress: Progress) -> dict[str, object]:
    start = Start(subject.base, subject.tip, subject.title, subject.body, "small", is_bug=subject.is_bug)
    values = await asyncio.to_thread(issue_values, git, subject.pull.number if subject.pull else 0, start)
    values["written_by"] = "a stranger" if subject.is_strangers else "its author"
    try:
        briefing = Briefing(project, git, forge, lambda _, text: progress(f"warning: {text}"))
        return dict(await briefing.with_rules(values))
    except (UsageError, StepFailed, Paused) as error:
        # A branch can be reviewed with no token.
        progress(f"warning: remembered rules were not read: {error.message}")
        return values
