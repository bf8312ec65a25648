"""Mends a leaf that left the merge queue. What an agent or a person edits is gated, proved and then reviewed."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from orchestrator.changes import branch_notes, branches
from orchestrator.changes.replies import reply_to
from orchestrator.changes.stopping import Held, Stuck
from orchestrator.core.settings import AfterEdit
from orchestrator.core.stored.findings import Finding
from orchestrator.engine.executor import Answer
from orchestrator.gates.made_files import made_by, to_remake
from orchestrator.leaf import events, holds
from orchestrator.leaf.findings import stale, unanswered
from orchestrator.leaf.record import Change, Repair
from orchestrator.leaf.stages import LANDING, Stage, repair_name
from orchestrator.pipeline.after_edit import after_edit, as_on_target, remake
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.fix import fix
from orchestrator.pipeline.judging import examine, take_up_owed, verify, with_proof, with_proof_findings
from orchestrator.pipeline.repair_runs import ready_for_review, until_tidy
from orchestrator.pipeline.stacking import join_across_footings
from orchestrator.pipeline.work import Work
from orchestrator.review.inspection import needs_person
from orchestrator.review.lenses import Scope
from orchestrator.steps.steps import Joined

_RESOLVES = "This resolves conflicts between a reviewed change and work that has landed since. Both must hold."
_SUBJECTS = {
    "red": "This mends a reviewed change that failed a check when merged with work that has landed since.",
    "requested": "This answers a person's request for changes to a reviewed change.",
    "commented": "This answers a person's comment on the issue of a reviewed change.",
    "amended": "A person changed a reviewed change in this way.",
}
_DONE_BY_CODE = {
    "amended": "Took in a person's commits.",
    "moved": "Moved onto the target, whose history had been rewritten.",
    "remake": "Made generated files again on the target.",
    "shared": "Taken over from another epic's branch.",
    "recheck": "Checked findings of an earlier attempt.",
}


async def repair(work: Work, change: Change, draft: LeafDraft, need: Repair) -> tuple[Change, LeafDraft]:
    run, number = work.run, len(change.repairs) + 1
    name, context = repair_name(number), {"round": run.workflow.rounds + 1 + number, "repair": number}
    work.enter(Stage.LAND, f"repair {number}: {need.kind}")
    summaries = [_DONE_BY_CODE[need.kind]] if need.kind in _DONE_BY_CODE else []

    joined = await _join(work, f"{name}/join", change, need)
    makers = await asyncio.to_thread(to_remake, run.settings, run.git, change.base, change.commit, work.base)
    commit = await as_on_target(work, f"{name}/target-files", makers, joined.commit)
    draft = replace(draft, commit=commit)
    if conflicts := [path for path in joined.conflicts if not made_by(makers, [path])]:
        answer = await _resolve(work, name, change, need, draft, conflicts, context)
        summaries.append(answer.output["summary"])
        tidied = await after_edit(work, f"{name}/resolve", draft.commit, answer.commit)
        draft = await until_tidy(work, f"{name}/resolve", draft, tidied, context)
    commit = await as_on_target(work, f"{name}/again", makers, draft.commit)
    remade = await remake(work, f"{name}/remake", makers, commit)
    draft = await until_tidy(work, f"{name}/remake", draft, remade, context)
    reply = change.reply
    if need.kind == "red" or need.is_request:
        fixed = await _fix(work, f"{name}/fix", change, need, draft, context)
        summaries.append(fixed.tried[-1]["summary"])
        if need.is_request:
            reply = reply_to(need, summaries[-1], fixed.rule, changed=fixed.commit != draft.commit)
        tidied = await after_edit(work, f"{name}/fix", draft.commit, fixed.commit)
        draft = await until_tidy(work, f"{name}/fix", fixed, tidied, context)

    scopes = await _unreviewed(work, name, change, need, draft.commit, makers, remade.commit)
    if scopes:
        draft = await ready_for_review(work, scopes[0], draft, context)
        if draft.commit != scopes[0].new:
            summaries.append(draft.tried[-1]["summary"])
            scopes = await _unreviewed(work, name, change, need, draft.commit, makers, remade.commit)
    draft = await _review(work, name, change, need, draft, scopes, context)
    is_only_read = need.is_request and draft.commit == change.commit
    if not is_only_read:
        draft = await with_proof(work, draft, context)
    checked, owed = change.checked, unanswered(work.record.review.owed, draft.findings)
    if scopes or owed or stale(draft.findings, checked):
        # An edit may undo a fix, so what was shown fixed is checked again.
        draft = await verify(work, name, draft, stale(draft.findings, draft.commit), work.base, context)
        draft = await take_up_owed(work, name, draft, owed, context)
        checked = draft.commit
    if not is_only_read:
        draft = with_proof_findings(work, draft)

    repairs = (*change.repairs, " ".join(summaries))
    mended = structs.replace(change, base=work.base, commit=draft.commit, checked=checked, repairs=repairs)
    mended = structs.replace(mended, heard=(*change.heard, *need.words), reply=reply)
    if need.kind == "amended":
        await _note_taken_in(work, need)
    return mended, draft


async def _note_taken_in(work: Work, need: Repair) -> None:
    """If the person has changed the branch again meanwhile, that is then judged against what was taken in."""
    if need.is_local or await asyncio.to_thread(branches.head, work.run.git, work.record) == need.ref:
        work.apply(events.BranchMoved(need.ref))


async def _join(work: Work, name: str, change: Change, need: Repair) -> Joined:
    """The change with the target, or with a person's commits. `work.base` becomes what that stands on."""
    if need.kind != "amended":
        work.reach(need.onto)
        return await _with_target(work, name, change, need.onto)
    if across := await join_across_footings(work, name, change, need):
        joined = across
    elif need.replaced:
        # Merging would bring back what they took out. Only our work since the commit that they replaced is added.
        joined = await work.move(name, need.replaced, change.commit, need.ref)
    else:
        joined = await work.join(name, change.commit, need.ref)
    work.reach(await asyncio.to_thread(branch_notes.base_of, work.run, work.record, joined.commit, need.onto))
    return joined


