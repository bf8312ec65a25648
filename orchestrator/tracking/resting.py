"""Whether the work is still there on which an issue was found already done. Blocking.

The verifier does not say which work that was. So it is any landing that the issue needed or shares a file with, and the
last commits to the issue's files.
"""

import re
from collections.abc import Iterable, Mapping

from orchestrator.git.hunks import pathspec
from orchestrator.git.repository import Git
from orchestrator.leaf.record import AlreadyDone, Landing
from orchestrator.planning.epic import Epic
from orchestrator.tracking.effect import Span
from orchestrator.tracking.history import History

# Each costs a few diffs, once.
_RECENT_COMMITS = 20


def files_of(git: Git, done: AlreadyDone, footprint: Iterable[str]) -> set[str]:
    """The issue's files, and those that its author or its verifier named."""
    words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", f"{done.claim} {done.check}")}
    return {*footprint, *words.intersection(git.files(done.commit))}


def undone_commit(git: Git, history: History, head: str, done: AlreadyDone, files: set[str]) -> str | None:
    """A commit that was in force when the claim was checked, and is not now. With no `files`, any recent one."""
    recent = ["log", f"-{_RECENT_COMMITS}", "--no-merges", "--min-parents=1", "--no-show-signature", "--format=%H %P"]
    is_in_history = git.is_ancestor(done.commit, head)
    for line in git.run("-c", "log.follow=false", *recent, done.commit, "--", *pathspec(files)).splitlines():
        commit, parent = line.split()
        now = history.effect(Span(parent, commit, commit if is_in_history else ""), head)
        if now.kind == "undone" and history.effect_once(Span(parent, commit, commit), done.commit).kind == "present":
            return commit
    return None


def was_in_force(git: Git, history: History, done: AlreadyDone, landing: Landing) -> bool:
    """Whether the commit that was checked had this landing's work. One that the clone lacks may have been there."""
    commit = landing.original or landing.commit
    if not (parent := git.resolve(f"{commit}^")):
        return True
    carrier = commit if git.is_ancestor(commit, done.commit) else ""
    return history.effect_once(Span(parent, commit, carrier), done.commit).kind == "present"


def related_leaves(git: Git, epic: Epic, leaf: int, files: set[str], landings: Mapping[int, Landing]) -> set[int]:
    """Those of the `landings` that the leaf needs, directly or not, or that changed one of its `files`."""
    needed = level = set(epic.leaves[leaf].needs)
    while level := {need for number in level & epic.leaves.keys() for need in epic.leaves[number].needs} - needed:
        needed = needed | level

    def shares_a_file(landing: Landing) -> bool:
        commit = landing.original or landing.commit
        if not files or not git.resolve(f"{commit}^"):
            return True
        return not files.isdisjoint(git.changed(f"{commit}^", commit))

    return {number for number, landing in landings.items() if number in needed or shares_a_file(landing)}
