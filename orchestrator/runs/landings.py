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
from orchestrator.leaf import holds
from orchestrator.leaf.record import AlreadyDone, Doubt, Landing, LeafRecord
from orchestrator.planning.epic import Epic, Leaf
from orchestrator.runs.store import Records, Store
from orchestrator.tracking import done_notes, resting
from orchestrator.tracking.effect import Span
from orchestrator.tracking.history import History, LoggedCommit
from orchestrator.tracking.reconcile import is_reused
from orchestrator.tracking.trailers import Mark, marks_in

_EPIC_BRANCHES = "refs/heads/orchestrator/epic-"
_BY_A_PERSON = ("undone", "unclear")


class Landings:
    def __init__(self, project: Project, git: Git, forge: Forge, history: History) -> None:
        self._project, self._git, self._forge, self._history = project, git, forge, history
        self._has_work_of = cache(history.has_work_of)
        self._landing_of_copy = cache(history.landing_of_copy)
        self._asked_for_original: set[int] = set()
        self._former: dict[int, str | None] = {}
        """For each closed issue that was looked up, the commit with which we once landed it."""
        self._let_go: set[int] = set()
        """Those of them that a person has closed or released, as the journal knows."""
        self._approved: set[str] = set()
        """What people have approved of them."""
        self._closed_under: dict[int, list[Issue]] = {}
        """For each blocker outside the epic, the closed issues among itself and all that is under it."""

    def of_leaves(self, epic: Epic, head: str, records: Records) -> dict[int, Landing]:
        """`records` must have been read before `head` was."""
        found: dict[int, Landing] = {}
        missing: dict[int, Landing] = {}
        unexplained: dict[int, Leaf] = {}
        checked: dict[int, AlreadyDone] = {}
        notes = done_notes.read(self._git)
        own = {number: _record_of(epic, leaf, records) for number, leaf in epic.leaves.items()}
        self._learn_originals(head, own)
        for number, leaf in epic.leaves.items():
            record = own[number]
            landing = self._of_leaf(head, leaf, record)
            if landing and _may_differ_from_change(landing, record):
                landing = self._against_change(head, landing, record)
            is_earlier = landing is not None and landing.written_at < record.on_target.written_at
            done = record.said.already_done or _note_for(notes.get(number), leaf.identity)
            if done and (landing is None or landing.reverted):
                checked[number] = done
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
        for number, landing in missing.items():
            found[number] = replace(self._by_content(head, number, landing.commit), written_at=landing.written_at)
        found = {number: _as_approved(landing, own[number]) for number, landing in found.items()}
        fallen = {number: landing for number, landing in found.items() if landing.reverted}
        for number, done in checked.items():
            found[number] = self._of_check(head, epic, number, done, fallen)
        self._history.save(head)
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
        doubtful = {n: issues[n] for n, landing in landings.items() if landing is None or landing.kind in _BY_A_PERSON}
        former, notes = self._former_commits(head, doubtful), done_notes.read(self._git)

        def lacks(number: int) -> bool:
            epic_branch = self._git.resolve(f"{_EPIC_BRANCHES}{number}")
            if epic_branch and not self._has_work_of(head, epic_branch):
                return True
            if done := _note_for(notes.get(number), issues[number].identity):
                return not self._has_work_of(head, done.commit) or bool(self._lapse(head, done, issues[number].files))
            landing = landings[number]
            if landing is None and number in former:
                landing = self._by_content(head, number, former[number])
            if landing and landing.doubt:
                return holds.unclear(landing.doubt).key not in self._approved
            return landing is not None and landing.reverted

        return set(filter(lacks, doubtful))

    def _learn_originals(self, head: str, records: Mapping[int, LeafRecord]) -> None:
        """From the journal, or where that knows nothing of a landing, from the forge."""
        known = {number: record.on_target.original or record.on_target.commit for number, record in records.items()}
        unknown = {number for number, commit in known.items() if not commit and not records[number].change}
        new = {number for number in unknown - self._asked_for_original if self._history.entries(head, number, bool)}
        if new and isinstance(self._forge, LandingNotes):
            self._history.know_originals(self._forge.noted_landings(new))
            self._asked_for_original |= new
        self._history.know_originals({number: commit for number, commit in known.items() if commit})

    def _of_leaf(self, head: str, leaf: Leaf, record: LeafRecord) -> Landing | None:
        names = [(leaf.title, leaf.identity), *([(record.title, record.identity)] if record.identity else [])]

        def belongs(mark: Mark) -> bool:
            return any(mark.is_for(record.epic, *name) for name in names)

        entries = self._history.entries(head, leaf.id, belongs)
        steps = [entry for entry in entries if entry.mark.is_step]
        if not steps or self._is_whole(steps[-1], leaf, record):
            return self._history.landing(head, leaf.id, belongs)
        if steps[-1] == entries[-1] and _knows_no_work(record) and not steps[-1].mark.is_unfinished:
            return _of_unknown_steps(steps[-1], self._history.landing(head, leaf.id, belongs))
        return self._history.landing(head, leaf.id, lambda mark: belongs(mark) and not mark.is_step)

    def _against_change(self, head: str, landing: Landing, record: LeafRecord) -> Landing:
        """Someone may have amended the landing before we first saw it."""
        change = record.change
        if not change or change.revert or not self._git.resolve(change.commit):
            return landing
        effect = self._history.effect(Span(change.base, change.commit, landing.commit), head)
        if effect.kind == "present":
            return landing
        doubt = Doubt(f"{landing.commit[:12]} lacks some of its reviewed change", effect.digest)
        return replace(landing, kind="unclear", doubt=doubt)

    def _is_whole(self, step: LoggedCommit, leaf: Leaf, record: LeafRecord) -> bool:
        """Whether the merge that brought a leaf's branch to the target, up to this step, was its landing."""
        if step.mark.is_unfinished:
            return False
        if step.written_at == record.on_target.written_at and record.presence != "doubted":
            return True
        if leaf.state == "closed" and (record.change or _knows_no_work(record)):
            return True
        change = record.change
        is_cleared = record.state not in ("held", "failed") or record.presence == "doubted"
        if not change or change.revert or not is_cleared or not self._git.resolve(change.commit):
            return False
        return self._history.effect_once(Span(change.base, change.commit), step.commit).kind == "present"

    def _of_check(
        self, head: str, epic: Epic, number: int, done: AlreadyDone, fallen: Mapping[int, Landing]
    ) -> Landing:
        """For a leaf that was found already done. `fallen` are the epic's landings that do not stand."""
        git = self._git
        if not self._has_work_of(head, done.commit):
            return Landing("check_lost", done.commit, done=done)
        footprint = epic.leaves[number].footprint
        files = resting.files_of(git, done, footprint.files if footprint else ())
        for other in sorted(resting.related_leaves(git, epic, number, files, fallen)):
            if resting.was_in_force(git, self._history, done, fallen[other]):
                doubt = Doubt(f"with the work of #{other}, which no longer stands", "")
                return Landing(
                    "check_lost" if fallen[other].doubt else "check_lapsed", done.commit, done=done, doubt=doubt
                )
        if doubt_of_commit := self._lapse(head, done, files):
            return Landing("check_lapsed", done.commit, done=done, doubt=doubt_of_commit)
        return Landing("already_done", done.commit, done=done)

    def _lapse(self, head: str, done: AlreadyDone, files: Collection[str]) -> Doubt | None:
        if head == done.commit:
            return None
        commit = resting.undone_commit(self._git, self._history, head, done, resting.files_of(self._git, done, files))
        return Doubt(f"with the work of {commit[:12]}, which was undone", "") if commit else None

    def _of_issue(self, head: str, issue: Issue) -> Landing | None:
        return self._history.landing(head, issue.number, lambda mark: _is_mark_of(mark, issue))

    def _by_content(self, head: str, leaf: int, commit: str) -> Landing:
        """What became of a landing that no trailer on the target names."""
        return self._landing_of_copy(head, leaf, commit) or Landing("gone", commit)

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
        self._approved |= {key for record in records for key in record.steering.approved}
        return {record.id: commit for record in records if (commit := _expected_commit(record))}


