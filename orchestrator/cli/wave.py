from typing import Annotated

import typer

from orchestrator.cli.arguments import Budget, Epic, IncludeDeferred, Watch
from orchestrator.core.errors import UsageError


def command(
    epic: Epic,
    max_lanes: Annotated[int | None, typer.Option(metavar="N", help="Leaves at once: 3 by default, 4 at most.")] = None,
    experimental_lanes: Annotated[bool, typer.Option("--experimental-lanes", help="Allow 5 to 8 lanes.")] = False,
    budget: Budget = None,
    only: Annotated[list[str] | None, typer.Option(metavar="LEAF", help="Run only this leaf. Repeatable.")] = None,
    no_merge: Annotated[
        bool, typer.Option("--no-merge", help="Hand off what can start now, and land nothing.")
    ] = False,
    watch: Watch = False,
    include_deferred: IncludeDeferred = False,
    verify: Annotated[bool, typer.Option("--verify", help="Then check on the target that the fixes hold.")] = False,
) -> None:
    """Develop and land a whole epic. Run it again to resume."""
    from functools import partial

    from orchestrator.cli.running import conclude, follow
    from orchestrator.cli.verify import verified
    from orchestrator.commands.wave import wave
    from orchestrator.core.loading import load_project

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
        watch=watch,
        include_deferred=include_deferred,
    )
    outcome = follow(project, flow)
    if verify and not outcome.halt and not verified(project, outcome.epic, budget):
        raise typer.Exit(1)
    conclude(outcome)
