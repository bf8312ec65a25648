"""Whether a person's later commit takes a landed change back: by `git revert`, by a forge's button or by hand."""

import re
from collections import Counter
from collections.abc import Collection

from orchestrator.steps.trailers import marks_in
from orchestrator.workspace.git import Git

_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
# A commit that takes a change back touches all of its files, so a few are enough to find it.
_FILES_TO_LOOK_FOR = 50

Lines = Counter[tuple[str, str]]
"""How often each line, with its file, was added. A removed one counts as minus one."""


def undoing(git: Git, head: str, before: str, after: str, landed: str) -> str | None:
    """The commit that undid the change from `before` to `after`, unless a later one brought it back."""
    if not (files := git.changed(before, after)):
        return None
    undone_by = None
    for commit, text in _suspects(git, head, after, files).items():
        if undone_by is None:
            if _names(text, [after, landed]) or _leads_back(git, commit, text, before, after, files):
                undone_by = commit
        elif _names(text, [undone_by]) or _leads_back(git, commit, text, after, before, files):
            undone_by = None
    return undone_by


def _suspects(git: Git, head: str, after: str, files: list[str]) -> dict[str, str]:
    """The messages of people's later commits that touch these files or say that they revert, oldest first."""
    log = ["log", "--topo-order", "--reverse", "--ancestry-path", "-z", "--no-show-signature", "--format=%H%n%B"]
    paths = [f":(literal){path}" for path in files[:_FILES_TO_LOOK_FOR]]
    touching = git.run(*log, head, f"^{after}", "--", *paths)
    reverting = git.run(*log, "--fixed-strings", "--grep=This reverts commit", head, f"^{after}", "--")
    entries = (entry.partition("\n") for entry in f"{touching}\0{reverting}".split("\0") if entry)
    return {commit: text for commit, _, text in entries if not marks_in(text)}


def _names(text: str, commits: Collection[str]) -> bool:
    return any(commit.startswith(named) for named in _REVERTS.findall(text) for commit in commits)


def _leads_back(git: Git, commit: str, text: str, old: str, new: str, files: list[str]) -> bool:
    """Whether a commit takes back the change from `old` to `new`. Moving it to other files does not."""
    parent = git.full_id(f"{commit}^")
    touched = set(git.changed(parent, commit))
    restored = bool(touched.intersection(files)) and not set(git.changed(old, commit)).intersection(files)
    if not (restored or touched.issuperset(files)):
        return False
    if not git.renames(parent, commit).keys().isdisjoint(files):
        return False
    change, theirs = _lines(git, old, new), _lines(git, parent, commit)
    added = {line for _, line in +change}
    if added and added <= {line for path, line in +theirs if path not in files}:
        return False
    here = Counter({key: count for key, count in theirs.items() if key[0] in files})
    exact = +change == -here and -change == +here
    # One commit may revert several leaves. Without its word for that, it could as well be a rewrite.
    among_others = +change <= -here and -change <= +here and "revert" in text.lower()
    return restored or (any(change.values()) and (exact or among_others))


def _lines(git: Git, old: str, new: str) -> Lines:
    lines: Lines = Counter()
    for path, patch in git.diff(old, new).items():
        for line in patch.partition("\n@@")[2].split("\n")[1:]:
            if line.startswith(("+", "-")):
                lines[path, line[1:]] += 1 if line[0] == "+" else -1
    return lines
