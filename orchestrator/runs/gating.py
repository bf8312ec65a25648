"""Gates on a change, and on the target itself. A red gate is the change's fault only if its base is not as red now."""

import asyncio
from collections.abc import Callable
from functools import partial
from textwrap import indent

from orchestrator.core.errors import OrchestratorError, SetupFault
from orchestrator.engine.journal import Place, Step
from orchestrator.gates.results import GateResult, flakes, red
from orchestrator.git.awaiting import tree_of
from orchestrator.leaf.stages import LANDING_GATES, Stage, is_under
from orchestrator.review.inspection import broken_workflows
from orchestrator.runs.context import RunContext
from orchestrator.runs.gate_news import forget_red, note_flakes, note_red, tell_of_reports, was_red
from orchestrator.steps.crowding import is_crowded, remember_crowding

TOLERATE_HINT = 'To go on while some tests fail there, give the gate `junit` and `known_failures = "tolerate"`.'
# Of the failing tests, this many are given with their messages, and this many by name.
_EXPLAINED = 15
_NAMED = 100
_ALONE = "/alone"
ON_BASE = "/base-"
"""In the name of a step that tries the base again. It shows nothing of the leaf's own change."""


class TargetRed(OrchestratorError):
    """The target itself fails the gates, so nothing more may start from it or land on it."""

    def __init__(self, run: RunContext, commit: str, failure: str) -> None:
        super().__init__(
            f"landing stopped: {run.target.name} is red at {commit[:12]}, where {failure}",
            f"Mend the target, then run `{run.command('wave')}`. All work is kept. {TOLERATE_HINT}",
        )


def describe(failure: GateResult) -> str:
    """The failing tests where a report names them, else the end of the output."""
    parts = [f"gate `{failure.name}` is red ({failure.command})"]
    if failing := failure.failing:
        parts += [f"{test.outcome.upper()} {test.id}\n{indent(test.message, '    ')}" for test in failing[:_EXPLAINED]]
        parts += [f"{test.outcome.upper()} {test.id}" for test in failing[_EXPLAINED:_NAMED]]
        parts += [f"… and {len(failing) - _NAMED} more"] if len(failing) > _NAMED else []
    # A test that died, or a runner that says little in its report, is explained only by the output.
    if not failing or failure.unexplained or not all(test.message for test in failing[:_EXPLAINED]):
        parts.append(failure.output)
    if failure.failing and failure.exit_code == 0:
        parts.append("The command exits with 0, but its report lists these failures.")
    if failure.known:
        parts.append(f"Known failures, which the target has too and need no mending: {len(failure.known)}.")
    if failure.not_tolerated:
        parts.append(f"Known failures do not excuse this run: {failure.not_tolerated}.")
    return "\n".join(filter(None, (part.strip() for part in [*parts, failure.advice])))


async def check(
    run: RunContext, at: Place, base: str, commit: str, *, landing: bool, on_red: Callable[[], None] = lambda: None
) -> str:
    """What is red about a change through its own fault, or nothing. Raises `SetupFault` if its base is as red now."""
    if broken := await asyncio.to_thread(broken_workflows, run.git, base, commit):
        return "\n".join(broken)
    failure = await _red_gate(run, at, base, commit, landing=landing)
    # At landing, a base that has never passed is a person's push or a leaf ahead, and the merge loop deals with it.
    if failure and (not landing or await _has_passed(run, base, failure.name)):
        on_red()
        failure = await _own_fault(run, at, base, commit, failure, landing=landing)
    if not failure:
        return ""
    note_red(run, base, await tree_of(run.git, commit), failure)
    return describe(failure)


