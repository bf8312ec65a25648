"""Drafts the epic and files it. What is filed is read from the forge, so no state is needed to avoid a duplicate."""

import asyncio
import dataclasses
from collections.abc import Mapping, Sequence

from orchestrator.audit.edges import fewest_edges
from orchestrator.audit.findings import anchors_under
from orchestrator.audit.memory import Memory
from orchestrator.audit.panel import Panel
from orchestrator.audit.precedents import Precedents
from orchestrator.audit.records import Cause, Task
from orchestrator.audit.views import issues
from orchestrator.audit.views.facts import Audit, EpicDraft
from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Draft, Issue, order_key
from orchestrator.core.settings import Project
from orchestrator.engine.journal import digest
from orchestrator.forge.protocol import Forge
from orchestrator.planning.footprint import Tree, clashes
from orchestrator.review.skeptics import reproduction_among
from orchestrator.scan.kinds import decode
from orchestrator.steps.filed_reproductions import with_reproductions

# All of a night's leaves may share one file, and GitHub lets an issue have 50 blockers.
_MOST_ISSUES = 50
# A later quote of the same fault is likely to hold one of its three longest lines.
_MARKED_LINES = 3


def check_cap(project: Project) -> None:
    if not 2 <= (cap := project.settings.audit.max_issues) <= _MOST_ISSUES:
        raise UsageError(f"[audit] max_issues is {cap}", f"It counts the epic too: choose 2 to {_MOST_ISSUES}.")


def mark_known(panel: Panel, audit: Audit, filed: Mapping[str, Issue], past: Precedents, *, discreet: bool) -> None:
    """Note which findings have an issue, open or closed, and which must not get one. Blocking."""
    sensitive = {name for name, domain in panel.workflow.domains.items() if domain.sensitive and discreet}
    # Another domain's words about the same lines would give the place away.
    live = [finding for finding in audit.findings if finding.fate != "refuted"]
    secret = {anchor for finding in live if sensitive.intersection(finding.domains) for anchor in finding.anchors}
    former = past.former_paths()
    for finding in live:
        anchors = list(finding.anchors)
        for path in sorted(former[finding.file]):
            text = decode(finding.file, panel.git.read(panel.commit, finding.file) or b"")
            anchors += anchors_under(path, finding, text)
        if known := [filed[key] for anchor in anchors if (key := f"audit:at:{anchor}") in filed]:
            audit.filed[finding.id] = known[0]
    unknown = [finding for finding in live if finding.id not in audit.filed]
    audit.filed |= past.follow(unknown)
    audit.withheld |= {f.id for f in unknown if f.id not in audit.filed and secret.intersection(f.anchors)}
    audit.turned_down = {id_: reason for id_, issue in audit.filed.items() if (reason := past.reason(issue))}


def draft_epic(audit: Audit, tree: Tree, filed: Mapping[str, Issue], cap: int) -> None:
    """Set `audit.draft` to the gravest causes that fit under tonight's cap. Only the first may be split."""
    night = f"audit:night:{audit.run.date}:"
    room = cap - sum(key.startswith(night) for key in filed) - 1
    chosen: list[tuple[Cause, Task]] = []
    for cause in audit.causes:
        todo = [(cause, task) for task in cause.tasks if task.key not in filed]
        taken = todo[: max(room, 0)] if not chosen or len(chosen) + len(todo) <= room else []
        chosen += taken
        audit.waiting += len(todo) - len(taken)
    if not chosen:
        return

    def dated(draft: Draft) -> Draft:
        return dataclasses.replace(draft, also=(*draft.also, night + digest(draft.key)[:8]))

    findings = {finding.id: finding for finding in audit.findings}
    drafts = []
    for cause, task in chosen:
        own = [findings[id_] for id_ in task.findings]
        marks = dict.fromkeys(f"audit:at:{anchor}" for finding in own for anchor in finding.anchors[:_MARKED_LINES])
        leaf = issues.leaf(audit.run, cause, task, own)
        if filed_earlier := [f"#{filed[key].number}" for key in task.needs if key in filed]:
            leaf = dataclasses.replace(leaf, body=f"Depends on {', '.join(filed_earlier)}.\n\n{leaf.body}")
        shown = {finding.id: run for finding in own if (run := reproduction_among(finding.votes))}
        leaf = dataclasses.replace(leaf, also=tuple(marks))
        drafts.append(dated(with_reproductions(leaf, shown)))
    leaves, only_ordered = in_order([task for _, task in chosen], drafts, tree)
    key = f"audit:epic:{digest([leaf.key for leaf in leaves])[:16]}"
    epic = issues.epic(key, audit.run, list(dict.fromkeys(cause for cause, _ in chosen)))
    audit.draft = EpicDraft(dated(epic), tuple(leaves), tuple(only_ordered))


def edges_of(tasks: Sequence[Task], tree: Tree) -> list[tuple[set[int], set[int]]]:
    """For each task, the places of those that it needs, and of those that go first only for a shared file."""
    shared = clashes([tree.footprint(task.files) for task in tasks])
    places = {task.key: n for n, task in enumerate(tasks)}
    return fewest_edges(
        [{places[key] for key in task.needs if key in places} for task in tasks],
        [{earlier for earlier in range(n) if shared[n] >> earlier & 1} for n in range(len(tasks))],
    )


def in_order(tasks: Sequence[Task], drafts: Sequence[Draft], tree: Tree) -> tuple[list[Draft], list[tuple[int, int]]]:
    """The tasks' drafts, blocked by places among them, and each (later, earlier) that only share a file."""
    leaves, only_ordered = [], []
    for n, (needed, ordering) in enumerate(edges_of(tasks, tree)):
        only_ordered += [(n, earlier) for earlier in sorted(ordering)]
        leaves.append(dataclasses.replace(drafts[n], blocked_by=tuple(sorted(needed | ordering))))
    return leaves, only_ordered


async def file_epic(panel: Panel, forge: Forge, draft: EpicDraft) -> int:
    """The draft stays in the journal until its last link is made, so that a kill leaves no half of an epic."""
    memory = Memory(panel.journal)
    memory.set("filing", draft)
    epic = await asyncio.to_thread(forge.file, draft.epic)
    await file_leaves(panel, forge, epic, draft.leaves, draft.only_ordered)
    memory.forget("filing")
    return epic


async def file_leaves(
    panel: Panel, forge: Forge, epic: int, leaves: Sequence[Draft], only_ordered: Sequence[tuple[int, int]]
) -> list[int]:
    """It is safe to repeat."""
    numbers: list[int] = []
    for place, leaf in enumerate(leaves):
        marks = [order_key(leaf.key, numbers[earlier]) for later, earlier in only_ordered if later == place]
        linked = dataclasses.replace(
            leaf, parent=epic, blocked_by=tuple(numbers[n] for n in leaf.blocked_by), also=(*leaf.also, *marks)
        )
        numbers.append(await asyncio.to_thread(forge.file, linked))
        panel.tell("filed", leaf.title, numbers[-1])
    return numbers