async def _with_target(work: Work, name: str, change: Change, onto: str) -> Joined:
    """If its base has left the target, a merge would bring that back, so only the change itself is moved."""
    if await asyncio.to_thread(work.run.git.is_ancestor, change.base, onto):
        return await work.join(name, change.commit, onto)
    return await work.move(name, change.base, change.commit, onto, change.footing.ground if change.footing else "")


async def _resolve(
    work: Work, name: str, change: Change, need: Repair, draft: LeafDraft, conflicts: list[str], context: dict[str, Any]
) -> Answer:
    run = work.run
    theirs = need.ref if need.kind == "amended" else need.onto
    if reasons := await asyncio.to_thread(needs_person, run.project, run.git, change.commit, theirs, conflicts):
        how = f"Merge {theirs[:12]} into {work.record.branch} yourself."
        raise Held([holds.conflict(" ".join([*reasons, how]))], redo=LANDING)
    values: dict[str, Any] = {"ours": change.commit, "theirs": theirs, "conflicts": conflicts}
    if change.footing and need.kind != "amended":
        values["footing"] = change.base
    context = context | {"files": conflicts}
    answer = await work.ask(f"{name}/resolve", "resolve", draft.commit, context, proof=draft.proof, **values)
    await work.refuse_markers(answer.commit, conflicts, redo=name)
    return answer


async def _fix(
    work: Work, name: str, change: Change, need: Repair, draft: LeafDraft, context: dict[str, Any]
) -> LeafDraft:
    if need.is_request:
        return await fix(work, name, draft, context, request=need.text)
    return await fix(work, name, draft, context, failure=need.text, merged=draft.commit != change.commit)


async def _unreviewed(
    work: Work, name: str, change: Change, need: Repair, commit: str, makers: Mapping[str, AfterEdit], remade: str
) -> list[Scope]:
    """What git and the user's commands alone make of the change needs no review. This is the rest."""
    edited_since = await asyncio.to_thread(work.run.git.changed, remade, commit)

    def is_remade(path: str) -> bool:
        return bool(made_by(makers, [path])) and path not in edited_since

    plain = await _with_target(work, f"{name}/plain", change, work.base)
    subject = f"{_SUBJECTS.get(need.kind, _RESOLVES)} Judge this alone."
    changed = await asyncio.to_thread(work.run.git.changed, plain.commit, commit)
    if edited := [path for path in changed if not is_remade(path)]:
        return [Scope(name, plain.commit, commit, subject, only=edited)]
    if conflicts := [path for path in plain.conflicts if not is_remade(path)]:
        # Where the leaf deleted a file that the target edited, leaving things be takes the deletion back.
        undone = Scope(f"{name}/undone", change.commit, commit, subject, only=conflicts)
        return [Scope(name, work.base, commit, subject, only=conflicts), undone]
    return []


async def _review(
    work: Work, name: str, change: Change, need: Repair, draft: LeafDraft, scopes: list[Scope], context: dict[str, Any]
) -> LeafDraft:
    faults: list[Finding] = []
    for scope in scopes:
        result = await examine(work, draft, scope, context)
        draft = replace(draft, findings=result.findings)
        faults += result.confirmed
    if not faults:
        return draft
    listed = "; ".join(f"{fault.title} ({fault.file})" for fault in faults)
    # A person's commits get the same verdict until they change.
    redo = LANDING if need.kind == "amended" else name
    raise Stuck(f"the review of repair {len(change.repairs) + 1} ({draft.commit[:12]}) confirmed: {listed}", redo=redo)
