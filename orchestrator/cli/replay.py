from typing import Annotated

import typer

from orchestrator.cli.arguments import Budget, Epic, Leaf, Watch


def command(
    epic: Epic,
    leaf: Leaf,
    stage: Annotated[
        str | None, typer.Option("--from", metavar="STAGE", help="scout, implement, review, validate, fix or land.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="M", help="Ask this model from here on.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Add this guidance to its prompts.")] = None,
    budget: Budget = None,
    watch: Watch = False,
) -> None:
    """Run a leaf again, from where it failed, and land it."""
    from functools import partial

    from orchestrator.cli.running import conclude, follow
    from orchestrator.commands.replay import replay
    from orchestrator.core.loading import load_project

    project = load_project()
    flow = partial(replay, project, epic, leaf, stage=stage, model=model, note=note, budget_usd=budget, watch=watch)
    conclude(follow(project, flow))
