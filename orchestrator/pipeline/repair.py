"""Mends a leaf that left the merge queue. The repair is reviewed here, and gated when it is back in the queue."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from orchestrator.changes import branch_notes, branches
from orchestrator.changes.proposals import proposal
from orchestrator.changes.stopping import Held, Stuck
from orchestrator.core.findings import Finding
from orchestrator.engine.executor import Answer
from orchestrator.gates.made_files import made_by, to_remake
from orchestrator.leaf import events, holds
from orchestrator.leaf.findings import stale, unanswered
from orchestrator.leaf.record import Change, Repair
from orchestrator.leaf.stages import LANDING, Stage, repair_name
from orchestrator.pipeline.after_edit import Tidied, after_edit, as_on_target, remake
from orchestrator.pipeline.fix import fix_failure, fix_request, verify
from orchestrator.pipeline.prove import prove
from orchestrator.pipeline.prove_findings import raise_findings
from orchestrator.pipeline.rounds import examine, take_up_owed
from orchestrator.pipeline.work import Work
from orchestrator.review.inspection import needs_person
from orchestrator.steps.steps import Joined

_RESOLVES = "This resolves conflicts between a reviewed change and work that has landed since. Both must hold."
_SUBJECTS = {
    "red": "This mends a reviewed change that failed a check when merged with work that has landed since.",
    "requested": "This answers a person's request for changes to a reviewed change.",
    "amended": "A person changed a reviewed change in this way.",
}
_DONE_BY_CODE = {
    "amended": "Took in a person's commits.",
    "moved": "Moved onto the target, whose history had been rewritten.",
    "remake": "Made generated files again on the target.",
    "recheck": "Checked findings of an earlier attempt.",
}


async def repair(work: Work, change: Change, need: Repair) -> Change:
    run, number = work.run, len(change.repairs) + 1
    name, context = repair_name(number), {"round": run.workflow.rounds + 1 + number, "repair": number}
    await work.enter(Stage.LAND, f"repair {number}: {need.kind}")
    summaries = [_DONE_BY_CODE[need.kind]] if need.kind in _DONE_BY_CODE else []

    joined = await _join(work, f"{name}/join", change, need)
    makers = await asyncio.to_thread(to_remake, run.settings, run.git, change.base, change.commit, work.base)
    commit = await as_on_target(work, f"{name}/target-files", makers, joined.commit)
    if conflicts := [path for path in joined.conflicts if not made_by(makers, [path])]:
        answer = await _resolve(work, name, change, need, Joined(commit, tuple(conflicts)), context)
        summaries.append(answer.output["summary"])
        commit = await _tidy(work, f"{name}/resolve", commit, answer.commit, context)
    tidied = await remake(work, f"{name}/remake", makers, await as_on_target(work, f"{name}/again", makers, commit))
    remade = commit = tidied.commit
    if tidied.failure:
        commit = await _until_tidy(work, f"{name}/remake", tidied, context)
    if need.kind in ("red", "requested"):
        answer = await _fix(work, f"{name}/fix", change, need, commit, context)
        summaries.append(answer.output["summary"])
        commit = await _tidy(work, f"{name}/fix", commit, answer.commit, context)

    edited_since = await asyncio.to_thread(run.git.changed, remade, commit)

    def is_remade(path: str) -> bool:
        return bool(made_by(makers, [path])) and path not in edited_since

    was_edited = await _review(work, name, change, need, commit, context, is_remade)
    await prove(work, commit, context)
    checked = await _recheck(work, name, change, commit, context, was_edited=was_edited)
    raise_findings(work)
    mended = replace(change, base=work.base, commit=commit, checked=checked)
    mended = replace(mended, repairs=(*change.repairs, " ".join(summaries)))
    if need.kind == "requested":
        offer = proposal(run, replace(work.record, change=mended))
        await asyncio.to_thread(run.target.answer, offer, need.ref, summaries[-1])
    if need.kind == "amended":
        await _note_taken_in(work, need)
    return mended


async def _note_taken_in(work: Work, need: Repair) -> None:
    """If the person has changed the branch again meanwhile, that is then judged against what was taken in."""
    if need.is_local or await asyncio.to_thread(branches.head, work.run.git, work.record) == need.ref:
        work.apply(events.BranchMoved(need.ref))


async def _join(work: Work, name: str, change: Change, need: Repair) -> Joined:
    """The change with the target, or with a person's commits. `work.base` becomes what that stands on."""
    if need.kind != "amended":
        return await _with_target(work, name, change, need.onto)
    if need.replaced:
        # Merging would bring back what they took out. Only our work since the commit that they replaced is added.
        joined = await work.move(name, need.replaced, change.commit, need.ref)
    else:
        joined = await work.join(name, change.commit, need.ref)
    work.base = await asyncio.to_thread(branch_notes.base_of, work.run, work.record, joined.commit, need.onto)
    return joined


