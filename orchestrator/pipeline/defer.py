"""The `defer` stage: a reviewed change is held for a person, or handed to the merge loop."""

import asyncio
import time

from msgspec.structs import replace

from orchestrator.leaf.record import Change
from orchestrator.pipeline.work import Work
from orchestrator.runs.proposals import holds, propose
from orchestrator.runs.stopping import Held
from orchestrator.workspace.inspection import cautions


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
