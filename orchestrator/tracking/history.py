"""What has landed is read from git: the trailers in the target's history find a landing, and the content judges it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from orchestrator.core.errors import UsageError
from orchestrator.git.hunks import pathspec
from orchestrator.git.merging import merged
from orchestrator.git.repository import Git
from orchestrator.leaf.record import Doubt, Landing
from orchestrator.tracking.effect import Effect, LaterLeaves, Span, effect_at
from orchestrator.tracking.effect_cache import EffectCache
from orchestrator.tracking.trailers import Mark, marks_in

# A squash that holds a leaf comes soon after it. Each try is a merge.
_COMMITS_TO_TRY = 20


@dataclass(frozen=True)
class LoggedCommit:
    commit: str
    parent: str
    """The first, or the commit itself if it has none."""
    written_at: int
    mark: Mark


@dataclass(frozen=True)
class _Log:
    head: str = ""
    entries: dict[int, list[LoggedCommit]] = field(default_factory=dict)
    """By leaf, oldest first."""
    by_commit: dict[str, list[LoggedCommit]] = field(default_factory=dict)


class History:
    """It reads only the commits that are new since it was last asked, and keeps what it finds in `cache_file`."""

    def __init__(self, git: Git, cache_file: Path | None = None) -> None:
        self._git = git
        self._log = _Log()
        self._effects = EffectCache(git, cache_file, self._only_landings)
        self._originals: dict[int, str] = {}
        self._written_at = cache(self._read_written_at)
        self._whole_change = cache(self.whole_change)

    def know_originals(self, originals: Mapping[int, str]) -> None:
        """The commit with which each leaf landed, before anybody amended, rebased or squashed it."""
        self._originals = self._originals | dict(originals)

    def save(self, head: str) -> None:
        self._effects.save(head)

    def entries(self, head: str, leaf: int, belongs: Callable[[Mark], bool]) -> list[LoggedCommit]:
        """The commits that name this issue, oldest first."""
        return [entry for entry in self._read(head).entries.get(leaf, []) if belongs(entry.mark)]

    def landing(self, head: str, leaf: int, belongs: Callable[[Mark], bool]) -> Landing | None:
        """What became of the newest landing that `belongs` to this issue."""
        entries = self.entries(head, leaf, belongs)
        if not entries:
            return None
        newest, landings = entries[-1], [entry for entry in entries if not entry.mark.revert]
        if not landings:
            # A squash has dropped the landing's trailer, and the revert shows what its change was.
            effect = self.effect(Span(newest.commit, newest.parent, newest.parent), head)
            if effect.kind == "present":
                return Landing("landed", self._originals.get(leaf, newest.parent))
            return Landing("reverted", newest.commit)
        last = landings[-1]
        original = self._original(last, landings)
        effect = self.effect(self._span_of(head, last, original), head)
        if newest.mark.revert and effect.kind != "present":
            return Landing("reverted", newest.commit, last.written_at, original=original)
        return _landing(effect, last.commit, last.written_at, original)

    def landing_of_copy(self, head: str, leaf: int, landed: str) -> Landing | None:
        """What became of a landing that a person squashed or reworded, so that its trailers are gone."""
        git = self._git
        self._read(head)
        original = self._originals.get(leaf, landed)
        if not git.resolve(original):
            original = landed
        if git.resolve(original):
            before, after = self._whole_change(original, leaf, original)
            span = Span(before, after, after if git.is_ancestor(after, head) else "")
            if not (span.carrier or self._may_be_copied(span, head)):
                return None
        elif squash := self._squash_that_lists(head, leaf, landed):
            span = Span(git.full_id(f"{squash}^"), squash, squash)
        else:
            return None
        effect = self.effect(span, head)
        if effect.kind == "undone" and not effect.taken_by:
            return None
        return _landing(effect, landed, 0, original)

    def effect(self, span: Span, head: str) -> Effect:
        self._read(head)
        return self._effects.effect(span, head, self._later_leaves())

    def effect_once(self, span: Span, commit: str) -> Effect:
        """At a commit that is not the target's head, so the answer is not kept."""
        return effect_at(self._git, span, commit, self._later_leaves())

    def has_work_of(self, head: str, commit: str) -> bool:
        """Whether the target has all that a commit has, as after a squash or a rewording that dropped our trailers."""
        git = self._git
        if not git.resolve(commit):
            return False
        merge = merged(git, head, commit)
        if not merge.conflicts:
            return merge.tree == git.tree(head)
        # Those lines have been edited since. The squash itself still shows it.
        later = git.run("rev-list", "--reverse", head, f"^{commit}", "--", *pathspec(merge.conflicts)).split()
        return any(git.merge(other, commit).tree == git.tree(other) for other in later[:_COMMITS_TO_TRY])

    def marks_of(self, commit: str) -> list[Mark]:
        return marks_in(self._git.message(commit))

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
        was_undone = f"reverts commit {landed}" in since_landing or f"Orchestrator-Revert: #{leaf}\n" in since_landing
        return squash if squash and not was_undone else None

    def _is_whole(self, commit: str) -> bool:
        """Whether it is a landing of its own, such as the one before its issue was reopened, and no step of one."""
        return not any(mark.is_step for mark in self.marks_of(commit))

    def _original(self, last: LoggedCommit, landings: list[LoggedCommit]) -> str:
        """An amend, a rebase and a cherry-pick keep the author's time. A squash names several leaves."""
        if last.mark.is_step:
            return last.commit
        known = self._originals.get(last.mark.leaf, last.commit)
        if known != last.commit and (written_at := self._written_at(known)):
            is_squash = len(marks_in(last.mark.text)) > 1 and written_at <= last.written_at
            if written_at == last.written_at or is_squash:
                return known
        same = (entry for entry in landings if (entry.written_at, entry.mark) == (last.written_at, last.mark))
        return next(same).commit

    def _span_of(self, head: str, last: LoggedCommit, original: str) -> Span:
        if last.mark.is_step:
            before, after = self.whole_change(head, last.mark.leaf, last.commit)
            return Span(before, after, after)
        if original == last.commit:
            return Span(last.parent, last.commit, last.commit)
        return Span(*self._whole_change(original, last.mark.leaf, original), last.commit)

    def _may_be_copied(self, span: Span, head: str) -> bool:
        paths = pathspec(self._git.changed(span.before, span.after))
        return bool(self._git.run("rev-list", "-1", head, f"^{span.after}", "--", *paths))

    def _later_leaves(self) -> LaterLeaves:
        return LaterLeaves(self._cleared_as, self._originals.values())

    def _cleared_as(self, commit: str) -> str | None:
        """For a leaf's landing, the commit as it was cleared."""
        entries = self._log.by_commit.get(commit, [])
        if len(entries) != 1 or entries[0].mark.revert or entries[0].mark.is_step:
            return None
        return self._original(entries[0], self._log.entries[entries[0].mark.leaf])

    def _only_landings(self, old: str, head: str) -> bool:
        return all(self._cleared_as(new) == new for new in self._git.run("rev-list", head, f"^{old}", "--").split())

    def _read_written_at(self, commit: str) -> int:
        """0 for a commit that is not in this clone."""
        return int(
            self._git.run("log", "-1", "--ignore-missing", "--no-show-signature", "--format=%at", commit, "--") or 0
        )

    def _named(self, commit: str) -> set[int]:
        return {mark.leaf for mark in self.marks_of(commit) if not mark.revert}

    def _read(self, head: str) -> _Log:
        log = self._log
        if head == log.head:
            return log
        if log.head and self._git.is_ancestor(log.head, head):
            news = self._without_emptied(self._commits(head, f"^{log.head}"))
        else:
            log, news = _Log(), self._without_emptied(self._commits(head))
        self._log = log = _Log(head, _by_leaf(log.entries, news), log.by_commit | news)
        return log

    def _without_emptied(self, commits: dict[str, list[LoggedCommit]]) -> dict[str, list[LoggedCommit]]:
        """We land nothing empty, so a person has amended the work out of such a landing."""
        parents = {
            commit: entries[0].parent
            for commit, entries in commits.items()
            if any(entry.mark.identity and not entry.mark.is_step and entry.parent != commit for entry in entries)
        }
        trees = self._git.trees([*parents, *parents.values()])
        emptied = {commit for commit, parent in parents.items() if trees[commit] == trees.get(parent)}
        return {commit: entries for commit, entries in commits.items() if commit not in emptied}

    def _commits(self, *which: str) -> dict[str, list[LoggedCommit]]:
        options = ["--topo-order", "--reverse", "-z", "--no-show-signature", "--format=%at %H %P%n%B"]
        log = self._git.run("log", *options, "--basic-regexp", "--grep=^Orchestrator-", *which, "--")
        found = {}
        for text in filter(None, log.split("\0")):
            header, _, message = text.partition("\n")
            written_at, commit, *parents = header.split(" ")
            parent = parents[0] or commit
            found[commit] = [LoggedCommit(commit, parent, int(written_at or 0), mark) for mark in marks_in(message)]
        return found


def _landing(effect: Effect, commit: str, written_at: int, original: str) -> Landing:
    if effect.kind == "present":
        return Landing("landed", commit, written_at, original=original)
    if effect.kind == "undone":
        return Landing("undone", effect.taken_by or commit, written_at, original=original)
    where = ", ".join(effect.lacking[:3]) + (" and more" if effect.lacking[3:] else "")
    text = f"the target lacks some of what {original[:12]} did to {where}"
    if effect.taken_by:
        text += f", since {effect.taken_by[:12]}"
    return Landing("unclear", commit, written_at, original=original, doubt=Doubt(text, effect.digest))


def _by_leaf(
    known: dict[int, list[LoggedCommit]], commits: dict[str, list[LoggedCommit]]
) -> dict[int, list[LoggedCommit]]:
    result = dict(known)
    for entries in commits.values():
        for entry in entries:
            result[entry.mark.leaf] = [*result.get(entry.mark.leaf, []), entry]
    return result
