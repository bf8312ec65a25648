"""Running unattended: `serve`."""

from contextlib import suppress
from typing import Annotated

import typer


def serve_command(
    once: Annotated[bool, typer.Option("--once", help="End when nothing can move, with wave's exit statuses.")] = False,
) -> None:
    """Run every open issue that has the label, and carry on every unfinished run."""
    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.loading import load_project
    from orchestrator.engine.journal import Event
    from orchestrator.service.opening import serve
    from orchestrator.views.lines import is_clean_lens
    from orchestrator.views.service import log_line

    def log(event: Event) -> None:
        # A closed pipe or a full log is no reason to drop work that is paid for.
        with suppress(OSError):
            if not is_clean_lens(event):
                print(log_line(event), flush=True)

    raise typer.Exit(0 if run_flow(serve(load_project(), log, once=once)) else 1)
