"""Undoes a change's hunks one at a time, to find the edits that no test notices. They are leads, never a verdict."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

from orchestrator.core.stored.proofs import Spot
from orchestrator.engine.journal import Step, digest
from orchestrator.git.awaiting import tree_of
from orchestrator.git.grafting import with_content
from orchestrator.git.patches import is_binary
from orchestrator.git.repository import Git
from orchestrator.proof.comparison import notices
from orchestrator.proof.hunks import UndoneHunk, undone_hunks
from orchestrator.proof.runs import ProofRuns
from orchestrator.proof.sorted_change import SortedChange


@dataclass(frozen=True)
class HunksTried:
    untested: tuple[Spot, ...]
    not_tried: int
    seconds: float


async def try_hunks(gates: Sequence[ProofRuns], change: SortedChange, budget_s: float) -> HunksTried:
    """One step, since how far the time reaches differs from run to run."""
    inquiry, source = gates[0].inquiry, change.source

    async def action(_: Step) -> HunksTried:
        started = time.monotonic()
        hunks = await asyncio.to_thread(_hunks, inquiry.git, change)
        untested, tried = [], 0
        for path, undone in hunks:
            is_noticed = await _is_noticed(gates, path, undone, started + budget_s) if budget_s > 0 else None
            if is_noticed is None:
                break
            tried += 1
            if not is_noticed:
                untested.append(Spot(path, undone.line))
        spots = tuple(sorted(untested, key=lambda spot: (spot.file, spot.line)))
        return HunksTried(spots, len(hunks) - tried, time.monotonic() - started)

    tree = await tree_of(inquiry.git, change.commit)
    inputs = [inquiry.base, tree, *(runs.gate for runs in gates), source, budget_s]
    return await inquiry.steps.journal.step(inquiry.place("prove/hunks"), inputs, HunksTried, action)


async def _is_noticed(gates: Sequence[ProofRuns], path: str, undone: UndoneHunk, deadline: float) -> bool | None:
    """Whether a test of any gate fails without the hunk. None if the time does not reach."""
    for runs in gates:
        now, limit_s = await runs.now(), await runs.limit_s()
        left_s = deadline - time.monotonic()
        if left_s <= now.seconds:
            return None
        make_tree = partial(with_content, runs.inquiry.git, runs.commit, path, undone.content)
        mixed = await runs.mixed([path, digest(undone.content.hex())], make_tree)
        result = await runs.run(mixed, min(limit_s, left_s))
        if result.exit_code is None and left_s < limit_s:
            return None
        if await asyncio.to_thread(notices, result, now, runs.flaky()):
            return True
    return False


def _hunks(git: Git, change: SortedChange) -> list[tuple[str, UndoneHunk]]:
    """The files take turns, so that a short budget reaches each. A removed file has no line to point at."""
    by_file = []
    for path in change.source:
        old = change.old_code_new_tests.get(path) or git.read(change.base, path) or b""
        new = git.read(change.commit, path)
        if new is not None and not is_binary(old) and not is_binary(new):
            by_file.append([(path, undone) for undone in undone_hunks(path, old, new)])
    return [hunk for turn in zip_longest(*by_file) for hunk in turn if hunk]
