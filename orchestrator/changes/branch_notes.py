"""What the commits of a leaf's branch say beside their work: its base, its issue and its confirmed findings.

So a finding stays with its issue when the state folder is lost, or another machine or epic takes the branch over.
Blocking.
"""

from collections.abc import Iterable

from orchestrator.core.issues import Issue
from orchestrator.core.stored.findings import Finding
from orchestrator.git.repository import Git
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.steps.steps import keep_prefix
from orchestrator.tracking import trailers

NOTE_SUBJECT = "Note the findings that review confirmed"


def step_message(run: RunContext, record: LeafRecord, base: str, subject: str, body: str = "") -> str:
    """The message of a commit on the leaf's branch."""
    return run.commit_style.message(record, subject, body, base=base, findings=record.review.owed)


def with_findings(run: RunContext, record: LeafRecord, base: str, commit: str) -> str:
    """The commit, or if its history lacks a confirmed finding, an empty child of it that has them all."""
    if not record.review.owed:
        return commit
    git = run.git
    noted = git.messages(commit, base)
    if all(trailers.finding_line(finding) in noted for finding in record.review.owed):
        return commit
    note = git.commit(git.tree(commit), [commit], _note(run, record, base))
    git.set_ref(keep_prefix(record.id) + note, note)
    return note


def findings_of(git: Git, tips: Iterable[str | None], head: str, epic: int, issue: Issue) -> list[Finding]:
    """Those in the issue's work, and in the commits that we keep for it, which outlast a rewritten branch."""
    texts = [git.messages(tip, head) for tip in tips if tip]
    kept = keep_prefix(issue.number)
    if git.may_have_refs(kept):
        listed = git.run("log", "-z", "--no-show-signature", "--format=%B", f"--glob={kept}*", f"^{head}", "--")
        texts += [text for text in listed.split("\0") if _is_step_of(text, epic, issue)]
    return trailers.findings_in("\n".join(texts))


def is_for(git: Git, tip: str, head: str, epic: int, issue: Issue) -> bool:
    """False for the branch of an earlier issue that had this one's number. A hosted forge never uses one again."""
    marks = [mark for mark in trailers.marks_in(git.messages(tip, head)) if mark.leaf == issue.number]
    same_issue = any(mark.epic == epic or mark.is_for(epic, issue.title, issue.identity) for mark in marks)
    return same_issue or not marks or bool(issue.url)


def base_of(run: RunContext, record: LeafRecord, commit: str, head: str) -> str:
    """The commit that the work stands on. If the target does not hold it, it is still no part of the work."""
    git = run.git
    noted = trailers.bases_in(git.messages(commit, head))[:1]
    recorded = [record.change.base] if record.change else []
    forks = _fork_points(git, commit, run.target.name, head)
    base = None
    for former in filter(git.resolve, [*noted, *recorded, *forks, *_others_work(run, record.id, commit, head)]):
        shared = git.common_ancestor(former, commit)
        if shared and not git.is_ancestor(shared, head) and (base is None or git.is_ancestor(base, shared)):
            base = shared
    return base or git.merge_base(head, commit)


def _others_work(run: RunContext, leaf: int, commit: str, head: str) -> list[str]:
    """The newest commit below the leaf's first step that is the base branch's, another leaf's landing or a footing.

    A rebase leaves them there. What a person merged in is no first parent, and stays their work.
    """
    options = ["--first-parent", "--reverse", "-z", "--no-show-signature", "--format=%H%n%B"]
    line = run.git.run("log", *options, commit, f"^{head}", "--").split("\0")
    base_branches = _copies_of(run.git, run.settings.base)
    own = run.git.run("rev-list", "--first-parent", commit, "--not", head, *base_branches, "--").split()
    found = []
    for entry in filter(None, line):
        listed, marks = entry.partition("\n")[0], trailers.marks_in(entry)
        if any(mark.leaf == leaf and mark.is_step for mark in marks):
            break
        is_landing = any(mark.leaf != leaf and not mark.is_step for mark in marks)
        if listed not in own or is_landing or trailers.supports_in(entry):
            found = [listed]
    return found


def _copies_of(git: Git, branch: str, *filters: str) -> list[str]:
    patterns = [f"refs/heads/{branch}", f"refs/remotes/*/{branch}"]
    return git.run("for-each-ref", "--format=%(refname)", *filters, *patterns).split()


def _fork_points(git: Git, commit: str, target: str, head: str) -> list[str]:
    """Where the target stood, by git's reflogs, when a person merged it into the branch or rebased the branch on it."""
    refs = _copies_of(git, target, f"--merged={head}")
    points = filter(None, (git.fork_point(ref, commit) for ref in refs))
    # One that holds a leaf's steps is a branch that was merged by hand, and then taken off again.
    return [point for point in points if not trailers.bases_in(git.messages(point, head))]


def _is_step_of(text: str, epic: int, issue: Issue) -> bool:
    marks = (mark for mark in trailers.marks_in(text) if mark.leaf == issue.number)
    return any(issue.url or mark.is_for(epic, issue.title, issue.identity) for mark in marks)


def _note(run: RunContext, record: LeafRecord, base: str) -> str:
    listed = "\n".join(f"- {debt.severity}: {debt.title} ({debt.file})" for debt in record.review.owed)
    return step_message(run, record, base, NOTE_SUBJECT, listed)
