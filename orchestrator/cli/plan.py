from typing import Annotated

import typer

from orchestrator.cli.arguments import Epic, IncludeDeferred, Json
from orchestrator.core.errors import UsageError


def command(
    epic: Epic,
    as_json: Json = False,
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
        from orchestrator.cli.running import print_event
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
