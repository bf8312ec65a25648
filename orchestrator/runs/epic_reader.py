"""Keeps an epic as the forge has it, by reading again only the issues that have changed. Blocking.

The first reading refuses an epic with any fault. After that a fault holds only the leaves that it concerns.
"""

import queue
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from orchestrator.core.crashes import crashed
from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.core.issues import Issue
from orchestrator.core.settings import Project
from orchestrator.forge.changes import Changes, feed_of
from orchestrator.forge.filed import issues_with_keys
from orchestrator.forge.labels import label_vouches
from orchestrator.forge.protocol import Forge
from orchestrator.planning.epic import Epic, IssueRefused, load_epic
from orchestrator.planning.footprint import Tree
from orchestrator.runs.members import last_members
from orchestrator.runs.shared_issues import SharedIssues

# An editor may remove or empty a file while it saves it, and moving a sub-issue is two changes.
_SECOND_LOOK_S = 0.3
# No feed tells of other repositories, so their issues are asked for this often.
_ELSEWHERE_S = 300


@dataclass(frozen=True)
class EpicReading:
    epic: Epic
    faults: tuple[str, ...] = ()
    """What cannot be read. While there is any, the epic may have leaves that we do not know."""


class EpicReader:
    def __init__(
        self, project: Project, forge: Forge, tree: Tree, number: int, shared: SharedIssues, *, include_deferred: bool
    ) -> None:
        self.shared = shared
        self._project, self._forge, self._tree, self._number = project, forge, tree, number
        self._include_deferred = include_deferred
        self._lock = threading.Lock()
        self._cursor: object = None
        self._changed: queue.SimpleQueue[frozenset[int] | None] = queue.SimpleQueue()
        self._issues: dict[int, Issue | None] = {}
        """Each issue that the epic was read from. None if it does not exist."""
        self._elsewhere: dict[str, bool] = {}
        """Whether each issue of another repository is completed."""
        self._elsewhere_at = time.monotonic()
        self._unreadable: Mapping[int, str] = {}
        self._crashing: dict[int, str] = {}
        """The leaves whose reading meets a bug, and what is said of it."""
        self._umbrellas: set[int] = set()
        """Every issue that has had children."""
        self._leaves: set[int] = set()
        self._counted_open: set[int] = set()
        self._sound = self._load(None, {})
        """The last epic that could be read, and the issues as they were then."""
        self._sound_issues = dict(self._issues)
        self._is_outdated = False
        self.reading = EpicReading(self._sound)
        self.epic_changes = 0
        """How many looks have found that the epic's own issue, or its comments, may have changed."""

    def look(self, also: Collection[int] = (), *, poll: bool = False) -> EpicReading:
        """The same object as before, unless something has changed.

        `also` are read too, unless the feed never lags. A `poll` reads all of a forge that has no feed.
        """
        with self._lock:
            before = self.reading
            self._look(also, poll)
            lost = before.epic.leaves.keys() - self.reading.epic.leaves.keys()
            if lost or set(self.reading.faults) - set(before.faults):
                time.sleep(_SECOND_LOOK_S)
                self._look({*also, *lost, *before.epic.umbrellas}, poll)
            return self.reading

    @property
    def has_changed(self) -> bool:
        return not self._changed.empty()

    def take_changed(self) -> set[int] | None:
        """The issues and pull requests that looks have named since the last call. None if any may have changed."""
        named = [self._changed.get() for _ in range(self._changed.qsize())]
        return None if None in named else set().union(*filter(None, named))

    @property
    def numbers(self) -> frozenset[int]:
        """Every issue that the epic was read from, blockers outside it too."""
        return frozenset(self._issues)

    def issue(self, number: int) -> Issue | None:
        """One of the epic's issues, as of the last look."""
        return self._issues.get(number)

    def differs(self, issue: Issue) -> bool:
        """Whether the epic was read from another state of this issue."""
        known = self._issues.get(issue.number)
        return known is not None and replace(issue, keys=known.keys) != known

    def _look(self, also: Collection[int], poll: bool) -> None:
        changes = Changes(None, None if poll else frozenset())
        if feed := feed_of(self._forge):
            changes = feed.changes(self._cursor)
        if changes.numbers != frozenset():
            self._changed.put(changes.numbers)
        if changes.numbers is None or self._number in changes.numbers:
            self.epic_changes += 1
        if not changes.may_lag:
            # No feed tells that a leaf which only counted as open has landed here too.
            also = {number for number in also if number in self._counted_open}
        stale = set(self._issues) if changes.numbers is None else self._issues.keys() & {*changes.numbers, *also}
        stale |= self._crashing.keys()
        fresh = self._read_again(stale)
        unreadable = {**changes.unreadable, **self._crashing}
        moved = [(self._issues[n], fresh[n]) for n in stale if _parent(self._issues[n]) != _parent(fresh[n])]
        parents = {_parent(issue) for pair in moved for issue in pair}
        fresh |= self._read({number for number in self._issues if number in parents} - stale)
        changed = {number: issue for number, issue in fresh.items() if issue != self._issues[number]}
        elsewhere = self._elsewhere
        if not poll or time.monotonic() > self._elsewhere_at + _ELSEWHERE_S:
            elsewhere, self._elsewhere_at = self._read_elsewhere(elsewhere), time.monotonic()
        are_closings = all(self._is_closing(number, issue) for number, issue in changed.items())
        if not are_closings or (elsewhere, unreadable) != (self._elsewhere, self._unreadable):
            self._is_outdated = True
        self._issues |= changed
        self._cursor, self._elsewhere, self._unreadable = changes.cursor, elsewhere, unreadable
        if self._is_outdated:
            self.reading = self._reload()
            self._is_outdated = False
        elif changed:
            self._sound_issues |= changed
            self._sound = self._with_states(self._sound)
            self.reading = replace(self.reading, epic=self._with_states(self.reading.epic))

    def _is_closing(self, number: int, issue: Issue | None) -> bool:
        """Each landing closes a leaf, and that changes nothing else of the epic."""
        known = self._issues[number]
        if not known or not issue or number not in self.reading.epic.leaves or self.reading.faults:
            return False
        return issue.state == "closed" and replace(known, state=issue.state) == issue

    def _reload(self) -> EpicReading:
        faults = dict(self._unreadable)
        texts: dict[int, Issue] = {}
        while True:
            try:
                self._sound = self._load(self._sound, texts)
            except UsageError as error:
                if not isinstance(error, IssueRefused) or error.number in texts:
                    return self._last_sound(error.message)
                faults[error.number] = error.message
                texts[error.number] = self._with_last_sound_text(error.number)
            else:
                self._sound_issues = self._issues | texts
                return EpicReading(_holding(self._sound, faults), tuple(faults.values()))

    def _last_sound(self, fault: str) -> EpicReading:
        """The epic as a whole is past a limit. A leaf whose own issue or umbrella has new blockers waits."""
        changed = {n for n, issue in self._sound_issues.items() if self._issues[n] != issue}
        for umbrella in self._sound.umbrellas.values():
            old, new = self._sound_issues[umbrella.id], self._issues[umbrella.id]
            if not old or not new or (old.state, old.blocked_by) != (new.state, new.blocked_by):
                changed |= umbrella.leaves
        return EpicReading(_holding(self._with_states(self._sound), dict.fromkeys(changed, fault)), (fault,))

    def _with_last_sound_text(self, number: int) -> Issue:
        issue, sound = self._issues[number], self._sound_issues.get(number) or Issue(number, "")
        assert issue
        return replace(issue, title=sound.title, body=sound.body, files=sound.files)

    def _with_states(self, epic: Epic) -> Epic:
        leaves = dict(epic.leaves)
        for number, leaf in epic.leaves.items():
            if (issue := self._issues[number]) and issue.state != leaf.state:
                leaves[number] = replace(leaf, state=issue.state)
        return replace(epic, leaves=leaves)

    def _load(self, earlier: Epic | None, texts: Mapping[int, Issue]) -> Epic:
        """`texts` stand in for issues whose own are refused."""

        def fetch(numbers: Collection[int]) -> dict[int, Issue]:
            self._issues |= self._read(set(numbers) - self._issues.keys())
            return {number: issue for number in numbers if (issue := texts.get(number) or self._issues[number])}

        def completed(references: Collection[str]) -> set[str]:
            self._elsewhere |= self._read_elsewhere(set(references) - self._elsewhere.keys())
            return {reference for reference in references if self._elsewhere[reference]}

        epic = load_epic(
            self._number,
            fetch=fetch,
            completed=completed,
            tree=self._tree,
            repo=self._forge.repo,
            overrides=self._project.settings.leaves,
            include_deferred=self._include_deferred,
            earlier=earlier,
            former_umbrellas=self._umbrellas,
            is_vouched=lambda issue: label_vouches(self._forge, self._project.settings.serve.label, issue),
            last_members=lambda: last_members(self._project.state_dir, self._number),
        )
        self._umbrellas |= epic.umbrellas.keys()
        new, self._leaves = epic.leaves.keys() - self._leaves, set(epic.leaves)
        if still_open := self._still_open(self._issues[number] for number in new):
            self._issues |= still_open
            return self._load(earlier, texts)
        return epic

    def _read(self, numbers: Collection[int]) -> dict[int, Issue | None]:
        found = issues_with_keys(self._forge, sorted(numbers)) if numbers else {}
        found |= self._still_open(found.get(number) for number in numbers if number in self._leaves)
        return {number: found.get(number) for number in numbers}

    def _read_again(self, numbers: Collection[int]) -> dict[int, Issue | None]:
        """After a bug each is read alone. If just one leaf meets it, that leaf stays as it was, and waits."""
        try:
            found = self._read(numbers)
        except OrchestratorError:
            raise
        except Exception as bug:
            found = {}
            for number in numbers:
                with suppress(type(bug)):
                    found |= self._read([number])
            culprits = set(numbers) - found.keys()
            if len(culprits) != 1 or not culprits <= self.reading.epic.leaves.keys():
                raise
            self._crashing = {number: self._crashing.get(number) or crashed(bug).message for number in culprits}
            return found | {number: self._issues[number] for number in culprits}
        self._crashing = {}
        return found

    def _still_open(self, leaves: Iterable[Issue | None]) -> dict[int, Issue]:
        """Those of these that another epic has closed, and this one still needs."""
        closed = [issue for issue in leaves if issue and issue.state == "closed"]
        found = {number: issue for number, issue in self.shared.as_ours(closed).items() if issue.state == "open"}
        self._counted_open |= found.keys()
        return found

    def _read_elsewhere(self, references: Collection[str]) -> dict[str, bool]:
        completed = {found.lower() for found in self._forge.completed(sorted(references))} if references else set()
        return {reference: reference.lower() in completed for reference in references}


def _parent(issue: Issue | None) -> int | None:
    return issue.parent if issue else None


def _holding(epic: Epic, faults: Mapping[int, str]) -> Epic:
    leaves = dict(epic.leaves)
    for number in faults.keys() & leaves.keys():
        reason = f"waits until it can be read: {faults[number]}"
        leaves[number] = replace(leaves[number], outside=(*leaves[number].outside, reason))
    return replace(epic, leaves=leaves)