async def _own_fault(
    run: RunContext, at: Place, base: str, commit: str, failure: GateResult, *, landing: bool
) -> GateResult | None:
    """Try the base again before anyone is paid. Returns what is left for the leaf to mend."""
    tree = await tree_of(run.git, commit)
    second_look = at._replace(name=f"{at.name}{ON_BASE}{tree[:12]}")
    on_base = await _gates(run, second_look, base, landing=landing, afresh=True, last=_last_gate(run, failure))
    note_flakes(run, at.leaf, flakes(on_base), on_target=True)
    if _is_red_alike(failure, red(on_base)) or _is_red_sooner(run, failure, red(on_base)):
        if not landing and await _target_is_mended(run, at, base):
            run.tell(at.leaf, "warning", f"gate `{failure.name}` is red on its base too, so it is judged at landing")
            return None
        _forget(run, at.leaf, lambda step: _is_at(step, second_look))
        _forget(run, at.leaf, lambda step: _is_at(step, at) and tree in step.inputs)
        raise _red_on_base(run, base, red(on_base) or failure)
    if flakes(on_base).isdisjoint(failure.culprits):
        return failure
    return await _red_gate(run, at._replace(name=f"{at.name}/flaky"), base, commit, landing=landing)


def _is_red_alike(failure: GateResult, on_base: GateResult | None) -> bool:
    """The same gate, and where both have a report, a failing test in common."""
    if not on_base or on_base.name != failure.name:
        return False
    return not (failure.failing and on_base.failing) or not set(failure.culprits).isdisjoint(on_base.culprits)


def _is_red_sooner(run: RunContext, failure: GateResult, on_base: GateResult | None) -> bool:
    """The base never came to the leaf's red gate, so nothing shows that it would pass it."""
    return on_base is not None and on_base.name != failure.name and failure.name in run.settings.gates


async def check_target(run: RunContext, commit: str, leaf: int | None = None) -> str:
    """What is red about a commit of the target, or nothing. A tree that has passed is not tried again."""
    failure = await _observe(run, Place(run.name, leaf, Stage.LAND, "land/target"), commit, landing=True)
    return describe(failure) if failure else ""


async def require_green_start(run: RunContext, leaf: int, head: str) -> None:
    """If someone has pushed a red commit, no agent is paid to puzzle over it."""
    if failure := await _observe(run, Place(run.name, leaf, Stage.IMPLEMENT, "base"), head, landing=False):
        raise TargetRed(run, head, describe(failure))


async def is_green_start(run: RunContext, leaf: int, footing: str) -> bool:
    """Leaves that are each green may be red together, and then nothing starts on them."""
    return not await _observe(run, Place(run.name, leaf, Stage.IMPLEMENT, "footing"), footing, landing=False)


def forget_landing_gates(run: RunContext, leaf: int) -> None:
    """Have them run afresh: their last verdict may have been the machine's fault, or given under other settings."""
    _forget(run, leaf, lambda step: is_under(step.name, LANDING_GATES))


async def is_green_alone(run: RunContext, leaf: int, head: str, merged: str) -> bool:
    """Whether a merged tree was red only because other suites ran beside it."""
    at = Place(run.name, leaf, Stage.LAND, LANDING_GATES)
    failure = red(await run.steps.gates(at, merged, landing=True, base=head))
    if not failure or not failure.had_company:
        return False
    if red(await _gates(run, at, merged, landing=True, base=head)):
        return False
    forget_red(run, head, await tree_of(run.git, merged))
    return True


async def note_red_unmerged(run: RunContext, leaf: int, head: str, merged: str) -> None:
    """A gate that runs only at landing has not seen the leaf's own tree. If that is green, the red one is a clash."""
    change, at = run.store.get(leaf).change, Place(run.name, leaf, Stage.LAND, LANDING_GATES)
    if not change or change.repairs:
        return
    failure = red(await run.steps.gates(at, merged, landing=True, base=head))
    if not failure or failure.name not in run.settings.gates or run.settings.gate(failure.name).when != "landing":
        failure = None
    elif change.base != head:
        unmerged = at._replace(name=f"{at.name}/unmerged")
        failure = red(await run.steps.gates(unmerged, change.commit, landing=True, base=change.base, last=failure.name))
    run.journal.set_fact(f"red-unmerged:{run.name}:{leaf}", failure.signature if failure else "")


