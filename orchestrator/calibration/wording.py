"""The issue that a trial's agents are given. A case's sound and defective changes always get the same one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue
from orchestrator.forge.protocol import Forge
from orchestrator.git.repository import Git
from orchestrator.planning.references import REFERENCE, resolve
from orchestrator.planning.trackers import is_called_tracker

LEAF = 1

_NOT_PROSE = re.compile(
    r"^(Orchestrator-[\w-]+|[\w-]+-by|Change-Id): .*\n?|^<!-- orchestrator:.*\n?|^\(cherry picked from .*\n?",
    re.IGNORECASE | re.MULTILINE,
)
_LINKING = re.compile(r"\b(clos(e[sd]?|ing)|fix(e[sd]|ing)?|resolv(e[sd]?|ing)|Orchestrator-Leaf)\W*(issue\W*)?$", re.I)
_REVISE = (
    "Tidy up {files}: make the code simpler or more correct where it can be. "
    "No input that is handled well today may be handled worse."
)
# Otherwise the want of a test would be a true finding on every change, the real fixes too.
_NO_TESTS = "Tests, comments and documentation for this follow in another change. They are no part of this one."
_PLAIN_TITLE = "Fix the bug"
_NO_LINK = "[link removed]"


def bug_report(git: Git, forge: Forge, commit: str) -> Issue:
    """The text of the issue that a commit links to, else its message. Blocking."""
    message = git.run("log", "-1", "--no-show-signature", "--format=%B", commit, "--")
    subject, _, body = message.partition("\n")
    issue = _linked_issue(forge, message) or Issue(LEAF, subject, body)
    title = _unlinked(issue.title).removesuffix(f"({_NO_LINK})").strip()
    report = Issue(LEAF, title or _PLAIN_TITLE, _unlinked(issue.body), labels=("bug",))
    if is_called_tracker(report):
        # A subject such as "tracking: count each visit once" would be refused as an epic.
        return replace(report, title=_PLAIN_TITLE, body=f"{title}\n\n{report.body}".strip())
    return report


def tidy_up(source: Sequence[str]) -> Issue:
    """An issue that a fix and its undoing answer equally well."""
    return Issue(LEAF, "Tidy up the code", _REVISE.format(files=", ".join(f"`{path}`" for path in source)))


def without_tests(issue: Issue) -> Issue:
    """The issue of a change that is reviewed with its code alone."""
    return replace(issue, body=f"{issue.body}\n\n{_NO_TESTS}".strip())


def _linked_issue(forge: Forge, message: str) -> Issue | None:
    """A pull request describes the answer, an epic is no one bug, and a stranger's text may not instruct an agent."""
    found = [
        match
        for match in REFERENCE.finditer(message)
        if match.start() < len(message.partition("\n")[0]) or _LINKING.search(message[: match.start()])
    ]
    found.sort(key=lambda match: not _LINKING.search(message[: match.start()]))
    numbers = [number for match in found if isinstance(number := resolve(match, forge.repo), int)]
    issues: dict[int, Issue] = {}
    # A repository need have no issues at all.
    with suppress(UsageError):
        issues = forge.issues(numbers) if numbers else {}
    linked = (issues[number] for number in numbers if number in issues)
    return next((issue for issue in linked if issue.trusted and _is_a_report(issue)), None)


def _is_a_report(issue: Issue) -> bool:
    return not (issue.is_pull_request or issue.children or is_called_tracker(issue))


def _unlinked(text: str) -> str:
    """A reference may lead to the answer, and would be read as a dependency."""
    return REFERENCE.sub(_NO_LINK, _NOT_PROSE.sub("", text)).strip()
