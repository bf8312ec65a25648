"""The issue that a trial's agents are given. A case's sound and defective changes always get the same one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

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
_PLAIN_TITLE = "Fix the bug"
_NO_LINK = "[link removed]"


def bug_report(git: Git, forge: Forge, commit: str) -> Issue:
    """The text of the issue that a commit links to, else its message. Blocking."""
    message = git.run("log", "-1", "--no-show-signature", "--format=%B", commit, "--")
    subject, _, body = message.partition("\n")
    issue = _linked_issue(forge, message) or Issue(LEAF, subject, body)
    return replace(_as_leaf(issue, _PLAIN_TITLE), labels=("bug",))


def vague_report(source: Sequence[str]) -> Issue:
    """An issue that a fix and its undoing both claim to answer. It does not hint that anything may break."""
    files = ", ".join(f"`{path}`" for path in source)
    body = f"For some inputs the result is not what I expect. I have traced it as far as {files}."
    return Issue(LEAF, f"Wrong results from {PurePosixPath(source[0]).stem}", body, labels=("bug",))


def stated_purpose(git: Git, commit: str) -> Issue:
    """What a commit's author said of it. Blocking."""
    subject, _, body = git.run("log", "-1", "--no-show-signature", "--format=%B", commit, "--").partition("\n")
    return _as_leaf(Issue(LEAF, subject, body), "Change the code")


def _as_leaf(issue: Issue, plain_title: str) -> Issue:
    title = _unlinked(issue.title).removesuffix(f"({_NO_LINK})").strip()
    leaf = Issue(LEAF, title or plain_title, _unlinked(issue.body))
    if is_called_tracker(leaf):
        # A subject such as "tracking: count each visit once" would be refused as an epic.
        return replace(leaf, title=plain_title, body=f"{title}\n\n{leaf.body}".strip())
    return leaf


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
