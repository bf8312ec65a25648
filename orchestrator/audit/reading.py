"""The `audit` and `skeptic` calls. A partition or a finding without a valid answer is named, and the rest goes on."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from msgspec.structs import replace

from orchestrator.audit.findings import located, merged, still_unchecked
from orchestrator.audit.memory import FileResults, Memory
from orchestrator.audit.panel import Panel, quotable
from orchestrator.audit.precedents import Precedents
from orchestrator.audit.records import JUDGED, AuditFinding, FileResult, Unchecked
from orchestrator.audit.scope import Scope
from orchestrator.audit.views.facts import Audit, Dropped, Partition
from orchestrator.core.errors import StepFailed
from orchestrator.core.secrets.redaction import one_line, printable, redact
from orchestrator.core.settings import Project
from orchestrator.core.stored.findings import Vote
from orchestrator.engine.journal import digest
from orchestrator.scan.files import read_blobs, read_commit
from orchestrator.scan.imported import read_sarif
from orchestrator.scan.kinds import decode
from orchestrator.scan.scanner import scan

# Enough to show what is wrong with a file. One with hundreds of suppressions must not crowd out the code.
_LEADS_A_FILE = 10


async def read_partitions(panel: Panel, audit: Audit, scope: Scope, before: FileResults, past: Precedents) -> None:
    """Add a result of each file to `scope.known`, and to the journal."""
    memory, partitions = Memory(panel.journal), scope.coverage.partitions
    unread = {path for part in partitions for path in part.files}
    leads = await asyncio.to_thread(_leads, panel.project, panel.commit, unread, audit.run.date) if unread else {}

    async def texts(paths: Iterable[str]) -> dict[str, str]:
        data = await asyncio.to_thread(read_blobs, panel.project.root, {path: scope.blobs[path] for path in paths})
        return {path: decode(path, content) for path, content in data.items()}

    async def read(part: Partition) -> None:
        given, old = await texts(part.files), before[part.domain]
        earlier = [finding for path in part.files if path in old for finding in old[path].findings]
        earlier = [finding for finding in earlier if not past.is_turned_down(finding)]
        values = quotable(given, panel.workflow.partition_bytes) | {
            "domain": part.domain,
            "focus": panel.workflow.domains[part.domain].focus,
            "leads": [lead for path in part.files for lead in leads.get(path, [])[:_LEADS_A_FILE]],
            "earlier": [{"title": f.title, "file": f.file, "quote": f.quote} for f in earlier],
            "turned_down": await asyncio.to_thread(past.turned_down, part.files),
        }
        context = {"domain": part.domain, "files": list(part.files)}
        try:
            raised = (await panel.ask(part.name, "audit", "audit", context, values))["findings"]
        except StepFailed as error:
            part.problem = error.message.removeprefix(f"{part.name}: ")
            panel.tell("failed", error.message)
            return
        named = [_from_root(raw["file"], scope) for raw in raised]
        given |= await texts({path for path in named if path in scope.blobs and path not in given})
        found = defaultdict(list)
        for raw, path in zip(raised, named, strict=True):
            if path in given and (finding := located(raw, path, given[path], scope.blobs[path], part.domain)):
                # One about a file of another partition is kept with the first file of this one.
                found[path if path in part.files else part.files[0]].append(finding)
                continue
            why = "its quote is not in that file" if path in given else "the audit has no such file"
            title, file = one_line(redact(raw["title"])), one_line(redact(path))
            audit.dropped.append(Dropped(part.domain, title, file, why))
            if raw["priority"] in JUDGED:
                blobs = {about: scope.blobs[about] for about in ([path] if path in given else part.files)}
                detail = printable(redact(raw["detail"]))
                memory.keep_unchecked(Unchecked(part.domain, raw["priority"], title, detail, file, why, blobs))
        results = {path: FileResult(scope.blobs[path], audit.run.number, tuple(found[path])) for path in part.files}
        memory.keep(part.domain, results)
        scope.known[part.domain] |= results
        part.problem = ""
        done = sum(not other.problem for other in partitions)
        panel.tell("read", f"{part.name}: {len(part.files)} files, {len(raised)} raised ({done} of {len(partitions)})")

    # Domains that are given the same files go together, since they share the start of their prompts.
    await panel.each(sorted(partitions, key=lambda part: part.files), read)


def _from_root(name: str, scope: Scope) -> str:
    """An agent may give a file's full path in its worktree. The longest ending that names a file is the one."""
    path = posixpath.normpath(name)
    endings = (path[at + 1 :] for at, char in enumerate(path) if char == "/" and posixpath.isabs(path))
    return next((ending for ending in endings if ending in scope.blobs), path)


def _leads(project: Project, commit: str, paths: set[str], today: str) -> dict[str, list[str]]:
    settings = project.settings.scan
    logs = [log for log in map(project.path, settings.sarif) if log.exists()]
    files = (file for file in read_commit(project.root, commit) if file.path in paths)
    leads = defaultdict(list)
    for found in scan(files, settings, date.fromisoformat(today), read_sarif(logs, project.root)).violations:
        leads[found.path].append(one_line(f"{found.path}:{found.line}: {found.rule}: {found.message}"))
    return leads


def standing(scope: Scope) -> list[AuditFinding]:
    """The findings of all results, old and new, that are about the files as they are."""
    results = (result for domain in scope.known.values() for result in domain.values())
    return merged(f for result in results for f in result.findings if scope.blobs.get(f.file) == f.blob)


def standing_unchecked(memory: Memory, scope: Scope, findings: Iterable[AuditFinding]) -> dict[str, Unchecked]:
    """The unchecked findings whose files are unchanged, and that no auditor has since raised with a true quote."""
    matched = {(finding.file, finding.title) for finding in findings}
    kept = {}
    for name, stored in memory.unchecked().items():
        claim = still_unchecked(stored, scope.blobs)
        if claim and (claim.file, claim.title) not in matched:
            kept[name] = claim
    return kept


async def judge_findings(panel: Panel, audit: Audit, past: Precedents) -> None:
    """Votes are kept for as long as the claim and its file stay the same."""
    memory = Memory(panel.journal)
    grave = {n: finding for n, finding in enumerate(audit.findings) if finding.fate == "unjudged"}
    keys = {n: digest([finding.claim, finding.blob, audit.run.since])[:24] for n, finding in grave.items()}

    async def judge(n: int) -> None:
        finding, votes = grave[n], memory.get(f"votes:{keys[n]}", tuple[Vote, ...])
        is_new = not votes
        try:
            if not votes:
                turned_down = await asyncio.to_thread(past.turned_down, [finding.file])
                votes = await panel.judge(finding.claim, finding.domains[0], turned_down=turned_down)
        except StepFailed as error:
            audit.problems.append(f"{finding.id} was not judged: {error.message}")
            return
        votes = tuple(replace(vote, reason=printable(redact(vote.reason))) for vote in votes)
        audit.findings[n] = replace(finding, votes=votes, fate="confirmed" if any(v.real for v in votes) else "refuted")
        if is_new:
            memory.set(f"votes:{keys[n]}", votes)
            # No title and no place: this line may end up in a public log.
            panel.tell("finding", f"{audit.findings[n].fate}: {finding.id} ({finding.priority})")

    await panel.each(grave, judge)
    if audit.part.is_whole:
        memory.forget_others("votes", keys.values())
