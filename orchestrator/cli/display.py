"""Shows a run in a terminal. A thread of its own reads the journal and draws, so a slow terminal holds up no leaf."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from orchestrator.core.errors import OrchestratorError
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Event, Journal
from orchestrator.runs.context import Listener
from orchestrator.runs.recorded import recorded
from orchestrator.steps.workflow import leaf_workflow
from orchestrator.views.lines import line
from orchestrator.views.live import COLOURS, frame

# A frame costs about 10 ms. Events come in bursts, and between them only the clocks move.
_BUSY_S, _IDLE_S = 0.15, 2.0
_IN_THE_FRAME = ("start", "stage", "lens", "gates", "ready", "waits", "gating")


@contextmanager
def live_view(project: Project) -> Iterator[Listener]:
    news: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
    lenses = list(leaf_workflow(project.root).lenses)
    thread = threading.Thread(target=_draw, args=(project, lenses, news), daemon=True)
    thread.start()
    try:
        yield news.put
    finally:
        news.put(None)
        thread.join(2)


def _draw(project: Project, lenses: list[str], news: queue.SimpleQueue[Event | None]) -> None:
    # The first event says which epic this is, and that its journal exists.
    if not (first := news.get()):
        return
    console, epic = Console(highlight=False), int(first.run.removeprefix("epic-"))
    batch: list[Event | None] = [first]
    with (
        suppress(OSError, OrchestratorError),
        Journal(project.state_dir, write=False) as journal,
        Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live,
    ):
        status, events = None, list[Event]()
        while True:
            for event in batch:
                if event and event.kind not in _IN_THE_FRAME:
                    console.print(
                        Text(line(event), "yellow" if event.kind == "warning" else COLOURS.get(event.kind, ""))
                    )
            if None in batch:
                return
            if journal.changed() or not status:
                status = recorded(journal, epic)
                events += journal.events(first.run, after=events[-1].id if events else 0)
            if status:
                live.update(frame(status, events, lenses, time.time(), console.height), refresh=True)
            time.sleep(_BUSY_S)
            batch = []
            with suppress(queue.Empty):
                while True:
                    batch.append(news.get(timeout=0 if batch else _IDLE_S))