def signature_unmerged(run: RunContext, leaf: int) -> str:
    """How the leaf's own tree failed a gate that runs only at landing, if it did."""
    return run.journal.fact(f"red-unmerged:{run.name}:{leaf}", str) or ""


async def _gates(
    run: RunContext,
    at: Place,
    commit: str,
    *,
    landing: bool,
    base: str | None = None,
    afresh: bool = False,
    last: str = "",
) -> list[GateResult]:
    """A run that was red beside other suites is made again alone, before anyone is blamed."""
    gates = partial(run.steps.gates, commit=commit, landing=landing, base=base, afresh=afresh, last=last)
    results = await gates(at)
    failure = red(results)
    if not failure or not failure.had_company:
        return results
    results = await gates(at._replace(name=at.name + _ALONE), alone=True)
    if not red(results) and not is_crowded(run.journal):
        remember_crowding(run.journal)
        said = f"gate `{failure.name}` was red beside other suites and green alone, so suites take turns for an hour"
        run.tell(None, "warning", f"{said}. If they share a port or a database, set `[limits] gates_at_once = 1`")
    return results


def _is_at(step: Step, at: Place) -> bool:
    return step.name in (at.name, at.name + _ALONE)


async def _red_gate(run: RunContext, at: Place, base: str, commit: str, *, landing: bool) -> GateResult | None:
    if landing:
        # The trees beside it may yet land. `is_green_alone` waits for them only if its leaf is about to pay.
        results = await run.steps.gates(at, commit, landing=True, base=base)
    else:
        results = await _gates(run, at, commit, landing=False, base=base)
    red_before = [] if red(results) else was_red(run, base, await tree_of(run.git, commit))
    note_flakes(run, at.leaf, {*flakes(results), *red_before}, on_target=False)
    return red(results)


async def _observe(run: RunContext, at: Place, commit: str, *, landing: bool) -> GateResult | None:
    """The red gate of a commit that is not ours to mend. Red is not remembered: its cause may be the machine."""
    tree = await tree_of(run.git, commit)
    if not run.steps.is_green(tree, landing=landing, base_tree=tree):
        # The journal may hold a green verdict that a later run has overturned.
        _forget(run, at.leaf, lambda step: _is_at(step, at) and step.status == "done" and tree in step.inputs)
    results = await _gates(run, at, commit, landing=landing)
    note_flakes(run, None, flakes(results), on_target=True)
    if at.leaf is None:
        tell_of_reports(run, results)
    if failure := red(results):
        _forget(run, at.leaf, lambda step: _is_at(step, at))
    return failure


async def _has_passed(run: RunContext, base: str, gate: str) -> bool:
    tree = await tree_of(run.git, base)
    is_green = run.steps.is_green(tree, landing=True, base_tree=tree)
    return is_green or (gate in run.settings.gates and await run.steps.kept_result(tree, gate) is not None)


def _last_gate(run: RunContext, failure: GateResult) -> str:
    """Failed set-up shows with the first gate."""
    return failure.name if failure.name in run.settings.gates else next(iter(run.settings.gates))


async def _target_is_mended(run: RunContext, at: Place, base: str) -> bool:
    """Whether the target has moved on and is green now. The leaf's own base will then never be."""
    head = await asyncio.to_thread(run.target.head)
    if head == base:
        return False
    place = at._replace(name=f"{at.name}/target")
    if failure := red(await _gates(run, place, head, landing=False, afresh=True)):
        _forget(run, at.leaf, lambda step: _is_at(step, place))
    return not failure


def _red_on_base(run: RunContext, base: str, failure: GateResult) -> SetupFault:
    return SetupFault(
        f"{run.target.name} is now red without this leaf's change too, at {base[:12]}, where {describe(failure)}",
        f"No agent is paid to mend that. Mend it, or wait if it is an outage; then run `{run.command('wave')}`.",
    )


def _forget(run: RunContext, leaf: int | None, chosen: Callable[[Step], bool]) -> None:
    run.journal.retire([step for step in run.journal.steps(run.name, leaf) if chosen(step)])
