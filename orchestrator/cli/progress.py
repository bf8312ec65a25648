"""Runs a flow on an epic in front of a person: its events as they come, then the summary, then the exit status."""

import os
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import typer

from orchestrator.commands.interruption import run_flow
from orchestrator.commands.status import status
from orchestrator.commands.wave import Outcome
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Event
from orchestrator.runs.context import Listener
from orchestrator.views.lines import is_clean_lens, line
from orchestrator.views.status import summary

Flow = Callable[[Listener], Coroutine[Any, Any, Outcome]]


def print_event(event: Event, *, aside: bool = False) -> None:
    if is_clean_lens(event):
        return
    # A closed pipe or a full log is no reason to drop work that is paid for.
    with suppress(OSError):
        print(line(event), file=sys.stderr if aside or event.kind == "warning" else sys.stdout, flush=True)


def follow(project: Project, flow: Flow, *, live: bool = True) -> Outcome:
    if live and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        from orchestrator.cli.display import live_view

        with live_view(project) as listener:
            outcome = run_flow(flow(listener))
    else:
        outcome = run_flow(flow(print_event))
    with suppress(OSError):
        print(summary(status(project, outcome.epic)), flush=True)
    return outcome


def conclude(outcome: Outcome) -> None:
    if outcome.halt:
        raise outcome.halt
    raise typer.Exit(outcome.exit_code)
