from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.arguments import Json
from orchestrator.core.errors import UsageError


def command(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: in the state folder.")] = None,
    file_epic: Annotated[bool, typer.Option("--file-epic", help="File the epic, not only show its draft.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Read every file, not only those that changed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show partitions and a forecast. No model.")] = False,
    commit: Annotated[str | None, typer.Option(metavar="REV", help="Default: the base.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that this audit may cost.")] = None,
    as_json: Json = False,
) -> None:
    """Have agents read the code, and turn what skeptics confirm into an epic. Exit 1 if a part was not covered."""
    import json

    from orchestrator.audit.flow import audit
    from orchestrator.audit.preview import preview
    from orchestrator.audit.views import documents, terminal
    from orchestrator.cli.running import print_event
    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.loading import load_project
    from orchestrator.runs.opening import with_budget

    project = with_budget(load_project(), budget)
    if dry_run:
        if file_epic:
            raise UsageError("--dry-run finds nothing to file", "Without --file-epic, `audit` only shows the draft.")
        ahead = preview(project, rev=commit, full=full)
        print(json.dumps(documents.preview(ahead), indent=2) if as_json else terminal.preview(ahead))
        return
    listener = partial(print_event, aside=as_json)
    result = run_flow(audit(project, listener, rev=commit, out=out, full=full, file_epic=file_epic))
    print(json.dumps(documents.manifest(result), indent=2) if as_json else terminal.summary(result), flush=True)
    raise result.halt or typer.Exit(0 if result.complete else 1)