def _record_of(epic: Epic, leaf: Leaf, records: Records) -> LeafRecord:
    record = records.get(leaf.id)
    return record if record and not is_reused(record, leaf) else LeafRecord(epic.number, leaf.id)


def _may_differ_from_change(landing: Landing, record: LeafRecord) -> bool:
    if landing.kind != "landed":
        return False
    is_first_sight = not record.has_landed and landing.written_at > record.on_target.written_at
    return is_first_sight or record.presence == "doubted"


def _knows_no_work(record: LeafRecord) -> bool:
    """Whether its branch was made under a journal that is lost, or on another machine."""
    return record.stage is None and record.change is None and record.tip is None


def _of_unknown_steps(step: LoggedCommit, landing: Landing | None) -> Landing | None:
    if landing is None or landing.kind == "undone":
        return landing
    doubt = Doubt(f"its branch was merged at {step.commit[:12]}, and nothing shows that it had passed review", "branch")
    return replace(landing, kind="unclear", doubt=doubt)


def _as_approved(landing: Landing, record: LeafRecord) -> Landing:
    if landing.doubt and holds.unclear(landing.doubt).key in record.steering.approved:
        return replace(landing, kind="landed", doubt=None)
    return landing


def _expected_commit(record: LeafRecord) -> str | None:
    """The commit that landed a leaf, unless it was reverted or newer work has begun."""
    return record.on_target.commit if record.stands or record.presence in ("gone", "doubted") else None


def _is_mark_of(mark: Mark, issue: Issue | Leaf) -> bool:
    """Under whichever epic the mark names."""
    return mark.is_for(mark.epic or 0, issue.title, issue.identity)


def _note_for(note: AlreadyDone | None, identity: str) -> AlreadyDone | None:
    """Not that of an earlier issue with the same number."""
    return note if note and is_same_issue(note.identity, identity, same_epic=False) else None


def _is_closed_for_no_known_reason(leaf: Leaf, record: LeafRecord) -> bool:
    is_closed = leaf.state == "closed" or (record.state == "closed" and record.released)
    return is_closed and not (record.on_target.commit or record.on_target.reverted_by or record.dropped)
