from typing import Annotated

import typer

from orchestrator.cli.arguments import Epic


def command(
    epic: Epic,
    watch: Annotated[bool, typer.Option("--watch", help="Also wait for approvals and for later handoffs.")] = False,
) -> None:
    """Land the leaves that have been handed off."""
    from orchestrator.cli.running import conclude, follow
    from orchestrator.commands.wave import merge
    from orchestrator.core.loading import load_project

    project = load_project()
    conclude(follow(project, lambda listener: merge(project, epic, listener, watch=watch)))
