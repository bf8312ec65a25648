from typing import Annotated

import typer


def command(
    force: Annotated[bool, typer.Option("--force", help="Also remove work that has not landed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
) -> None:
    """Remove idle worktrees, and show the unlanded work that --force would remove."""
    from orchestrator.commands.clean import clean
    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.loading import load_project
    from orchestrator.core.redaction import printable

    async def tell() -> None:
        found = False
        async for leftover in clean(load_project(), force=force, dry_run=dry_run):
            found, verb = True, "keeping" if leftover.spared else "would remove" if dry_run else "removing"
            print(printable(f"{verb} {leftover.what}" + (f" ({leftover.spared})" if leftover.spared else "")))
        if not found:
            print("There is nothing to remove.")

    run_flow(tell())
