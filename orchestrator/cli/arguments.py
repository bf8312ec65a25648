"""The arguments that several commands take."""

from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.core.errors import UsageError

if TYPE_CHECKING:
    from orchestrator.core.settings import Project

EpicArgument = Annotated[str, typer.Argument(help="epic-1662, 1662, #1662, owner/repo#1662 or the issue's URL.")]
LeafArgument = Annotated[
    str | None, typer.Argument(help="The number of one of its leaves. Not needed for a single issue.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Budget = Annotated[float | None, typer.Option(metavar="USD", help="The most that all runs of the epic may cost.")]
IncludeDeferred = Annotated[bool, typer.Option("--include-deferred", help="Take deferred issues as leaves too.")]
Watch = Annotated[bool, typer.Option("--watch", help="Also wait for approvals.")]


def leaf_or_itself(project: "Project", epic: str, leaf: str | None, otherwise: str = "") -> str:
    """A single issue is its own leaf. `otherwise` names what the command takes in place of a leaf."""
    if leaf is not None:
        return leaf
    from orchestrator.commands.status import has_run, status

    found = status(project, epic)
    number = found.epic.number
    if not any(row.id == number for row in found.leaves):
        message = f"{found.name} is not a single issue, so name one of its leaves{otherwise}"
        raise UsageError(message, f"`orchestrator status {found.name}` lists them.")
    # Someone who forgot to name its epic must not start a second run of that leaf.
    if not has_run(project, number):
        raise UsageError(f"#{number} has not been run on its own", "If it is a leaf of an epic, name the epic first.")
    return str(number)
