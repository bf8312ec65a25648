"""What follows when an author answers with no change to land: a question, `cannot`, `already_done` or an empty diff."""

import asyncio
from collections.abc import Mapping
from typing import Any, NoReturn

from orchestrator.changes.answers import comment_digests
from orchestrator.changes.issues import read_issue, require_wanted, text_digest
from orchestrator.changes.listening import has_new_words
from orchestrator.changes.stopping import Held, Stuck, Withdrawn
from orchestrator.changes.unfinished import UNFINISHED
from orchestrator.changes.words_above import with_words_above
from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Issue
from orchestrator.leaf import events, holds
from orchestrator.leaf.lifecycle import transition
from orchestrator.leaf.record import AlreadyDone, AuthorQuestion
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.stacking import base_for_already_done
from orchestrator.pipeline.work import Work
from orchestrator.tracking import done_notes
from orchestrator.views import outcome_posts

_ADVICE = '--note "WHAT TO DO"'


async def require_change(work: Work, trace: Mapping[str, Any], commit: str) -> None:
    """Return if the author made a change to land. Otherwise the leaf stops, or is closed as already done."""
    outcome, summary = trace.get("outcome", "changed"), trace["summary"]
    has_edits = bool(await work.advance(commit))
    if outcome == "changed" and has_edits:
        return
    edits = await _marked_unfinished(work, commit) if has_edits else None
    work.reach(work.base, edits)
    if outcome == "question":
        await _ask(work, trace.get("question") or summary)
    if outcome == "already_done":
        await _close_as_done(work, summary, edits)
    if outcome == "cannot":
        _fail(work, f"its author says that it cannot be done: {summary}")
    _fail(work, f"the diff is empty, so nothing can land. Its author says: {summary}")


def _fail(work: Work, reason: str) -> NoReturn:
    work.apply(events.Declined(reason))
    raise Stuck(reason, redo=Stage.IMPLEMENT, advice=_ADVICE)


async def _marked_unfinished(work: Work, commit: str) -> str:
    """An empty child that says so, or a run without our journal would take the edits for finished work."""
    run = work.run

    def mark() -> str:
        return run.steps.keep(work.leaf, run.git.commit(run.git.tree(commit), [commit], work.message(UNFINISHED)))

    return await run.steps.once(work.place(f"implement/{UNFINISHED}"), commit, str, mark)


async def _ask(work: Work, text: str) -> NoReturn:
    run = work.run
    brief = await read_issue(run, work.leaf)
    work.apply(events.Asked(AuthorQuestion(text, comment_digests(brief), text_digest(brief.issue))))
    try:
        await asyncio.to_thread(run.forge.comment, work.leaf, *outcome_posts.question(work.record))
    except StepFailed as error:
        work.tell("warning", f"its question is not on the issue: {error.message}")
    raise Held([holds.question(text)], redo=Stage.IMPLEMENT)


async def _close_as_done(work: Work, claim: str, edits: str | None) -> NoReturn:
    run, start = work.run, work.start
    base = await base_for_already_done(work)
    check = await _doubt(work, claim, base)
    brief = await require_wanted(run, work.leaf)
    if has_new_words(start, await with_words_above(run, brief)):
        reason = f"it was found already done, but its issue or its epic has a new comment. Its author said: {claim}"
        raise Stuck(reason, redo=Stage.IMPLEMENT, advice="--from implement")
    if text_digest(brief.issue) != text_digest(Issue(work.leaf, start.title, start.body)):
        reason = f"it was found already done, but its issue has been edited since. Its author said: {claim}"
        raise Stuck(reason, redo=Stage.IMPLEMENT, advice="--from implement")
    done = AlreadyDone(base, claim, check, work.record.identity)
    if await _has_lapsed(work, done):
        reason = f"it was found already done, but with work that has been undone since. Its author said: {claim}"
        raise Stuck(reason, redo=Stage.IMPLEMENT, advice="--from implement")
    if edits:
        await work.keep_on_branch(edits)
        work.tell("warning", f"its author also made edits, which do not land; they stay on {work.record.branch}")
    work.apply(events.FoundDone(done))
    await asyncio.to_thread(done_notes.write, run.git, work.leaf, done)
    await asyncio.to_thread(run.forge.comment, work.leaf, *outcome_posts.already_done(done))
    await asyncio.to_thread(run.forge.close, work.leaf)
    await asyncio.to_thread(run.survey.refresh, [work.leaf])
    raise Withdrawn("closed", "")


async def _has_lapsed(work: Work, done: AlreadyDone) -> bool:
    """The claim was checked on the leaf's base, which the target may have left long ago."""
    run = work.run
    records = dict(run.store.all())
    head = await asyncio.to_thread(run.target.head)
    if head == done.commit:
        return False
    records[work.leaf] = transition(run.store.own(work.leaf), events.FoundDone(done))
    landings = await asyncio.to_thread(run.survey.landings, head, records)
    return work.leaf in landings and landings[work.leaf].kind in ("check_lost", "check_lapsed")


async def _doubt(work: Work, claim: str, base: str) -> str:
    """Why the claim holds on the target, without any of the author's edits."""
    step, inquiry = "implement/already-done", work.inquiry({"claim": claim})
    values: dict[str, Any] = {"claim": claim, "gate_results": []}
    output = await inquiry.ask(step, "verify", base, {}, claim, template="verify-done", **values)
    if not output["holds"]:
        _fail(work, f"its author says that it is already done: {claim}\nThe verifier disagrees: {output['reason']}")
    return str(output["reason"])
