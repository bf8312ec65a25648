"""From a goal to an epic: `draft`."""

from functools import partial
from typing import Annotated

import typer

from orchestrator.cli.arguments import JsonFlag
from orchestrator.core.errors import UsageError


def draft_command(
    goal: Annotated[str | None, typer.Argument(metavar="[GOAL]", help="What should change, in prose.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="ISSUE", help="Split this issue, which becomes the epic.")
    ] = None,
    file_epic: Annotated[bool, typer.Option("--file-epic", help="File the draft that was shown.")] = False,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that this goal may cost.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Have an agent read the code, and turn a goal into an epic of small leaves."""
    import json

    from orchestrator.audit.drafting.flow import draft
    from orchestrator.cli.progress import print_event
    from orchestrator.commands import draft as view
    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.loading import load_project
    from orchestrator.core.secrets.redaction import printable
    from orchestrator.runs.budget_flag import with_budget

    if (goal is None) == (source is None):
        raise UsageError("`draft` takes either a goal or --from ISSUE", "Put the goal in quotes.")
    project = with_budget(load_project(), budget)
    drafted = run_flow(draft(project, partial(print_event, aside=True), goal, source, file=file_epic))
    print(json.dumps(view.document(project, drafted), indent=2) if as_json else printable(view.text(project, drafted)))
