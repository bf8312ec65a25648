"""Running an epic: `plan`, `wave` and `merge`."""

import gc
from typing import Annotated

import typer

from orchestrator.cli.arguments import Budget, EpicArgument, IncludeDeferred, JsonFlag, Watch
from orchestrator.core.errors import UsageError


def plan_command(
    epic: EpicArgument,
    as_json: JsonFlag = False,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print the graph for Mermaid.")] = False,
    scout: Annotated[bool, typer.Option("--scout", help="Ask a model for missing footprints, and keep them.")] = False,
    include_deferred: IncludeDeferred = False,
) -> None:
    """Show what would run, in what order and why."""
    import json
    from dataclasses import asdict

    from orchestrator.commands.forecast import forecast
    from orchestrator.commands.plan import plan
    from orchestrator.core.loading import load_project
    from orchestrator.runs.survey import survey
    from orchestrator.views import plan as view

    if as_json and mermaid:
        raise UsageError("--json and --mermaid are two forms of one output", "Give one of them.")
    surveyed = survey(load_project(), epic, include_deferred=include_deferred)
    if scout:
        from orchestrator.cli.progress import print_event
        from orchestrator.commands.interruption import run_flow
        from orchestrator.commands.wave import scout_all

        run_flow(scout_all(surveyed, lambda event: print_event(event, aside=True)))
    found = plan(surveyed)
    if mermaid:
        print(view.mermaid(found))
        return
    ahead = forecast(surveyed.project, found.rows, found.waves)
    if as_json:
        print(json.dumps(view.document(found) | {"forecast": asdict(ahead)}, indent=2))
    else:
        print(view.text(found), *([ahead] if found.waves else []), sep="\n\n")


def wave_command(
    epic: EpicArgument,
    max_lanes: Annotated[int | None, typer.Option(metavar="N", help="Leaves at once: 3 by default, 4 at most.")] = None,
    experimental_lanes: Annotated[bool, typer.Option("--experimental-lanes", help="Allow 5 to 8 lanes.")] = False,
    budget: Budget = None,
    only: Annotated[list[str] | None, typer.Option(metavar="LEAF", help="Run only this leaf. Repeatable.")] = None,
    no_merge: Annotated[
        bool, typer.Option("--no-merge", help="Hand off what can start now, and land nothing.")
    ] = False,
    stack: Annotated[
        bool, typer.Option("--stack", help="With --no-merge: also develop the leaves that can stand on those.")
    ] = False,
    watch: Watch = False,
    include_deferred: IncludeDeferred = False,
    verify: Annotated[bool, typer.Option("--verify", help="Then check on the target that the fixes hold.")] = False,
) -> None:
    """Develop and land a whole epic. Run it again to resume."""
    from functools import partial

    # Modules live until the process ends, so the garbage collector need not search them.
    gc.disable()
    from orchestrator.cli.audit import holds_after_wave
    from orchestrator.cli.progress import conclude, follow
    from orchestrator.commands.wave import WaveOutcome, wave
    from orchestrator.core.loading import load_project

    gc.freeze()
    gc.enable()
    if verify and no_merge:
        raise UsageError("--no-merge lands nothing that --verify could check", "Run `orchestrator verify` later.")
    project = load_project()
    flow = partial(
        wave,
        project,
        epic,
        lanes=max_lanes,
        experimental_lanes=experimental_lanes,
        budget_usd=budget,
        only=only or (),
        merge=not no_merge,
        stack=stack,
        watch=watch,
        include_deferred=include_deferred,
    )
    holds = True

    def check(outcome: WaveOutcome) -> None:
        nonlocal holds
        holds = not verify or holds_after_wave(project, outcome, budget)

    outcome = follow(project, flow, epic=epic, then=check)
    if not holds:
        raise typer.Exit(1)
    conclude(outcome)


def merge_command(
    epic: EpicArgument,
    watch: Annotated[bool, typer.Option("--watch", help="Also wait for approvals and for later handoffs.")] = False,
) -> None:
    """Land the leaves that have been handed off."""
    from orchestrator.cli.progress import conclude, follow
    from orchestrator.commands.wave import merge
    from orchestrator.core.loading import load_project

    project = load_project()
    conclude(follow(project, lambda listener: merge(project, epic, listener, watch=watch), epic=epic))
