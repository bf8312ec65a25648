"""Where the work of each issue is: on the target, taken back, or landed by us somewhere that the target does not hold.

That an issue is closed proves nothing if we closed it. So for a closed issue with no commit on the target, the forge's
notes, the journal and the other epics' branches are asked whether we ever landed it. Blocking.
"""

from collections.abc import Collection, Mapping
from functools import cache

from msgspec.structs import replace

from orchestrator.core.issues import Issue, is_same_issue
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.forge.protocol import Forge, LandingNotes
from orchestrator.git.repository import Git
from orchestrator.leaf.record import AlreadyDone, Landing, LeafRecord
from orchestrator.planning.epic import Epic, Leaf
from orchestrator.runs.store import Records, Store
from orchestrator.tracking import done_notes
from orchestrator.tracking.history import History
from orchestrator.tracking.reconcile import is_reused
from orchestrator.tracking.trailers import Mark, marks_in

_EPIC_BRANCHES = "refs/heads/orchestrator/epic-"


class Landings:
    def __init__(self, project: Project, git: Git, forge: Forge, history: History) -> None:
        self._project, self._git, self._forge, self._history = project, git, forge, history
        self._has_work_of = cache(history.has_work_of)
        self._landing_of_copy = cache(history.landing_of_copy)
        self._former: dict[int, str | None] = {}
        """For each closed issue that was looked up, the commit with which we once landed it."""
        self._let_go: set[int] = set()
        """Those of them that a person has closed or released, as the journal knows."""
        self._closed_under: dict[int, list[Issue]] = {}
        """For each blocker outside the epic, the closed issues among itself and all that is under it."""

    def of_leaves(self, epic: Epic, head: str, records: Records) -> dict[int, Landing]:
        """`records` must have been read before `head` was."""
        found: dict[int, Landing] = {}
        missing: dict[int, Landing] = {}
        unexplained: dict[int, Leaf] = {}
        notes = done_notes.read(self._git)
        for number, leaf in epic.leaves.items():
            record = records.get(number)
            if record is None or is_reused(record, leaf):
                record = LeafRecord(epic.number, number)
            landing = self._of_leaf(head, leaf, record)
            is_earlier = landing is not None and landing.written_at < record.on_target.written_at
            done = record.said.already_done or _note_for(notes.get(number), leaf.identity)
            if done and (landing is None or landing.reverted):
                is_held = self._has_work_of(head, done.commit)
                found[number] = Landing("already_done" if is_held else "check_lost", done.commit, done=done)
            elif (commit := _expected_commit(record)) and (landing is None or is_earlier):
                missing[number] = Landing("gone", commit, record.on_target.written_at)
            elif landing:
                found[number] = landing
            elif record.on_target.commit and record.on_target.reverted_by and record.state == "reverted":
                if copied := self._landing_of_copy(head, number, record.on_target.commit):
                    found[number] = replace(copied, written_at=record.on_target.written_at)
            elif _is_closed_for_no_known_reason(leaf, record):
                unexplained[number] = leaf
        for number, commit in self._former_commits(head, unexplained).items():
            missing[number] = Landing("gone", commit)
        commits = [landing.commit for landing in missing.values()]
        for number, landing in missing.items():
            fate = self._by_content(head, number, landing.commit, commits)
            found[number] = replace(fate, written_at=landing.written_at)
        return found

    def unheld(self, head: str, blockers: Collection[int]) -> set[int]:
        """Those of these closed issues outside the epic whose work we landed, and the target does not hold."""
        self._read_families(set(blockers) - self._closed_under.keys())
        issues = {issue.number: issue for blocker in blockers for issue in self._closed_under[blocker]}
        lacking = self._lacking(head, issues) - self._let_go
        return {
            blocker
            for blocker in blockers
            if lacking.intersection(issue.number for issue in self._closed_under[blocker])
        }

    def _lacking(self, head: str, issues: Mapping[int, Issue]) -> set[int]:
        landings = {number: self._of_issue(head, issue) for number, issue in issues.items()}
        doubtful = {n: issues[n] for n, landing in landings.items() if landing is None or landing.kind == "undone"}
        former, notes = self._former_commits(head, doubtful), done_notes.read(self._git)

        def lacks(number: int) -> bool:
            epic_branch = self._git.resolve(f"{_EPIC_BRANCHES}{number}")
            if epic_branch and not self._has_work_of(head, epic_branch):
                return True
            if done := _note_for(notes.get(number), issues[number].identity):
                return not self._has_work_of(head, done.commit)
            if landings[number] is not None:
                return True
            return number in former and self._by_content(head, number, former[number], former.values()).reverted

        return set(filter(lacks, doubtful))

    def _of_leaf(self, head: str, leaf: Leaf, record: LeafRecord) -> Landing | None:
        names = [(leaf.title, leaf.identity), *([(record.title, record.identity)] if record.identity else [])]
        return self._history.landing(head, leaf.id, lambda mark: any(mark.is_for(record.epic, *name) for name in names))

    def _of_issue(self, head: str, issue: Issue) -> Landing | None:
        return self._history.landing(head, issue.number, lambda mark: _is_mark_of(mark, issue))

    def _by_content(self, head: str, leaf: int, commit: str, others: Collection[str]) -> Landing:
        """What became of a landing that no trailer on the target names. `others` are further such landings."""
        if copied := self._landing_of_copy(head, leaf, commit):
            return copied
        return Landing("landed" if self._holds(head, commit, others) else "gone", commit)

    def _holds(self, head: str, commit: str, others: Collection[str]) -> bool:
        """An epic that was squashed holds a leaf whose lines a later leaf of it has changed."""
        if self._has_work_of(head, commit):
            return True
        if not self._git.resolve(commit):
            return False
        later = (other for other in others if self._has_work_of(head, other))
        return any(self._git.is_ancestor(commit, other) for other in later)

    def _read_families(self, blockers: set[int]) -> None:
        for blocker, issue in (self._forge.issues(blockers) if blockers else {}).items():
            family, level = {blocker: issue}, [issue]
            while children := {child for parent in level for child in parent.children} - family.keys():
                level = list(self._forge.issues(children).values())
                family |= {child.number: child for child in level}
            self._closed_under[blocker] = [member for member in family.values() if member.state == "closed"]
        self._closed_under |= {blocker: [] for blocker in blockers - self._closed_under.keys()}

    def _former_commits(self, head: str, issues: Mapping[int, Issue] | Mapping[int, Leaf]) -> dict[int, str]:
        if new := issues.keys() - self._former.keys():
            noted = self._forge.noted_landings(new) if isinstance(self._forge, LandingNotes) else {}
            known = self._on_other_branches(head) | self._in_journal(new) | noted
            for number in new:
                commit, issue = known.get(number), issues[number]
                self._former[number] = commit if commit and self._is_for(commit, number, issue) else None
        return {number: commit for number in issues if (commit := self._former[number])}

    def _is_for(self, commit: str, number: int, issue: Issue | Leaf) -> bool:
        marks = self._history.marks_of(commit) if self._git.resolve(commit) else []
        own = [mark for mark in marks if mark.leaf == number]
        return not own or any(_is_mark_of(mark, issue) for mark in own)

    def _on_other_branches(self, head: str) -> dict[int, str]:
        options = ["--topo-order", "--reverse", "-z", "--no-show-signature", "--format=%H%n%B"]
        log = self._git.run("log", *options, f"--glob={_EPIC_BRANCHES}*", f"^{head}", "--")
        newest = {mark.leaf: (entry.partition("\n")[0], mark) for entry in log.split("\0") for mark in marks_in(entry)}
        return {number: commit for number, (commit, mark) in newest.items() if not mark.revert}

    def _in_journal(self, numbers: Collection[int]) -> dict[int, str]:
        with Journal(self._project.state_dir, write=False) as journal:
            records = [record for number in numbers for record in Store(journal, 0).in_other_epics(number)]
        self._let_go |= {record.id for record in records if record.released and record.on_target.reverted_by}
        return {record.id: commit for record in records if (commit := _expected_commit(record))}


def _expected_commit(record: LeafRecord) -> str | None:
    """The commit that landed a leaf, unless it was reverted or newer work has begun."""
    return record.on_target.commit if record.stands or record.presence == "gone" else None


def _is_mark_of(mark: Mark, issue: Issue | Leaf) -> bool:
    """Under whichever epic the mark names."""
    return mark.is_for(mark.epic or 0, issue.title, issue.identity)


def _note_for(note: AlreadyDone | None, identity: str) -> AlreadyDone | None:
    """Not that of an earlier issue with the same number."""
    return note if note and is_same_issue(note.identity, identity, same_epic=False) else None


def _is_closed_for_no_known_reason(leaf: Leaf, record: LeafRecord) -> bool:
    is_closed = leaf.state == "closed" or (record.state == "closed" and record.released)
    return is_closed and not (record.on_target.commit or record.on_target.reverted_by or record.dropped)
