"""Gates on a leaf's work, with `fix` for a red one."""

import asyncio
from dataclasses import replace

from msgspec import structs

from orchestrator.changes.stopping import Stuck
from orchestrator.git.awaiting import tree_of
from orchestrator.leaf import events
from orchestrator.leaf.stages import Stage, round_of
from orchestrator.pipeline.after_edit import after_edit
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.fix import fix
from orchestrator.pipeline.fix_turns import FixTurn
from orchestrator.pipeline.work import Work
from orchestrator.proof.flakes import find_flakes, gates_with_reports
from orchestrator.runs.gate_news import note_flakes, red_signature, was_red
from orchestrator.runs.gating import check

FIRST_GATES = "gates"
"""Names the gates that follow `implement`. Those that follow a fix are named under that fix."""


async def until_green(work: Work, name: str, before: str, draft: LeafDraft) -> LeafDraft:
    """The draft, or a mended one, that passes the gates. `before` is the work before the last agent's edit."""
    async with FixTurn(work.run, work.leaf) as turn:
        return await _until_green(work, name, before, draft, turn)


async def _until_green(work: Work, name: str, before: str, draft: LeafDraft, turn: FixTurn) -> LeafDraft:
    fixes = 0
    red_trees: set[str] = set()
    while True:
        tidied = await after_edit(work, name, before, draft.commit)
        commit = tidied.commit
        draft = replace(draft, commit=commit)
        before = before if tidied.failure else commit
        if not await work.advance(commit):
            redo = Stage.IMPLEMENT if name == FIRST_GATES else name.removesuffix("/gates")
            raise Stuck("the diff is empty: the agents changed nothing, so nothing can land", redo=redo)
        tree = await tree_of(work.run.git, commit)
        # A fixer may rightly find nothing to change, so a tree that was red is run again, as a step of its own.
        step = f"{name}/fix-{fixes}/gates/run" if tree in red_trees else f"{name}/run"
        failure = tidied.failure or await check(work.run, work.place(step), work.base, commit, landing=False)
        work.tell("gates", failure.partition("\n")[0] or "green")
        if not failure:
            await work.keep_on_branch(commit)
            await _owe_new_flakes(work, name, commit, tree)
            return draft
        red_trees.add(tree)
        signature = tidied.signature if tidied.failure else red_signature(work.run, work.base, tree)
        # A repair's tree holds the work of others, and a clash with that says nothing of the set-up.
        refusal = "" if work.repairing else signature
        if fixes == work.run.workflow.gate_fixes:
            start_anew = name == FIRST_GATES and await _target_moves_on(work)
            advice = "--from implement" if start_anew else ""
            raise Stuck(f"after {fixes} fixes, {failure}", redo=name, advice=advice, refusal=refusal)
        fixes += 1
        if not _is_paid_for(work, f"{name}/fix-{fixes}"):
            await turn.take(Stuck(failure, redo=name, refusal=refusal))
        draft = await fix(work, f"{name}/fix-{fixes}", draft, {}, failure=failure)


def _is_paid_for(work: Work, name: str) -> bool:
    steps = work.run.journal.steps(work.run.name, work.leaf)
    return any(step.key and step.status == "done" and step.name == name for step in steps)


async def _owe_new_flakes(work: Work, name: str, commit: str, tree: str) -> None:
    """A steady test that the leaf makes flaky is a finding, which the next round of review takes up."""
    run, due_round = work.run, (round_of(name) or 0) + 1
    for gate in gates_with_reports(run.settings):
        red_before = was_red(run, work.base, tree)
        found = await find_flakes(
            work.inquiry({}), commit, gate, red_before, work.record.review.owed, work.record.touched[0]
        )
        note_flakes(run, None, found.on_base, on_target=True)
        for finding in found.findings:
            work.apply(events.FindingsOwed((structs.replace(finding, due_round=due_round),)))


async def _target_moves_on(work: Work) -> bool:
    """Whether other leaves have landed since this one began, or are about to: it may need one of them."""
    others = (record for record in work.run.store.all().values() if record.id != work.leaf)
    about_to = any(record.state in ("running", "ready") for record in others)
    return about_to or await asyncio.to_thread(work.run.target.head) != work.base
