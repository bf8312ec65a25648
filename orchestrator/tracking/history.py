"""What has landed is read from git, and from nowhere else: from the trailers in the target's history."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from orchestrator.core.errors import UsageError
from orchestrator.git.repository import Git
from orchestrator.leaf.record import Landing
from orchestrator.tracking.trailers import NOT_OURS, Mark, marks_in
from orchestrator.tracking.undoing import REVERTS, LandedChange

# A squash that holds a leaf comes soon after it. Each try is a merge.
_COMMITS_TO_TRY = 20


@dataclass(frozen=True)
class LoggedCommit:
    commit: str
    written_at: int
    mark: Mark


@dataclass(frozen=True)
class _Log:
    head: str = ""
    entries: dict[int, list[LoggedCommit]] = field(default_factory=dict)
    """By leaf, oldest first."""
    undoings: dict[str, str | None] = field(default_factory=dict)
    """By landing, the person's commit that undid it. Our own later commits change no answer."""


class History:
    """While only we add to the target, it reads only the commits that are new since it was last asked."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._log = _Log()

    def landing(self, head: str, leaf: int, belongs: Callable[[Mark], bool]) -> Landing | None:
        """What became of the newest landing that `belongs` to this issue."""
        log = self._read(head)
        entries = [entry for entry in log.entries.get(leaf, []) if belongs(entry.mark)]
        if not entries:
            return None
        newest = entries[-1]
        written_at = next((entry.written_at for entry in reversed(entries) if not entry.mark.revert), 0)
        if newest.commit not in log.undoings:
            log.undoings[newest.commit] = self._undoing(head, newest)
        undone_by = log.undoings[newest.commit]
        if newest.mark.revert and undone_by:
            return Landing("landed", undone_by, written_at)
        if newest.mark.revert:
            return Landing("reverted", newest.commit, written_at)
        return Landing("undone", undone_by, written_at) if undone_by else Landing("landed", newest.commit, written_at)

    def landing_of_copy(self, head: str, leaf: int, landed: str) -> Landing | None:
        """What became of a landing that a person squashed or reworded, so that its trailers are gone."""
        if self._git.resolve(landed):
            change = LandedChange(self._git, *self.whole_change(landed, leaf, landed))
            copy = next((commit for commit in change.copies(head) if leaf not in self._named(commit)), None)
        elif copy := self._squash_that_lists(head, leaf, landed):
            change = LandedChange(self._git, self._git.full_id(f"{copy}^"), copy)
        if not copy:
            return None
        undone_by = change.undone_by(head, [landed, copy], since=copy)
        return Landing("undone", undone_by) if undone_by else Landing("landed", landed)

    def has_work_of(self, head: str, commit: str) -> bool:
        """Whether the target has all that a commit has, as after a squash or a rewording that dropped our trailers."""
        git = self._git
        if not git.resolve(commit):
            return False
        merge = git.merge(head, commit)
        if not merge.conflicts:
            return merge.tree == git.tree(head)
        # Those lines have been edited since. The squash itself still shows it.
        paths = [f":(literal){path}" for path in merge.conflicts]
        later = git.run("rev-list", "--reverse", head, f"^{commit}", "--", *paths).split()
        return any(git.merge(other, commit).tree == git.tree(other) for other in later[:_COMMITS_TO_TRY])

    def marks_of(self, commit: str) -> list[Mark]:
        return marks_in(self._git.run("log", "-1", "--no-show-signature", "--format=%B", commit))

    def span(self, head: str, leaf: int, landed: str, branch: str) -> tuple[str, str]:
        """The commits before and after a leaf's whole change. A person or a queue may have merged it as several."""
        git = self._git
        if others := self._named(landed) - {leaf}:
            named = ", ".join(f"#{number}" for number in sorted(others))
            raise UsageError(f"{landed[:12]} holds {named} as well as #{leaf}", "Undo its part by hand.")
        line = git.run("rev-list", "--first-parent", "--reverse", head, f"^{landed}").split()
        above = set(git.run("rev-list", "--ancestry-path", head, f"^{landed}").split())
        merge = next((commit for commit in line if commit in above), None)
        if merge and not git.is_ancestor(landed, f"{merge}^"):
            brought = git.run("rev-list", f"{merge}^@", f"^{merge}^").split()
            of_branch = re.search(rf"{re.escape(branch)}\b", git.run("log", "-1", "--format=%s", merge))
            if of_branch or all(self._named(commit) == {leaf} for commit in brought):
                return git.full_id(f"{merge}^"), merge
        before = git.full_id(f"{landed}^")
        while self._named(before) == {leaf} and not self._is_whole(before):
            before = git.full_id(f"{before}^")
        return before, landed

    def whole_change(self, head: str, leaf: int, landed: str) -> tuple[str, str]:
        """As `span`. If several leaves were squashed into the commit, any part of it may be this leaf's."""
        if not (parent := self._git.resolve(f"{landed}^")):
            return landed, landed
        if self._named(landed) - {leaf}:
            return parent, landed
        return self.span(head, leaf, landed, f"orchestrator/leaf-{leaf}")

    def _squash_that_lists(self, head: str, leaf: int, landed: str) -> str | None:
        """`git merge --squash` offers a message with each commit's id and text, a revert's too."""
        log = ["log", "-1", "--min-parents=1", "--no-show-signature", "--format=%H%n%B", "--basic-regexp"]
        squash, _, text = self._git.run(*log, f"--grep=^commit {landed}$", head, "--").partition("\n")
        since_landing = text.partition(f"commit {landed}\nAuthor")[0]
        was_undone = f"{REVERTS} {landed}" in since_landing or f"Orchestrator-Revert: #{leaf}\n" in since_landing
        return squash if squash and not was_undone else None

    def _is_whole(self, commit: str) -> bool:
        """Whether it is a landing of its own, such as the one before its issue was reopened, and no step of one."""
        return not any(mark.is_step for mark in self.marks_of(commit))

    def _undoing(self, head: str, entry: LoggedCommit) -> str | None:
        if entry.mark.revert:
            before, after = self._git.resolve(f"{entry.commit}^") or entry.commit, entry.commit
        else:
            before, after = self.whole_change(head, entry.mark.leaf, entry.commit)
        return LandedChange(self._git, before, after).undone_by(head, [after, entry.commit], since=after)

    def _named(self, commit: str) -> set[int]:
        return {mark.leaf for mark in self.marks_of(commit) if not mark.revert}

    def _read(self, head: str) -> _Log:
        log = self._log
        if head != log.head:
            self._log = log = self._extended(log, head) or self._whole(head)
        return log

    def _extended(self, log: _Log, head: str) -> _Log | None:
        """None unless all that is new is ours, and on top of what was read."""
        if not log.head or not self._git.is_ancestor(log.head, head):
            return None
        news = self._commits(head, f"^{log.head}")
        if not all(news.values()):
            return None
        return _Log(head, _by_leaf(log.entries, news), log.undoings | dict.fromkeys(news))

    def _whole(self, head: str) -> _Log:
        marked = self._without_emptied(self._commits("--grep=^Orchestrator-", head))
        untouched: list[str] = []
        if marked:
            newest_of_people = self._git.run("rev-list", "-1", "--topo-order", *NOT_OURS, head, "--").split()
            untouched = self._git.run("rev-list", head, "--not", *newest_of_people, "--").split()
        return _Log(head, _by_leaf({}, marked), dict.fromkeys(untouched))

    def _without_emptied(self, commits: dict[str, list[LoggedCommit]]) -> dict[str, list[LoggedCommit]]:
        """We land nothing empty, so a person has amended the work out of such a landing."""
        landings = [
            commit
            for commit, entries in commits.items()
            if any(entry.mark.identity and not entry.mark.is_step for entry in entries)
        ]
        if not landings:
            return commits
        asked = "".join(f"{commit}^{{tree}}\n{commit}^^{{tree}}\n" for commit in landings)
        trees = self._git.run("cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
        pairs = zip(landings, trees[::2], trees[1::2], strict=True)
        emptied = {commit for commit, tree, parents_tree in pairs if tree == parents_tree}
        return {commit: entries for commit, entries in commits.items() if commit not in emptied}

    def _commits(self, *which: str) -> dict[str, list[LoggedCommit]]:
        options = ["--topo-order", "--reverse", "-z", "--no-show-signature", "--format=%H %at%n%B", "--basic-regexp"]
        found = {}
        for text in filter(None, self._git.run("log", *options, *which, "--").split("\0")):
            header, _, message = text.partition("\n")
            commit, _, written_at = header.partition(" ")
            found[commit] = [LoggedCommit(commit, int(written_at or 0), mark) for mark in marks_in(message)]
        return found


def _by_leaf(
    known: dict[int, list[LoggedCommit]], commits: dict[str, list[LoggedCommit]]
) -> dict[int, list[LoggedCommit]]:
    result = dict(known)
    for entries in commits.values():
        for entry in entries:
            result[entry.mark.leaf] = [*result.get(entry.mark.leaf, []), entry]
    return result
