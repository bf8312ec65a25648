"""How a leaf leaves the merge queue without landing: for a repair, or for good."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec.structs import replace

from orchestrator.changes.setting_aside import setting_aside
from orchestrator.changes.stopping import Held, MustWait, Stuck, Withdrawn, stop
from orchestrator.core.errors import StepFailed
from orchestrator.engine.journal import Place
from orchestrator.gates.results import red
from orchestrator.git.merging import applied
from orchestrator.leaf import events
from orchestrator.leaf.record import Change, LeafRecord, Repair
from orchestrator.leaf.stages import LANDING, LANDING_GATES, Stage
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import signature_unmerged
from orchestrator.tracking.trailers import NOT_OURS

# Repairs take turns, so one is the rule. Other epics' landings do not wait for them, and must not make them endless.
_FREE_REPAIRS = 6


class NeedsRepair(Exception):
    def __init__(self, need: Repair) -> None:
        self.need = need


@asynccontextmanager
async def isolating(run: RunContext, leaf: int) -> AsyncIterator[None]:
    """One leaf's trouble takes it out of the queue, and the others go on."""
    async with setting_aside(run, leaf):
        try:
            try:
                yield
            except NeedsRepair as setback:
                await _send_to_repair(run, leaf, setback.need)
        except (StepFailed, Held, Withdrawn, MustWait) as why:
            await stop(run, leaf, why)


async def _send_to_repair(run: RunContext, leaf: int, need: Repair) -> None:
    record, cause = run.store.own(leaf), need.text or need.summary
    assert record.change
    if record.reverting:
        raise Stuck(cause, redo=LANDING)
    if need.kind == "conflict" and len(record.change.repairs) < _FREE_REPAIRS:
        need = replace(need, by_us=await asyncio.to_thread(_is_our_conflict, run, record.change, need.onto))
    if need.counts and record.queue.repairs_used >= run.workflow.repairs:
        message = f"after {record.queue.repairs_used} repairs, merged with {run.target.name}: {cause}"
        raise Stuck(message, redo=LANDING, refusal=signature_unmerged(run, leaf) if need.kind == "red" else "")
    run.store.apply_own(leaf, events.SentToRepair(need, need.summary))
    run.tell(leaf, "repair", need.summary)
    run.wake.set()


async def was_voided(run: RunContext, record: LeafRecord, head: str) -> bool:
    """Whether its last repair is green where it was made, and only our own landings have come since."""
    change = record.change
    if not change or change.base == head or not 0 < len(change.repairs) < _FREE_REPAIRS:
        return False
    if await asyncio.to_thread(run.git.run, "rev-list", "-1", "--no-merges", *NOT_OURS, head, f"^{change.base}", "--"):
        return False
    at = Place(run.name, record.id, Stage.LAND, f"{LANDING_GATES}/repaired")
    return not red(await run.steps.gates(at, change.commit, landing=True, base=change.base))


def _is_our_conflict(run: RunContext, change: Change, head: str) -> bool:
    """Whether only our own landings have changed the files in which it conflicts."""
    paths = [f":(literal){path}" for path in applied(run.git, change.base, change.commit, head).conflicts]
    return not run.git.run("rev-list", "-1", "--no-merges", *NOT_OURS, head, f"^{change.base}", "--", *paths)
