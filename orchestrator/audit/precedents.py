"""The findings that earlier audits filed: where their code is now, and why people turned some down. Blocking.

All of it is read from the forge and from git, so it holds on any machine.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache, partial
from typing import Any

from orchestrator.audit.findings import have_alike_titles, located
from orchestrator.audit.records import AuditFinding
from orchestrator.audit.views.issues import audited_commit, findings_in
from orchestrator.core.issues import Issue
from orchestrator.core.secrets.redaction import printable, redact
from orchestrator.forge.protocol import Forge
from orchestrator.forge.text import fit
from orchestrator.git.repository import Git
from orchestrator.scan.kinds import decode

# Half of a line outlasts a new name, an annotation or one more argument.
_SHARED_CODE = 0.5
# A shorter quote, such as `except:`, is in too many files to be known again in another.
_TELLING_CHARS = 20
# Together at most about 10,000 tokens of a prompt.
_MOST_TOLD, _REASON_CHARS = 25, 1000
_NO_REASON = "It was closed as not planned, and no reason was given."


@dataclass(frozen=True)
class Precedent:
    issue: Issue
    finding: AuditFinding
    """As it was filed."""
    file: str
    """Its file's present name."""
    refused_in: int | None
    """The issue that is closed as not planned: its own, or its epic."""
    is_displaced: bool
    """Whether its lines have been edited or have left that file. False for one that was fixed."""


class Precedents:
    def __init__(self, forge: Forge, git: Git, commit: str, filed: Mapping[str, Issue]) -> None:
        self._forge = forge
        self._all = _read(git, commit, filed)
        self._reasons: dict[int, str] = {}

    def former_paths(self) -> defaultdict[str, set[str]]:
        """The paths under which issues know each file that git finds renamed since their audit."""
        former = defaultdict[str, set[str]](set)
        for precedent in self._all:
            if precedent.file != precedent.finding.file:
                former[precedent.file].add(precedent.finding.file)
        return former

    def follow(self, findings: Collection[AuditFinding]) -> dict[str, Issue]:
        """By id, the issue of each of these that is a filed finding on edited or moved lines. One passes for one."""
        followed: dict[str, Issue] = {}
        for precedent in (each for each in self._all if each.is_displaced):
            likeness = {f.id: resemblance(precedent.finding, f) for f in findings if f.id not in followed}
            if any(likeness.values()):
                followed[max(likeness, key=likeness.__getitem__)] = precedent.issue
        return followed

    def reason(self, issue: Issue) -> str:
        """What people said when they turned its findings down. Empty if they have not."""
        refused_in = next((each.refused_in for each in self._all if each.issue.number == issue.number), None)
        return self._said_in(refused_in) if refused_in else ""

    def turned_down(self, files: Collection[str]) -> list[dict[str, Any]]:
        """For a prompt about these files: the refusals in them, then those whose code may have moved there."""
        refused = [each for each in self._all if each.refused_in and (each.file in files or each.is_displaced)]
        refused.sort(key=lambda each: (each.file not in files, -each.issue.number))
        return [
            {
                "title": each.finding.title,
                "file": each.file,
                "quote": each.finding.quote,
                "reason": self.reason(each.issue),
            }
            for each in refused[:_MOST_TOLD]
        ]

    def is_turned_down(self, finding: AuditFinding) -> bool:
        return any(each.refused_in and resemblance(each.finding, finding) for each in self._in(finding.file))

    def _in(self, file: str) -> Iterable[Precedent]:
        return (each for each in self._all if each.file == file)

    def _said_in(self, number: int) -> str:
        if number not in self._reasons:
            said = "\n\n".join(comment.body.strip() for comment in self._forge.brief(number).comments)
            self._reasons[number] = fit(printable(redact(said)), _REASON_CHARS) or _NO_REASON
        return self._reasons[number]


def resemblance(filed: AuditFinding, new: AuditFinding) -> float:
    """From 0, another fault, to 1. An edit can bring a new fault to a line, so edited code needs a like title too."""
    before, after = ("".join(finding.quote.split()) for finding in (filed, new))
    if before == after and len(before) >= _TELLING_CHARS:
        return 1
    if not have_alike_titles(filed, new):
        return 0
    shared = SequenceMatcher(None, before, after, autojunk=False).ratio()
    return shared if shared >= _SHARED_CODE else 0


def _read(git: Git, commit: str, filed: Mapping[str, Issue]) -> list[Precedent]:
    present = git.entries(commit)
    epics = [issue for key, issue in filed.items() if key.startswith("audit:epic:") and issue.state == "not_planned"]
    renames_since = cache(partial(_renames, git, commit))
    text_of = cache(lambda path: decode(path, git.read(commit, path) or b""))
    precedents = []
    for _, issue in sorted({issue.number: issue for issue in filed.values()}.items()):
        for finding in findings_in(issue.body):
            file = finding.file
            if file not in present:
                file = renames_since(audited_commit(issue.body)).get(file, file)
            is_displaced = issue.state != "closed" and not _still_stands(finding, text_of(file))
            precedents.append(Precedent(issue, finding, file, _refused_in(issue, epics), is_displaced))
    return precedents


def _renames(git: Git, commit: str, audited: str | None) -> dict[str, str]:
    then = git.resolve(audited) if audited else None
    return git.renames(then, commit) if then else {}


def _still_stands(finding: AuditFinding, text: str) -> bool:
    again = located(finding.claim, finding.file, text, "", "")
    return again is not None and again.id == finding.id


def _refused_in(leaf: Issue, refused_epics: Iterable[Issue]) -> int | None:
    if leaf.state == "not_planned":
        return leaf.number
    for epic in refused_epics if leaf.state == "open" else ():
        if leaf.parent == epic.number or re.search(rf"(?m)^- \[.\] #{leaf.number}\b", epic.body):
            return epic.number
    return None
