"""From confirmed findings to root causes and their leaves. Each finding ends under exactly one cause, or is named."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from orchestrator.audit.memory import Memory
from orchestrator.audit.panel import Panel
from orchestrator.audit.precedents import Precedents
from orchestrator.audit.records import AuditFinding, Cause, Task
from orchestrator.audit.views.facts import Audit
from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.issues import Issue
from orchestrator.core.secrets.redaction import one_line, printable, redact
from orchestrator.engine.journal import digest
from orchestrator.planning.footprint import Footprint, Tree


async def diagnose(
    panel: Panel, audit: Audit, tree: Tree, filed: Mapping[str, Issue], past: Precedents | None = None
) -> None:
    """Set `audit.causes` to those that have leaves left to file. A cause is kept while all its findings stand."""
    memory = Memory(panel.journal)
    confirmed = {f.id: f for f in audit.findings if f.fate == "confirmed" and f.id not in audit.withheld}

    def stands(cause: Cause) -> bool:
        own = {filed[task.key].number for task in cause.tasks if task.key in filed}
        is_filed_elsewhere = any(audit.filed[id_].number not in own for id_ in cause.findings if id_ in audit.filed)
        return confirmed.keys() >= set(cause.findings) and len(own) < len(cause.tasks) and not is_filed_elsewhere

    remembered = memory.get("causes", list[Cause]) or []
    kept = list(filter(stands, remembered))
    in_part = {finding.id for finding in audit.findings}
    elsewhere = [] if audit.part.is_whole else [cause for cause in remembered if in_part.isdisjoint(cause.findings)]
    settled = {id_ for cause in kept for id_ in cause.findings} | audit.filed.keys()
    rest = sorted((f for f in confirmed.values() if f.id not in settled), key=lambda f: (f.file, f.line))
    size = panel.workflow.diagnose_findings
    parts = [rest[start : start + size] for start in range(0, len(rest), size)]
    found: dict[int, list[Cause]] = {0: kept}

    async def one(number: int) -> None:
        findings = parts[number - 1]
        claims = [finding.claim for finding in findings]
        values = {"findings": claims, "part": number, "parts": len(parts)}
        if past:
            values["turned_down"] = await asyncio.to_thread(past.turned_down, {finding.file for finding in findings})
        try:
            output = await panel.ask("diagnose", "diagnose", "diagnose", {"findings": claims}, values)
        except StepFailed as error:
            audit.problems.append(f"{', '.join(f.id for f in findings)} got no diagnosis: {error.message}")
            return
        found[number], left = causes_of(output["causes"], findings, tree)
        if left:
            ids = ", ".join(finding.id for finding in left)
            panel.tell("warning", f"the diagnosis gives no leaf for {ids}, so each of their files gets one")
        audit.causes = [cause for key in sorted(found) for cause in found[key]]
        memory.set("causes", audit.causes + elsewhere)

    audit.causes = kept
    await panel.each(range(1, len(parts) + 1), one)
    audit.causes.sort(key=lambda cause: min(confirmed[id_].priority for id_ in cause.findings))


def causes_of(
    answers: Sequence[Mapping[str, Any]], findings: Sequence[AuditFinding], tree: Tree
) -> tuple[list[Cause], list[AuditFinding]]:
    """The causes, and the findings that the model left out, for which code has made a cause."""
    left = {finding.id: finding for finding in findings}
    listed = {id_ for answer in answers for id_ in answer["finding_ids"]}
    causes = []
    for answer in answers:
        only_in_leaves = [id_ for leaf in answer["leaves"] for id_ in _named(leaf) if id_ not in listed]
        ids = [*answer["finding_ids"], *only_in_leaves]
        # A cause that explains no confirmed finding is work that nobody has shown a need for.
        if answer["leaves"] and (own := [left.pop(id_) for id_ in ids if id_ in left]):
            causes.append(_cause(answer, own, tree))
    by_file = defaultdict(list)
    for finding in left.values():
        by_file[finding.file].append(finding)
    for file, own in by_file.items():
        title = own[0].title + (f", and {len(own) - 1} more in its file" if own[1:] else "")
        leaf = {"title": title, "detail": "Mend the findings below.", "files": [file], "size": "small"}
        causes.append(_cause({"title": title, "detail": "No root cause was found.", "leaves": [leaf]}, own, tree))
    return causes, list(left.values())


def _cause(answer: Mapping[str, Any], findings: list[AuditFinding], tree: Tree) -> Cause:
    """A finding goes to the last leaf that names it, or else that has its file: only then must it be gone."""
    ids, leaves = tuple(finding.id for finding in findings), answer["leaves"]
    files = [_usable(leaf["files"], tree) or tuple(dict.fromkeys(f.file for f in findings)) for leaf in leaves]
    footprints = [tree.footprint(entries) for entries in files]
    owner = {}
    for finding in findings:
        holders = [n for n, held in enumerate(footprints) if held.overlap(Footprint(frozenset([finding.file])))]
        namers = [n for n, leaf in enumerate(leaves) if finding.id in _named(leaf)]
        owner[finding.id] = max(namers or holders, default=len(leaves) - 1)
    keys = [f"audit:leaf:{digest([sorted(ids), n, leaf['title']])[:16]}" for n, leaf in enumerate(leaves)]
    tasks = [
        Task(
            key=keys[n],
            title=one_line(redact(leaf["title"])) or findings[0].title,
            detail=printable(redact(leaf["detail"])),
            files=files[n],
            size=leaf["size"],
            findings=tuple(id_ for id_ in ids if owner[id_] == n),
            needs=tuple(keys[earlier] for earlier in _needed(leaves, n)),
        )
        for n, leaf in enumerate(leaves)
    ]
    return Cause(one_line(redact(answer["title"])), printable(redact(answer["detail"])), ids, tuple(tasks))


def _named(leaf: Mapping[str, Any]) -> Sequence[str]:
    return leaf.get("finding_ids") or ()


def _needed(leaves: Sequence[Mapping[str, Any]], place: int) -> list[int]:
    """The places of the leaves that one needs. If it names one that is no earlier leaf, it needs all that are."""
    titles = [leaf["title"] for leaf in leaves[:place]]
    named = [titles.index(need) + 1 if need in titles else need for need in leaves[place].get("needs") or ()]
    if all(need in range(1, place + 1) for need in named):
        return sorted({need - 1 for need in named})
    return list(range(place))


def _usable(entries: list[str], tree: Tree) -> tuple[str, ...]:
    """The entries that `wave` would not refuse, and that cannot break out of an issue's list of files."""
    kept: list[str] = []
    for entry in dict.fromkeys(map(one_line, entries)):
        with suppress(UsageError):
            if entry and "`" not in entry and tree.footprint([*kept, entry]):
                kept.append(entry)
    return tuple(kept)
