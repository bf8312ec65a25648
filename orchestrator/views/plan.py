"""What would run, in what order and why: as JSON, as text and as a Mermaid graph."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.core.secrets.redaction import one_line
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import Stacks, named
from orchestrator.planning.epic import Epic
from orchestrator.views.status import leaf_count

_SHOWN_FILES = 6


@dataclass(frozen=True)
class Plan:
    epic: Epic
    target: str
    lanes: int
    waves: list[list[int]]
    rows: Mapping[int, LeafRecord]
    """Each leaf's state, and why it waits."""
    files: Mapping[int, list[str]]
    warnings: tuple[str, ...]
    stack_depth: int = 0


def document(plan: Plan) -> dict[str, Any]:
    leaves = [
        {
            "id": n,
            "title": leaf.title,
            "size": plan.rows[n].size,
            "blocked_by": list(leaf.blocked_by),
            "files": plan.files[n],
            "state": plan.rows[n].state,
            "reason": plan.rows[n].reason,
            "sources": _sources(plan, n),
        }
        for n, leaf in plan.epic.leaves.items()
    ]
    head = {"epic": plan.epic.number, "title": plan.epic.title, "target": plan.target, "lanes": plan.lanes}
    return head | {"waves": plan.waves, "warnings": list(plan.warnings), "leaves": leaves}


def text(plan: Plan) -> str:
    epic = plan.epic
    lines = [f"epic-{epic.number}: {one_line(epic.title)}"]
    lines.append(f"{leaf_count(len(epic.leaves))}, {plan.lanes} lanes, landing on {plan.target}")
    groups = {f"Wave {number}": wave for number, wave in enumerate(plan.waves, 1)}
    groups["Will not run"] = sorted(epic.leaves.keys() - {n for wave in plan.waves for n in wave})
    for heading, leaves in groups.items():
        if leaves:
            lines += ["", heading, *(line for n in leaves for line in _leaf(plan, n))]
    lines += ["", "A wave is no barrier: a leaf starts when a lane, its blockers and its files are free."]
    if plan.stack_depth and len(plan.waves) > 1:
        lines.append(f"It may also start on up to {leaf_count(plan.stack_depth)} that only wait to land.")
    return "\n".join(lines + [f"warning: {one_line(warning)}" for warning in plan.warnings])


def mermaid(plan: Plan) -> str:
    """Titles are written as character codes, so none can end its label."""
    lines = ["flowchart LR"]
    for n, leaf in plan.epic.leaves.items():
        label = re.sub(r"[^\w .,-]", lambda found: f"#{ord(found[0])};", f"#{n} {one_line(leaf.title)}")
        lines.append(f'    n{n}["{label}"]')
    lines += [f"    n{need} --> n{n}" for n, leaf in plan.epic.leaves.items() for need in sorted(leaf.needs)]
    return "\n".join(lines)


def _leaf(plan: Plan, n: int) -> list[str]:
    row, files = plan.rows[n], plan.files[n]
    more = f" and {len(files) - _SHOWN_FILES} more" if len(files) > _SHOWN_FILES else ""
    unknown = "none found, so it runs alone" if row.scouting.footprint else "none named, so a scout estimates them"
    standing = row.reason if row.state == "waiting" else ": ".join(filter(None, [row.state, row.reason]))
    details = [standing]
    if (under := Stacks.of(plan.rows).under(n)) and "stands on" not in standing:
        details.append(f"stands on {named(under)}")
    if row.state not in ("landed", "closed"):
        scouted = row.scouting.footprint
        is_known = files or plan.epic.leaves[n].footprint or (scouted and not scouted.everything)
        shown = ", ".join(files[:_SHOWN_FILES]) + more or "new ones"
        details += plan.epic.leaves[n].sources
        details.append(f"files: {shown} (from {_files_source(plan, n)})" if is_known else f"files: {unknown}")
    wrapper = textwrap.TextWrapper(80, " " * 10, " " * 12, break_long_words=False, break_on_hyphens=False)
    return [f"  #{n:<6} {one_line(row.title)} ({row.size})", *(wrapper.fill(one_line(d)) for d in details if d)]


def _sources(plan: Plan, n: int) -> list[str]:
    edges, files = list(plan.epic.leaves[n].sources), _files_source(plan, n)
    return [*edges, f"files from {files}"] if files else edges


def _files_source(plan: Plan, n: int) -> str:
    return plan.epic.leaves[n].files_source or ("the scout" if plan.rows[n].scouting.footprint else "")
