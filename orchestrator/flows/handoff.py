"""The `defer` stage: a reviewed change is held for a person, or handed to the merge loop."""

import asyncio
import time

from msgspec.structs import replace

from orchestrator.engine.records import Change, LeafRecord
from orchestrator.flows.run import Run
from orchestrator.flows.stopping import Held
from orchestrator.flows.work import Work
from orchestrator.forge.protocol import Proposal
from orchestrator.steps.history import message
from orchestrator.views import posts
from orchestrator.workspace.inspection import cautions, protected


def proposal(run: Run, row: LeafRecord, *, draft: bool = False) -> Proposal:
    assert row.change
    title = f"Revert: {row.title}" if row.change.revert else row.title or f"Resolve #{row.id}"
    text = message(run.number, row.id, title, posts.commit_body(row), revert=row.change.revert)
    return Proposal(row.id, row.branch, row.change.commit, posts.title(title), posts.pull_request(row), text, draft)


def propose(run: Run, row: LeafRecord, *, draft: bool = False) -> str:
    return run.target.propose(proposal(run, row, draft=draft))


def holds(run: Run, row: LeafRecord) -> dict[str, str]:
    """Why a reviewed change may not land without a person's approval."""
    assert row.change
    reasons = {}
    if run.settings.unresolved_blocking == "hold":
        blocking = (finding for finding in row.remaining if finding.severity == "blocking")
        reasons = {f"blocking:{f.id}": f"a blocking finding remains: {f.title} ({f.file})" for f in blocking}
    for path in protected(run.project, row.touched):
        # The approval is of this content, so a later repair that edits the file again is held again.
        blob = run.git.run("ls-tree", row.change.commit, "--", f":(literal){path}").split("\t")[0][-12:]
        reasons[f"protected:{path}:{blob}"] = f"it changes the protected path {path}"
    return {key: reason for key, reason in reasons.items() if key not in row.approved}


async def hand_off(work: Work, change: Change, *, merging: bool) -> None:
    run, repaired = work.run, work.row.repair
    await work.advance(change.commit)
    await work.keep_on_branch(change.commit)
    noticed = await asyncio.to_thread(cautions, run.project, run.git, change.base, change.commit)
    counted = repaired is not None and repaired.kind in ("conflict", "red")
    done = {"change": replace(change, cautions=tuple(noticed)), "findings": tuple(work.findings), "repair": None}
    done |= {"repairs_used": work.row.repairs_used + counted, "ready_at": work.row.ready_at or time.time()}
    row = replace(work.row, **done)
    reasons = await asyncio.to_thread(holds, run, row)
    url = await asyncio.to_thread(propose, run, row, draft=bool(reasons))
    if reasons:
        work.update(**done, url=url, proposed=None, stage="defer")
        blocking = any(key.startswith("blocking:") for key in reasons)
        raise Held(reasons, redo=f"round-{run.workflow.rounds}/fix" if blocking else "")
    owner = run.journal.owner if merging else None
    queued = {"state": "ready", "stage": "land", "reason": "in the merge queue", "owner": owner, "lane": None}
    work.update(**done, **queued, url=url, proposed=change.commit)
    work.tell("ready", url or change.commit[:12])
    await asyncio.to_thread(work.lane.handoff, work.leaf, change.commit)
