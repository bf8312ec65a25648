"""Undoes a change's hunks one at a time, to find the edits that no test notices. They are leads, never a verdict."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

from orchestrator.core.stored.proofs import Spot
from orchestrator.engine.journal import Step, digest
from orchestrator.git.grafting import with_content
from orchestrator.git.patches import is_binary
from orchestrator.git.repository import Git
from orchestrator.proof.comparison import notices
from orchestrator.proof.hunks import UndoneHunk, undone_hunks
from orchestrator.proof.runs import ProofRuns


@dataclass(frozen=True)
class HunksTried:
    untested: tuple[Spot, ...]
    not_tried: int
    seconds: float


async def try_hunks(runs: ProofRuns, source: Sequence[str], budget_s: float) -> HunksTried:
    """One step, since how far the time reaches differs from run to run."""
    inquiry = runs.inquiry

    async def action(_: Step) -> HunksTried:
        started = time.monotonic()
        hunks = await asyncio.to_thread(_hunks, inquiry.git, inquiry.base, runs.commit, source)
        untested, tried = [], 0
        for path, undone in hunks:
            if budget_s <= 0:
                break
            now, limit_s = await runs.now(), await runs.limit_s()
            left_s = budget_s - (time.monotonic() - started)
            if left_s <= now.seconds:
                break
            make_tree = partial(with_content, inquiry.git, runs.commit, path, undone.content)
            mixed = await runs.mixed([path, digest(undone.content.hex())], make_tree)
            result = await runs.run(mixed, min(limit_s, left_s))
            if result.exit_code is None and left_s < limit_s:
                break
            tried += 1
            if not notices(result, now, runs.flaky()):
                untested.append(Spot(path, undone.line))
        spots = tuple(sorted(untested, key=lambda spot: (spot.file, spot.line)))
        return HunksTried(spots, len(hunks) - tried, time.monotonic() - started)

    inputs = [inquiry.base, await asyncio.to_thread(inquiry.git.tree, runs.commit), runs.gate, source, budget_s]
    return await inquiry.steps.journal.step(inquiry.place("prove/hunks"), inputs, HunksTried, action)


def _hunks(git: Git, base: str, commit: str, source: Sequence[str]) -> list[tuple[str, UndoneHunk]]:
    """The files take turns, so that a short budget reaches each. A removed file has no line to point at."""
    by_file = []
    for path in source:
        old, new = git.read(base, path) or b"", git.read(commit, path)
        if new is not None and not is_binary(old) and not is_binary(new):
            by_file.append([(path, undone) for undone in undone_hunks(path, old, new)])
    return [hunk for turn in zip_longest(*by_file) for hunk in turn if hunk]
