"""Making an epic of loose issues: `gather`."""

import json
import sys
from typing import Annotated

import typer

from orchestrator.cli.arguments import JsonFlag
from orchestrator.core.secrets.redaction import printable


def gather_command(
    issues: Annotated[list[str] | None, typer.Argument(metavar="[ISSUE]...", help="Numbers or URLs.")] = None,
    label: Annotated[str | None, typer.Option(metavar="L", help="The open issues with this label.")] = None,
    milestone: Annotated[str | None, typer.Option(metavar="M", help="The open issues of this milestone.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """File one epic that lists these open issues, or bring the earlier one up to date. No model."""
    from orchestrator.commands.gather import gather
    from orchestrator.core.loading import load_project

    found = gather(load_project(), issues or [], label or None, milestone or None)
    for warning in found.warnings:
        print(printable(f"warning: {warning}"), file=sys.stderr)
    if as_json:
        print(json.dumps({"epic": found.epic, "leaves": found.leaves}))
        return
    leaves = ", ".join(f"#{number}" for number in found.leaves)
    print(f"Epic {found.epic} is {'filed' if found.is_new else 'up to date'}: {leaves}")
    print(f"Next: orchestrator plan {found.epic}")
