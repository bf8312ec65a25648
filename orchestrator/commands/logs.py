"""`logs`: a leaf's transcripts, step by step. When following, steps that run at once take turns."""

import time
from collections.abc import Iterator

from orchestrator.commands.status import status
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls
from orchestrator.engine.transcript import Transcript
from orchestrator.runs.store import Store
from orchestrator.views import logs as view

_POLL_S = 0.25


def logs(project: Project, epic: str | int, leaf: str, *, follow: bool, prompts: bool, only: str) -> Iterator[str]:
    """`only` starts the names of the steps to show."""
    known = status(project, epic)
    row = known.leaf(leaf)
    transcripts: dict[int, Transcript] = {}
    ended: set[int] = set()
    shown = None
    with Journal(project.state_dir, write=False) as journal:
        while True:
            row = Store(journal, known.epic.number).all().get(row.id, row)
            expected = row.state in ("waiting", "ready") and journal.lock(known.name).holder() is not None
            live = follow and (expected or journal.alive(row.claim.owner))
            for step in journal.steps(known.name, row.id):
                if step.id in ended or not step.name.startswith(only):
                    continue
                transcript = transcripts.setdefault(step.id, Transcript.of(project.state_dir, step))
                lines = [view.entry(said) for said in transcript.new_entries() if prompts or said["kind"] != "prompt"]
                if step.finished or not live:
                    ended.add(step.id)
                    if transcript.path.exists() or step.status == "failed":
                        lines.append(view.ending(step, calls(journal, "step = ?", step.id)))
                if lines and shown != step.id:
                    shown = step.id
                    yield view.heading(step)
                yield from lines
            if not live:
                break
            time.sleep(_POLL_S)
    if known.epic.lanes_label:
        yield f"\n{known.epic.lanes_label}"
    nothing = f", and has no steps whose names start with `{only}`" if only else ", and has no steps"
    if row.state == "landed" and transcripts and not any(each.path.exists() for each in transcripts.values()):
        nothing = f", and `clean` has removed its transcripts. `orchestrator report {known.name}` has its evidence"
    yield f"\n#{row.id} is {row.state}{'' if shown else nothing}."
