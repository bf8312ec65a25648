"""Stepping in: `replay`, `skip`, `approve`, `revert` and `clean`."""

from typing import Annotated

import typer

from orchestrator.cli.arguments import Budget, EpicArgument, LeafArgument, Watch, leaf_or_itself
from orchestrator.core.errors import UsageError
from orchestrator.leaf.stages import Stage


def replay_command(
    epic: EpicArgument,
    leaf: LeafArgument = None,
    failed: Annotated[bool, typer.Option("--failed", help="Every failed leaf, in place of LEAF.")] = False,
    stage: Annotated[str | None, typer.Option("--from", metavar="STAGE", help=f"One of {', '.join(Stage)}.")] = None,
    model: Annotated[str | None, typer.Option(metavar="M", help="Ask this model from here on.")] = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Add this guidance to its prompts, or answer its question.")
    ] = None,
    budget: Budget = None,
    watch: Watch = False,
) -> None:
    """Run a leaf again, from where it failed, and land it."""
    from functools import partial

    from orchestrator.cli.progress import conclude, follow
    from orchestrator.commands.replay import replay
    from orchestrator.core.loading import load_project

    if failed and leaf is not None:
        raise UsageError("replay takes either a leaf or --failed", f"Such as: orchestrator replay {epic} --failed")
    project = load_project()
    if not failed:
        leaf = leaf_or_itself(project, epic, leaf, ", or give --failed")
    flow = partial(replay, project, epic, leaf, stage=stage, model=model, note=note, budget_usd=budget, watch=watch)
    conclude(follow(project, flow, epic=epic))


def skip_command(
    epic: EpicArgument,
    leaf: LeafArgument = None,
    release: Annotated[bool, typer.Option("--release", help="Let its dependents go on without it.")] = False,
) -> None:
    """Drop a leaf. Its work is kept, and `replay` takes it up again."""
    from orchestrator.cli.progress import conclude, follow
    from orchestrator.commands.steering import skip
    from orchestrator.core.loading import load_project

    project = load_project()
    number = leaf_or_itself(project, epic, leaf)
    conclude(follow(project, lambda listener: skip(project, epic, number, listener, release=release), live=False))


def approve_command(epic: EpicArgument, leaf: LeafArgument = None) -> None:
    """Release a held leaf, for a running or the next wave to land."""
    from orchestrator.cli.progress import conclude, follow
    from orchestrator.commands.steering import approve
    from orchestrator.core.loading import load_project

    project = load_project()
    number = leaf_or_itself(project, epic, leaf)
    conclude(follow(project, lambda listener: approve(project, epic, number, listener), live=False))


def revert_command(epic: EpicArgument, leaf: LeafArgument = None, watch: Watch = False) -> None:
    """Undo a landed leaf, through the gates, and reopen its issue."""
    from orchestrator.cli.progress import conclude, follow
    from orchestrator.commands.steering import revert
    from orchestrator.core.loading import load_project

    project = load_project()
    number = leaf_or_itself(project, epic, leaf)
    conclude(follow(project, lambda listener: revert(project, epic, number, listener, watch=watch), epic=epic))


def clean_command(
    force: Annotated[bool, typer.Option("--force", help="Also remove work that has not landed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
) -> None:
    """Remove idle worktrees and landed leaves' transcripts, and show the unlanded work that --force would remove."""
    from orchestrator.commands.clean import clean
    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.loading import load_project
    from orchestrator.core.secrets.redaction import printable

    async def tell() -> None:
        found = False
        async for leftover in clean(load_project(), force=force, dry_run=dry_run):
            found = True
            if leftover.spared:
                print(printable(f"keeping {leftover.what} ({leftover.spared})"))
            else:
                print(printable(f"{'would remove' if dry_run else 'removing'} {leftover.what}"))
        if not found:
            print("There is nothing to remove.")

    run_flow(tell())
