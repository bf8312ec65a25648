"""Tells the person what a green verdict would hide: flaky runs, known failures, and a report that is missing."""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from orchestrator.engine.journal import digest
from orchestrator.gates.results import GateResult
from orchestrator.leaf import events
from orchestrator.runs.context import RunContext

_NAMED = 5
_FORGOTTEN = "reds-forgotten"


def note_flakes(run: RunContext, leaf: int | None, flakes: Iterable[str], *, on_target: bool) -> None:
    """Each is told once, and stays on the record of the leaf that met it, and of the epic if it is the target's."""
    names = set(flakes)
    if not names:
        return
    if on_target and (epic := run.store.epic()) and (new := sorted(names - set(epic.flaky))):
        run.store.change_epic(lambda epic: replace(epic, flaky=tuple(sorted({*epic.flaky, *new}))))
        run.tell(None, "warning", f"flaky on {run.target.name}: {_listed(new)}")
    if leaf is not None and (new := sorted(names - set(run.store.get(leaf).flaky))):
        run.store.apply(leaf, events.Flaked(tuple(new)))
        run.tell(leaf, "warning", f"flaky, both red and green on one tree: {_listed(new)}")


def note_red(run: RunContext, base: str, tree: str, failure: GateResult) -> None:
    """If this tree passes later, on this base and under these settings, what was red here is flaky."""
    run.journal.set_fact(_red_key(run, base, tree), failure.culprits)
    run.journal.set_fact(f"signature:{base}:{tree}", failure.signature)


def red_signature(run: RunContext, base: str, tree: str) -> str:
    return run.journal.fact(f"signature:{base}:{tree}", str) or ""


def forget_red(run: RunContext, base: str, tree: str) -> None:
    """Something else than chance made it red, so it is not flaky if it passes later."""
    run.journal.set_fact(_red_key(run, base, tree), [])


def forget_all_reds(run: RunContext) -> None:
    """They were the set-up's fault, so a tree that passes once that is mended is not flaky."""
    run.journal.set_fact(_FORGOTTEN, time.time())


def was_red(run: RunContext, base: str, tree: str) -> list[str]:
    return run.journal.fact(_red_key(run, base, tree), list[str]) or []


def _red_key(run: RunContext, base: str, tree: str) -> str:
    settings = run.settings
    key = f"red:{digest([base, tree, settings.gates, settings.workspace, settings.sandbox])}"
    forgotten = run.journal.fact(_FORGOTTEN, float)
    return f"{key}:{forgotten}" if forgotten else key


def tell_of_reports(run: RunContext, results: Sequence[GateResult]) -> None:
    for result in (result for result in results if result.passed):
        junit = run.settings.gate(result.name).junit
        if result.known:
            run.tell(None, "warning", f"gate `{result.name}` tolerates known failures: {_listed(result.known)}")
        elif junit and result.tests is None:
            run.tell(None, "warning", f"gate `{result.name}` wrote no JUnit report that can be read at `{junit}`")


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
