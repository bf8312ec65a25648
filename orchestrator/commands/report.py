"""Gathers all that the journal knows of an epic, for `report`."""

from collections import defaultdict
from typing import Any

from orchestrator.commands.status import status
from orchestrator.core.settings import Project
from orchestrator.engine.executor import Answer
from orchestrator.engine.journal import Journal
from orchestrator.views.report.facts import GateRun, Report
from orchestrator.workspace.gates import GateResult


def gather(project: Project, epic: str | int) -> Report:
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
        return Report(found, journal.events(found.name), gates, traces)
