from typing import Annotated

import typer

from orchestrator.cli.arguments import Epic, Leaf


def command(
    epic: Epic,
    leaf: Leaf,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the leaf lands or stops.")] = False,
    no_prompts: Annotated[bool, typer.Option("--no-prompts", help="Leave out the prompts.")] = False,
    step: Annotated[str, typer.Option(metavar="NAME", help="Only the steps whose names start so.")] = "",
) -> None:
    """Show each step of a leaf: prompt, tool calls, output, gate output and cost."""
    from orchestrator.commands.logs import logs
    from orchestrator.core.loading import load_project

    for text in logs(load_project(), epic, leaf, follow=follow, prompts=not no_prompts, only=step):
        print(text, flush=True)
