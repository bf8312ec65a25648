from typing import Annotated

import typer

from orchestrator.cli.arguments import Epic, Leaf


def command(
    epic: Epic,
    leaf: Leaf,
    release: Annotated[bool, typer.Option("--release", help="Let its dependents go on without it.")] = False,
) -> None:
    """Drop a leaf. Its work is kept, and `replay` takes it up again."""
    from orchestrator.cli.running import conclude, follow
    from orchestrator.commands.steering import skip
    from orchestrator.core.loading import load_project

    project = load_project()
    conclude(follow(project, lambda listener: skip(project, epic, leaf, listener, release=release), live=False))