async def _with_target(work: Work, name: str, change: Change, onto: str) -> Joined:
    """If its base has left the target, a merge would bring that back, so only the change itself is moved."""
    work.base = onto
    if await asyncio.to_thread(work.run.git.is_ancestor, change.base, onto):
        return await work.join(name, change.commit, onto)
    return await work.move(name, change.base, change.commit, onto)


async def _resolve(
    work: Work, name: str, change: Change, need: Repair, joined: Joined, context: dict[str, Any]
) -> Answer:
    run, conflicts = work.run, list(joined.conflicts)
    theirs = need.ref if need.kind == "amended" else need.onto
    if reasons := await asyncio.to_thread(needs_person, run.project, run.git, change.commit, theirs, conflicts):
        how = f"Merge {theirs[:12]} into {work.record.branch} yourself."
        raise Held([holds.conflict(" ".join([*reasons, how]))], redo=LANDING)
    values: dict[str, Any] = {"ours": change.commit, "theirs": theirs, "conflicts": conflicts}
    answer = await work.ask(f"{name}/resolve", "resolve", joined.commit, context | {"files": conflicts}, **values)
    await work.refuse_markers(answer.commit, conflicts, redo=name)
    return answer


async def _fix(work: Work, name: str, change: Change, need: Repair, commit: str, context: dict[str, Any]) -> Answer:
    if need.kind == "requested":
        return await fix_request(work, name, commit, context, need.text)
    return await fix_failure(work, name, commit, context, need.text, merged=commit != change.commit)


async def _tidy(work: Work, name: str, before: str, commit: str, context: dict[str, Any]) -> str:
    return await _until_tidy(work, name, await after_edit(work, name, before, commit), context)


async def _until_tidy(work: Work, name: str, tidied: Tidied, context: dict[str, Any]) -> str:
    """A command of `[after_edit]` that fails is a red gate."""
    fixes = 0
    while tidied.failure:
        if fixes == work.run.workflow.gate_fixes:
            raise Stuck(f"after {fixes} fixes, {tidied.failure}", redo=name)
        fixes += 1
        answer = await fix_failure(work, f"{name}/fix-{fixes}", tidied.commit, context, tidied.failure)
        tidied = await after_edit(work, name, work.base, answer.commit)
    return tidied.commit


async def _review(
    work: Work,
    name: str,
    change: Change,
    need: Repair,
    commit: str,
    context: dict[str, Any],
    is_remade: Callable[[str], bool],
) -> bool:
    """What git and the user's commands alone make of the change needs no review. Returns whether there was more."""
    plain = await _with_target(work, f"{name}/plain", change, work.base)
    subject = f"{_SUBJECTS.get(need.kind, _RESOLVES)} Judge this alone."
    changed = await asyncio.to_thread(work.run.git.changed, plain.commit, commit)
    faults: list[Finding] = []
    if edited := [path for path in changed if not is_remade(path)]:
        faults += await examine(work, name, plain.commit, commit, context, subject, only=edited)
    elif conflicts := [path for path in plain.conflicts if not is_remade(path)]:
        faults += await examine(work, name, work.base, commit, context, subject, only=conflicts)
        # Where the leaf deleted a file that the target edited, leaving things be takes the deletion back.
        faults += await examine(work, f"{name}/undone", change.commit, commit, context, subject, only=conflicts)
    else:
        return False
    if faults:
        listed = "; ".join(f"{fault.title} ({fault.file})" for fault in faults)
        # A person's commits get the same verdict until they change.
        redo = LANDING if need.kind == "amended" else name
        raise Stuck(f"the review of repair {len(change.repairs) + 1} ({commit[:12]}) confirmed: {listed}", redo=redo)
    return True


async def _recheck(
    work: Work, name: str, change: Change, commit: str, context: dict[str, Any], *, was_edited: bool
) -> str:
    """An edit may undo a fix, so what was shown fixed is checked again. Returns the commit with the last edit."""
    owed = unanswered(work.record.owed, work.findings)
    if not (was_edited or owed or stale(work.findings, change.checked)):
        return change.checked
    await verify(work, name, stale(work.findings, commit), work.base, commit, context)
    await take_up_owed(work, name, owed, commit, context)
    return commit
