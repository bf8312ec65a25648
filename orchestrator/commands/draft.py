"""`draft`: what the user is shown of a drafted epic, with the forecast that `plan` would give."""

import textwrap
from dataclasses import asdict
from typing import Any

from orchestrator.audit.drafting.checks import absent
from orchestrator.audit.drafting.flow import Drafted
from orchestrator.audit.filing import edges_of
from orchestrator.commands.forecast import forecast
from orchestrator.core.settings import Project
from orchestrator.leaf.record import LeafRecord
from orchestrator.planning.epic import Epic, Leaf
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import waves
from orchestrator.runs import waiting
from orchestrator.tracking.reconcile import Sighting, reconcile
from orchestrator.views.forecast import Forecast


def document(project: Project, drafted: Drafted) -> dict[str, Any]:
    """A leaf's `id` is its issue's number once it is filed. Until then it is its place, from 1."""
    shown, epic = drafted.shown, _as_epic(drafted)
    leaves = [
        {
            "id": leaf.id,
            "title": task.title,
            "detail": task.detail,
            "size": task.size,
            "files": list(task.files),
            "new_files": absent(task.files, drafted.tree),
            "blocked_by": list(leaf.blocked_by),
        }
        for task, leaf in zip(shown.cause.tasks, epic.leaves.values(), strict=True)
    ]
    return {"epic": shown.epic, "title": epic.title, "leaves": leaves, "forecast": asdict(_forecast(project, epic))}


def text(project: Project, drafted: Drafted) -> str:
    shown, epic = drafted.shown, _as_epic(drafted)
    sign = "#" if shown.epic else ""
    parts = [epic.title]
    for task, leaf in zip(shown.cause.tasks, epic.leaves.values(), strict=True):
        new = absent(task.files, drafted.tree)
        lines = [f"Files: {', '.join(f'{entry} (new)' if entry in new else entry for entry in task.files)}"]
        if leaf.blocked_by:
            lines.append(f"After: {', '.join(f'{sign}{number}' for number in leaf.blocked_by)}")
        about = textwrap.indent("\n".join([*lines, task.detail]).strip(), "    ")
        parts.append(f"{sign}{leaf.id}  {task.title} ({task.size})\n{about}")
    parts.append(str(_forecast(project, epic)))
    if shown.epic:
        parts.append(f"It is filed as #{shown.epic}. Next: orchestrator plan epic-{shown.epic}")
    else:
        parts.append("Nothing is filed. The same command with --file-epic files this draft, and calls no model.")
    return "\n\n".join(parts)


def _as_epic(drafted: Drafted) -> Epic:
    tasks = drafted.shown.cause.tasks
    numbers = drafted.shown.issues or range(1, len(tasks) + 1)
    leaves = {}
    for number, task, (needed, ordering) in zip(numbers, tasks, edges_of(tasks, drafted.tree), strict=True):
        needs, after = (frozenset(numbers[place] for place in places) for places in (needed, ordering))
        leaves[number] = Leaf(
            id=number,
            title=task.title,
            size=task.size,
            blocked_by=tuple(sorted(needs | after)),
            needs=needs,
            after=after,
            footprint=drafted.tree.footprint(task.files),
        )
    return Epic(drafted.shown.epic or 0, drafted.shown.goal.title, leaves, {})


def _forecast(project: Project, epic: Epic) -> Forecast:
    rows = {n: reconcile(LeafRecord(epic.number, n), Sighting(leaf, None)).record for n, leaf in epic.leaves.items()}
    board = waiting.board(rows)
    return forecast(project, rows, waves(epic, rank(epic, board, project.settings.limits.lanes), board))
