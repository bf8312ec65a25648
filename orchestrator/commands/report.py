"""Loads all that the journal knows of an epic, for `report`."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from orchestrator.changes.lookup import span
from orchestrator.commands.status import status
from orchestrator.core.settings import Project
from orchestrator.engine.executor import Answer
from orchestrator.engine.journal import Journal
from orchestrator.gates.running import GateResult
from orchestrator.git.repository import Git
from orchestrator.views.report.facts import GateRun, Report


def load_report(project: Project, epic: str | int, *, diffs: bool = True) -> Report:
    found = status(project, epic)
    gates: dict[int | None, list[GateRun]] = defaultdict(list)
    traces: dict[int | None, dict[str, Any]] = {}
    with Journal(project.state_dir, write=False) as journal:
        for step in journal.steps(found.name):
            if step.status != "done" or not step.result:
                continue
            if step.name.endswith(("gates/run", "land/gates")):
                gates[step.leaf] += [GateRun(step.name, gate) for gate in journal.decode(step.result, list[GateResult])]
            elif step.name in ("implement", "implement/integrate"):
                traces[step.leaf] = journal.decode(step.result, Answer).output
        events = journal.events(found.name)
    git = Git(project.root)
    spans = {row.id: span(git, row) for row in found.leaves if diffs and (row.touched or row.on_target.commit)}
    patches = {leaf: _patches(project.root, *commits) for leaf, commits in spans.items() if commits}
    return Report(found, events, gates, traces, patches)


@lru_cache(maxsize=1000)
def _patches(root: Path, old: str, new: str) -> dict[str, str]:
    """A served report asks again every few seconds."""
    return Git(root).diff(old, new)
