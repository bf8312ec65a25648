"""The arguments that several commands take."""

from typing import Annotated

import typer

Epic = Annotated[str, typer.Argument(help="epic-1662, 1662, #1662, owner/repo#1662 or the issue's URL.")]
Leaf = Annotated[str, typer.Argument(help="The number of one of its leaves.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Budget = Annotated[float | None, typer.Option(metavar="USD", help="The most that all runs of the epic may cost.")]
IncludeDeferred = Annotated[bool, typer.Option("--include-deferred", help="Take deferred issues as leaves too.")]
Watch = Annotated[bool, typer.Option("--watch", help="Also wait for approvals.")]
