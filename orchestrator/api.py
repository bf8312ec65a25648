"""`plan`, `wave` and `status` for Python programs. They block, and return what the commands print with `--json`."""

from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from orchestrator.commands import plan as planning
from orchestrator.commands import status as looking
from orchestrator.commands.forecast import forecast
from orchestrator.commands.interruption import run_flow
from orchestrator.commands.notify import notifying
from orchestrator.commands.wave import wave
from orchestrator.core.loading import load_project
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Event
from orchestrator.runs.survey import survey
from orchestrator.views import plan as plan_view
from orchestrator.views import status as status_view


def plan(epic: str | int, *, folder: str | Path = ".", config: str | Path | None = None) -> dict[str, Any]:
    """What would run. It writes nothing and calls no model."""
    project = _project(folder, config)
    found = planning.plan(survey(project, epic))
    return plan_view.document(found) | {"forecast": asdict(forecast(project, found.rows, found.waves))}


def run(
    epic: str | int,
    *,
    folder: str | Path = ".",
    config: str | Path | None = None,
    lanes: int | None = None,
    budget_usd: float | None = None,
    only: Collection[int] = (),
    on_event: Callable[[dict[str, Any]], None] = lambda event: None,
) -> dict[str, Any]:
    """Develop and land the epic, or resume it. Returns its status, with `done`: whether all that was asked is."""

    project = _project(folder, config)
    with notifying(project, epic) as notifier:

        def listen(event: Event) -> None:
            notifier.hear(event)
            on_event({"at": event.at, "leaf": event.leaf, "kind": event.kind, "text": event.text})

        outcome = run_flow(wave(project, epic, listen, lanes=lanes, budget_usd=budget_usd, only=only))
        notifier.halt = outcome.halt
    if outcome.halt:
        raise outcome.halt
    return status_view.document(looking.status(project, outcome.epic)) | {"done": outcome.done}


def status(epic: str | int, *, folder: str | Path = ".", config: str | Path | None = None) -> dict[str, Any]:
    """Where each leaf stands, and the cost so far."""
    return status_view.document(looking.status(_project(folder, config), epic))


def _project(folder: str | Path, config: str | Path | None) -> Project:
    return load_project(Path(config) if config else None, Path(folder))
