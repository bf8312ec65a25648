"""Runs a flow on an epic in front of a person: its events as they come, then the summary, then the exit status."""

import os
import sys
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import typer

from orchestrator.commands.interruption import run_flow
from orchestrator.commands.notify import notifying
from orchestrator.commands.status import status
from orchestrator.commands.wave import WaveOutcome
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Event
from orchestrator.runs.context import Listener
from orchestrator.views.lines import is_clean_lens, line
from orchestrator.views.status import summary

Flow = Callable[[Listener], Coroutine[Any, Any, WaveOutcome]]


def print_event(event: Event, *, aside: bool = False) -> None:
    """`aside` keeps standard output free for a command's result."""
    if is_clean_lens(event):
        return
    # A closed pipe or a full log is no reason to drop work that is paid for.
    with suppress(OSError):
        print(line(event), file=sys.stderr if aside or event.kind == "warning" else sys.stdout, flush=True)


def follow(
    project: Project,
    flow: Flow,
    *,
    live: bool = True,
    epic: str | None = None,
    then: Callable[[WaveOutcome], None] = lambda outcome: None,
) -> WaveOutcome:
    """With `epic`, the user's command is notified. `then` comes between the flow and the summary."""
    is_live = live and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    with notifying(project, epic) as notifier:
        with _display(project, is_live) as show:

            def listen(event: Event) -> None:
                show(event)
                notifier.hear(event)

            outcome = run_flow(flow(listen))
        notifier.halt = outcome.halt
        try:
            then(outcome)
        finally:
            with suppress(OSError):
                print(summary(status(project, outcome.epic)), flush=True)
    return outcome


def _display(project: Project, is_live: bool) -> AbstractContextManager[Listener]:
    if not is_live:
        return nullcontext(print_event)
    from orchestrator.cli.display import live_view

    return live_view(project)


def conclude(outcome: WaveOutcome) -> None:
    if outcome.halt:
        raise outcome.halt
    raise typer.Exit(outcome.exit_code)
