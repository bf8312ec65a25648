"""An audit from start to end: read, judge, diagnose, file, report."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from orchestrator.audit import filing
from orchestrator.audit.diagnosis import diagnose
from orchestrator.audit.memory import Memory
from orchestrator.audit.panel import Panel, open_panel
from orchestrator.audit.part import WHOLE, Part
from orchestrator.audit.precedents import Precedents
from orchestrator.audit.reading import judge_findings, read_partitions, standing, standing_unchecked
from orchestrator.audit.scope import find_scope
from orchestrator.audit.views.documents import documents
from orchestrator.audit.views.facts import Audit, EpicDraft, Past
from orchestrator.audit.views.terminal import NOTHING_IN_SCOPE
from orchestrator.core.errors import Paused, StepFailed, UsageError
from orchestrator.core.issues import Issue
from orchestrator.core.settings import Project
from orchestrator.engine.spending import calls_of
from orchestrator.forge.protocol import Forge
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.planning.footprint import Tree
from orchestrator.runs.context import Listener


async def audit(
    project: Project,
    listener: Listener,
    *,
    rev: str | None = None,
    out: Path | None = None,
    full: bool = False,
    file_epic: bool = False,
    part: Part = WHOLE,
) -> Audit:
    """A pause is not raised but noted in the result, after what there is has been written."""
    filing.check_cap(project)
    git = Git(project.root)
    forge = open_forge(project, git)
    commit = await asyncio.to_thread(commit_to_audit, git, forge, rev)
    discreet = not project.settings.audit.publish_security and await asyncio.to_thread(forge.is_public)
    async with open_panel(project, git, forge, listener, ["audit", "skeptic", "diagnose"], "audit") as panel:
        memory = Memory(panel.journal)
        run = memory.current_run(commit, today(), full=full and part.is_whole)
        out = out or project.state_dir / "audits" / run.name
        _write(out, {})
        memory.set("sitting", run)
        await panel.begin(run.name, commit)

        # Its own results are left out, so that a resumed audit has the same partitions, and so the same steps.
        before, valid = memory.results(), range(run.since, run.number)
        afresh = full and not part.is_whole
        scope = await asyncio.to_thread(find_scope, project, panel.workflow, commit, before, valid, part, afresh=afresh)
        for domain, known in scope.known.items():
            memory.keep(domain, {path: kept for path, kept in known.items() if before[domain].get(path) != kept})
        result = Audit(run, scope.coverage, out, memory.get("past", Past), part=part)
        result.secret_domains = {
            name for name, domain in panel.workflow.domains.items() if domain.sensitive and discreet
        }
        panel.tell("start", f"{run.name} of {commit[:12]}: {len(scope.coverage.partitions)} partitions to read")
        if not scope.coverage.files:
            panel.tell("warning", NOTHING_IN_SCOPE)
        try:
            try:
                filed = await asyncio.to_thread(forge.filed, "audit:")
                past = await asyncio.to_thread(Precedents, forge, git, commit, filed)
                await read_partitions(panel, result, scope, before, past)
            finally:
                findings = standing(scope)
                result.findings = [finding for finding in findings if part.has(finding.file, finding.domains)]
                unchecked = standing_unchecked(memory, scope, findings)
                claims = [c for c in unchecked.values() if any(part.has(path, [c.domain]) for path in c.blobs)]
                result.unchecked = sorted(claims, key=lambda claim: (claim.priority, claim.file))
            await judge_findings(panel, result, past)
            await _to_epic(panel, result, forge, discreet=discreet, file_epic=file_epic)
        except Paused as error:
            result.halt = error
        result.calls = calls_of(panel.journal, run.name)
        _write(out, documents(result))
        if not result.halt:
            with panel.journal.db.transaction():
                memory.forget_others("read", [f"{name}:{path}" for name in scope.known for path in scope.blobs])
                memory.forget_others("unchecked", unchecked)
                memory.set("past", result.as_past())
                memory.set("sitting", replace(run, finished=True))
        return result


async def _to_epic(panel: Panel, result: Audit, forge: Forge, *, discreet: bool, file_epic: bool) -> None:
    tree = Tree(await asyncio.to_thread(panel.git.files, panel.commit))

    async def look_at_issues() -> tuple[dict[str, Issue], Precedents]:
        """People may have closed some while the agents read."""
        filed = await asyncio.to_thread(forge.filed, "audit:")
        past = await asyncio.to_thread(Precedents, forge, panel.git, panel.commit, filed)
        await asyncio.to_thread(filing.mark_known, panel, result, filed, past, discreet=discreet)
        return filed, past

    try:
        if file_epic and (unfinished := Memory(panel.journal).get("filing", EpicDraft)):
            result.epic = await filing.file_epic(panel, forge, unfinished)
        filed, past = await look_at_issues()
        await diagnose(panel, result, tree, filed, past)
        filing.draft_epic(result, tree, filed, panel.project.settings.audit.max_issues)
        if file_epic and result.draft:
            result.epic = await filing.file_epic(panel, forge, result.draft)
            await look_at_issues()
    except StepFailed as error:
        result.problems.append(f"the epic is not wholly filed: {error.message}")


def commit_to_audit(git: Git, forge: Forge, rev: str | None) -> str:
    commit = forge.target(None).head() if rev is None else git.resolve(rev)
    if not commit:
        raise UsageError(f"`{rev}` names no commit", "Give a branch, a tag or a commit id.")
    return commit


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def _write(folder: Path, files: dict[str, str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, "utf-8", "replace")
    except OSError as error:
        raise UsageError(f"cannot write in {folder}: {error.strerror}", "Name another folder with --out.") from None
