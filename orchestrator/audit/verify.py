"""`verify`: specialists read the target's files, and say of each leaf and finding whether it landed as claimed."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from orchestrator.audit.excerpts import WHOLE_CHARS, excerpt
from orchestrator.audit.panel import Panel, open_panel, quotable
from orchestrator.audit.records import RECORD_VERSION, AuditFinding, Verification, VerifiedLeaf, VerifyCheck
from orchestrator.audit.verify_record import contents, fingerprints, sort_leaves
from orchestrator.audit.views.issues import findings_in, follow_up
from orchestrator.audit.views.verdict import doubt_line
from orchestrator.core.concurrency import gather_all
from orchestrator.core.errors import OrchestratorError, StepFailed
from orchestrator.core.issues import Issue
from orchestrator.core.secrets.redaction import one_line, printable, redact
from orchestrator.core.settings import Project
from orchestrator.core.stored.findings import Reproduction, Vote
from orchestrator.core.stored.start import Start
from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls_of
from orchestrator.runs.budget_flag import binding_flag, remember_flag, with_budget
from orchestrator.runs.context import Listener
from orchestrator.runs.status_comment import update_status_comment
from orchestrator.runs.store import run_name
from orchestrator.runs.survey import Survey
from orchestrator.runs.verdicts import keep_verdicts, verify_run
from orchestrator.scan.kinds import decode
from orchestrator.steps.filed_reproductions import reproductions_in
from orchestrator.steps.prompts import issue_values
from orchestrator.views.brief import LeafVerified

_RUN = "reproduction"
_NO_CLAIM = "Nothing: a person closed this issue as completed, and no commit names it."
_CHANGED_LINES = ("diff", "--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class DoneLeaf:
    """A leaf that is said to be done."""

    issue: Issue
    landing: str | None
    findings: list[AuditFinding]
    files: list[str]
    values: dict[str, Any]
    reproductions: dict[str, Reproduction]
    """By finding."""


async def verify(surveyed: Survey, listener: Listener, budget_usd: float | None = None) -> Verification:
    epic, git, forge = surveyed.epic, surveyed.git, surveyed.forge
    head = await asyncio.to_thread(surveyed.target.head)
    found = await asyncio.to_thread(sort_leaves, surveyed, head)
    if found.in_doubt and not found.done:
        raise OrchestratorError("; ".join(map(doubt_line, found.in_doubt)), f"See `orchestrator status {epic.number}`.")
    if not (done := found.done):
        raise OrchestratorError(f"no leaf of epic {epic.number} has landed", f"Run `orchestrator wave {epic.number}`.")
    flag = binding_flag(surveyed.project, epic.number, budget_usd)
    project = _with_rest_of_budget(with_budget(surveyed.project, flag.usd), epic.number)
    name = verify_run(epic.number)
    discreet = not project.settings.audit.publish_security and await asyncio.to_thread(forge.is_public)
    issues = await asyncio.to_thread(forge.issues, list(done))
    async with open_panel(project, git, forge, listener, ["verify", "skeptic"], name) as panel:
        remember_flag(panel.journal, epic.number, flag)
        await panel.begin(name, head)
        limit = panel.workflow.partition_bytes
        subjects = await asyncio.to_thread(lambda: [_subject(surveyed, head, issues[n], done[n], limit) for n in done])
        checks: dict[tuple[int, AuditFinding | None], VerifyCheck] = {}

        async def check(question: tuple[DoneLeaf, AuditFinding | None]) -> None:
            subject, finding = question
            checks[subject.issue.number, finding] = result = await _check(panel, subject, finding)
            panel.tell(result.verdict, result.error or result.title, subject.issue.number)

        await panel.each([(subject, finding) for subject in subjects for finding in (None, *subject.findings)], check)
        secret = [name for name, specialist in panel.workflow.specialists.items() if specialist.sensitive and discreet]
        leaves = []
        for subject in subjects:
            number = subject.issue.number
            own = tuple(checks[number, finding] for finding in (None, *subject.findings))
            leaf = VerifiedLeaf(number, one_line(subject.issue.title), subject.landing, own)
            if draft := follow_up(leaf, epic.leaves[number].parent, head, subject.files, secret):
                leaf = replace(leaf, follow_up=await asyncio.to_thread(forge.file, draft))
            leaves.append(leaf)
        keep_verdicts(panel.journal, epic.number, {leaf.id: _verdict(leaf) for leaf in leaves})
        await update_status_comment(panel.journal, forge, epic.number, lambda text: panel.tell("warning", text))
    files = await asyncio.to_thread(fingerprints, git, head, {path for s in subjects for path in s.files})
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Verification(
        RECORD_VERSION,
        epic.number,
        now,
        surveyed.target.name,
        head,
        files,
        tuple(leaves),
        found.not_landed,
        found.skipped,
        found.in_doubt,
    )


def _verdict(leaf: VerifiedLeaf) -> LeafVerified:
    at = int(datetime.now(UTC).timestamp())
    if failed := [check for check in leaf.checks if check.verdict == "fails"]:
        reasons = dict.fromkeys(check.reasons[name] for check in failed for name in check.doubters)
        return LeafVerified(leaf.commit, at, False, "\n".join(reasons), leaf.follow_up)
    unanswered = [check.error for check in leaf.checks if check.verdict == "unknown"]
    return LeafVerified(leaf.commit, at, None, unanswered[0]) if unanswered else LeafVerified(leaf.commit, at, True)


def _subject(surveyed: Survey, head: str, issue: Issue, landing: str | None, limit: int) -> DoneLeaf:
    """The claim is read from the commits and the findings from the issue, so no journal is needed."""
    git, leaf = surveyed.git, surveyed.epic.leaves[issue.number]
    findings = findings_in(issue.body)
    if landing:
        before, after = surveyed.history.whole_change(head, issue.number, landing)
        touched = git.changed(before, after)
        claim = git.run("log", "--reverse", "--no-show-signature", "--format=%B", after, f"^{before}", "--")
    else:
        touched = list(leaf.footprint.files) if leaf.footprint else []
        claim = _NO_CLAIM
    named = {*touched, *(finding.file for finding in findings), *(leaf.footprint.paths if leaf.footprint else ())}
    found = contents(git, head, named)
    texts = {path: "(Not text.)" if b"\0" in data[:8000] else decode(path, data) for path, data in found.items()}
    for path in [path for path, text in texts.items() if landing and len(text) > WHOLE_CHARS]:
        patch = git.run(*_CHANGED_LINES, before, head, "--", f":(literal){path}")
        texts[path] = excerpt(texts[path], patch, [f.line for f in findings if f.file == path and f.line])
    texts |= dict.fromkeys(sorted(named - found.keys()), "(There is no such file now.)")
    values = issue_values(git, issue.number, Start(head, head, issue.title, issue.body, leaf.size))
    values |= quotable(texts, limit) | {"claim": claim}
    return DoneLeaf(issue, landing, findings, sorted(named), values, reproductions_in(surveyed.forge, issue))


async def _check(panel: Panel, subject: DoneLeaf, finding: AuditFinding | None) -> VerifyCheck:
    """It holds if no specialist doubts it, or if the skeptics refute the doubt. Without an answer it is unknown."""
    number, id_ = subject.issue.number, finding.id if finding else None
    title = one_line(finding.title if finding else subject.issue.title)
    claim = finding.claim if finding else None

    async def ask(name: str) -> dict[str, Any]:
        context = {"domain": name, "files": subject.files} | ({"finding": claim} if claim else {})
        values = subject.values | {"finding": claim, "specialist": name, "focus": specialists[name].focus}
        step, inputs = f"{id_ or 'leaf'}/{name}", [subject.issue.title, subject.issue.body]
        return await panel.ask(step, "verify", "verify-landed", context, values, inputs=inputs, leaf=number)

    specialists = panel.workflow.specialists
    try:
        if id_ in subject.reproductions:
            trial = await panel.reproduce(f"{id_}/reproduction", subject.reproductions[id_], number)
            if trial.outcome == "shown":
                return VerifyCheck(id_, title, "fails", {_RUN: f"It still fails:\n{printable(trial.output)}"}, (_RUN,))
        answers = dict(zip(specialists, await gather_all(map(ask, specialists)), strict=True))
        reasons = {name: printable(redact(answer["reason"])) for name, answer in answers.items()}
        doubters = tuple(name for name, answer in answers.items() if not answer["holds"])
        votes: tuple[Vote, ...] = ()
        if doubters:
            doubt = (claim or {"id": f"L{number}", "file": next(iter(subject.files), ""), "line": None}) | {
                "title": f"Not fixed, though its issue is closed: {title}",
                "detail": "\n\n".join(f"{name}: {reasons[name]}" for name in doubters),
                "promised": finding.detail if finding else subject.issue.body,
            }
            cast = await panel.judge(doubt, doubters[0], number)
            votes = tuple(Vote(vote.real, printable(redact(vote.reason))) for vote in cast)
    except StepFailed as error:
        return VerifyCheck(id_, title, "unknown", {}, error=error.message)
    return VerifyCheck(id_, title, "fails" if any(vote.real for vote in votes) else "holds", reasons, doubters, votes)


def _with_rest_of_budget(project: Project, epic: int) -> Project:
    """A verification may spend what the epic's runs have left."""
    with Journal(project.state_dir, write=False) as journal:
        calls, limits = calls_of(journal, run_name(epic)), project.settings.limits
    if limits.budget_usd is not None:
        limits = replace(limits, budget_usd=max(limits.budget_usd - sum(call.cost_usd or 0 for call in calls), 0))
    if limits.budget_tokens is not None:
        limits = replace(limits, budget_tokens=max(limits.budget_tokens - sum(call.tokens or 0 for call in calls), 0))
    return replace(project, settings=replace(project.settings, limits=limits))
