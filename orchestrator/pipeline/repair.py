"""Mends a leaf that left the merge queue. The repair is reviewed here, and gated when it is back in the queue."""

import asyncio

from msgspec.structs import replace

from orchestrator.leaf.record import Change, Repair
from orchestrator.pipeline.review import examine
from orchestrator.pipeline.work import Work
from orchestrator.runs.proposals import proposal
from orchestrator.runs.stopping import Held, Stuck
from orchestrator.workspace.inspection import needs_person

_SUBJECTS = {
    "conflict": "This resolves conflicts between a reviewed change and work that has landed since. Both must hold.",
    "red": "This mends a reviewed change that failed a check when merged with work that has landed since.",
    "requested": "This answers a person's request for changes to a reviewed change.",
    "amended": "A person added this to a reviewed change.",
}


async def repair(work: Work, change: Change, need: Repair) -> Change:
    run, number = work.run, len(change.repairs) + 1
    name, context = f"repair-{number}", {"round": run.workflow.rounds + 1 + number, "repair": number}
    await work.enter("land", f"repair {number}: {need.kind}")
    work.base, work.findings = change.base, list(work.row.findings)

    theirs = need.ref if need.kind == "amended" else need.onto
    joined = await work.join(f"{name}/join", change.commit, theirs)
    commit, said = joined.commit, ["Took in a person's commits."] if need.kind == "amended" else []
    work.base = await asyncio.to_thread(run.git.merge_base, commit, need.onto)
    if conflicts := list(joined.conflicts):
        await _refuse_if_for_a_person(work, change.commit, theirs, conflicts)
        values = {"ours": change.commit, "theirs": theirs, "conflicts": conflicts}
        answer = await work.ask(f"{name}/resolve", "resolve", commit, context | {"files": conflicts}, None, **values)
        await work.refuse_markers(answer.commit, conflicts, redo=name)
        commit, said = answer.commit, [*said, answer.output["summary"]]
    if need.kind in ("red", "requested"):
        what = (
            {"failure": need.text, "merged": commit != change.commit} if need.kind == "red" else {"request": need.text}
        )
        answer = await work.fix(f"{name}/fix", commit, context, **what)
        commit, said = answer.commit, [*said, answer.output["summary"]]

    # What git alone makes of the reviewed change and the target needs no review. All that differs from it does.
    plain = await work.join(f"{name}/plain", change.commit, work.base)
    subject = f"{_SUBJECTS[need.kind]} Judge this alone."
    if await asyncio.to_thread(run.git.changed, plain.commit, commit):
        await examine(work, name, plain.commit, commit, context, subject)
    elif plain.conflicts:
        await examine(work, name, work.base, commit, context, subject, only=plain.conflicts)
        # Where the leaf deleted a file that the target edited, leaving things be takes the deletion back.
        await examine(work, f"{name}/undone", change.commit, commit, context, subject, only=plain.conflicts)
    if faults := [finding for finding in work.findings[len(work.row.findings) :] if finding.fate == "confirmed"]:
        listed = "; ".join(f"{fault.title} ({fault.file})" for fault in faults)
        # A person's commits get the same verdict until they change.
        redo = "land" if need.kind == "amended" else name
        raise Stuck(f"the review of repair {number} ({commit[:12]}) confirmed: {listed}", redo=redo)

    mended = replace(change, base=work.base, commit=commit, repairs=(*change.repairs, " ".join(said)))
    if need.kind == "requested":
        offer = proposal(run, replace(work.row, change=mended))
        await asyncio.to_thread(run.target.answer, offer, need.ref, said[-1])
    return mended


async def _refuse_if_for_a_person(work: Work, ours: str, theirs: str, conflicts: list[str]) -> None:
    run = work.run
    if reasons := await asyncio.to_thread(needs_person, run.project, run.git, ours, theirs, conflicts):
        work.update(repair=None)
        how = f"Merge {theirs[:12]} into {work.row.branch} yourself."
        raise Held({"conflict": " ".join([*reasons, how])}, redo="land", verb="replay")
