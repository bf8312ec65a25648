"""Pins a leaf's base and its issue's text. Work that is already on its branch is taken over, with its findings."""

import asyncio

from msgspec.structs import asdict, replace

from orchestrator.changes import branch_notes, branches, shelving
from orchestrator.changes.issues import missing_blockers, owed_elsewhere
from orchestrator.changes.mixed_bases import standing_on, true_base
from orchestrator.changes.stopping import LacksBlockers
from orchestrator.changes.unfinished import is_unfinished
from orchestrator.changes.words_above import with_words_above
from orchestrator.core.issues import Brief, Issue
from orchestrator.core.stored.findings import Finding
from orchestrator.core.stored.start import Start
from orchestrator.engine.journal import Place, Step
from orchestrator.git.merging import applied
from orchestrator.leaf import events
from orchestrator.leaf.record import Restart
from orchestrator.leaf.stacks import Stacks
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.after_edit import require_tidy_base
from orchestrator.pipeline.background import with_background
from orchestrator.pipeline.stacking import footing_to_start_on
from orchestrator.pipeline.work import Work
from orchestrator.runs.gating import require_green_start
from orchestrator.runs.observing import observe
from orchestrator.steps.filed_reproductions import reproductions_in


async def pin(work: Work, brief: Brief) -> Start:
    run = work.run

    async def action(_: Step) -> Start:
        stacks = Stacks.of(run.store.all())
        head = await observe(run)
        unheld = await asyncio.to_thread(run.survey.unheld_outsiders, head, [work.leaf])
        lacking = {*stacks.lacking(work.leaf, work.record.needs), *unheld}
        lacking.update(missing_blockers(run, work.record, ahead=stacks.under(work.leaf)))
        if lacking:
            raise LacksBlockers(sorted(lacking))
        await require_green_start(run, work.leaf, head)
        await require_tidy_base(work, head)
        tip, noted = await asyncio.to_thread(_earlier_work, work, brief.issue, head)
        base = await footing_to_start_on(work, stacks, head)
        owed = [*owed_elsewhere(run, brief.issue), *(replace(finding, due_round=1) for finding in noted)]
        work.apply(events.FindingsOwed(tuple(owed)))
        comments = (await with_words_above(run, brief)).comments
        start = Start(base, base, brief.issue.title, brief.issue.body, work.record.size, comments)
        filed = await asyncio.to_thread(reproductions_in, run.forge, brief.issue)
        start = await with_background(work, replace(start, is_bug=brief.issue.is_bug, reproductions=filed))
        is_finished = not tip or not await asyncio.to_thread(is_unfinished, run.git, tip, head)
        restart = work.record.steering.restart or Restart(tip, is_finished)
        return await asyncio.to_thread(_going_on_from, work, start, restart)

    return await run.journal.step(Place(run.name, work.leaf, Stage.IMPLEMENT, "start"), None, Start, action)


def _earlier_work(work: Work, issue: Issue, head: str) -> tuple[str | None, list[Finding]]:
    """Its newest commit, and the findings that are noted in it."""
    run = work.run
    on_shelf = shelving.shelved(run, work.record)
    tip = branches.head(run.git, work.record) or shelving.newest_on_forge(run, work.record, on_shelf)
    if tip and not branch_notes.is_for(run.git, tip, head, run.number, issue):
        # With a ref of its own it is not lost, and the branch is free to move.
        run.steps.keep(work.leaf, tip)
        tip = None
    return tip, branch_notes.findings_of(run.git, [tip, on_shelf], head, run.number, issue)


def _going_on_from(work: Work, start: Start, restart: Restart) -> Start:
    git, head = work.run.git, start.base
    if not restart.commit:
        return start
    base = true_base(work.run, work.record, restart.commit, head)
    if git.tree(base) == git.tree(restart.commit):
        if not git.is_ancestor(base, head):
            # The branch holds only others' work. With a ref of its own that is not lost, and the branch may move.
            work.run.steps.keep(work.leaf, restart.commit)
        return start
    commit = standing_on(work.run, work.record, base, restart.commit, head)
    if not restart.implemented and base != head:
        merged = applied(git, base, commit, head)
        if not merged.conflicts:
            parents = [commit, head] if git.is_ancestor(base, head) else [head]
            joined = git.commit(
                merged.tree, parents, branch_notes.step_message(work.run, work.record, head, start.title)
            )
            return replace(start, commit=work.run.steps.keep(work.leaf, joined))
    return replace(start, base=base, **asdict(replace(restart, commit=commit)))
