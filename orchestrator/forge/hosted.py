"""What every forge on a server does in the same way."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from orchestrator.core.errors import Paused, StepFailed, UsageError
from orchestrator.core.issues import Brief, Issue
from orchestrator.core.settings import Settings
from orchestrator.forge.filing import Filing
from orchestrator.forge.protocol import Check, Target
from orchestrator.forge.pulls.adapter import Adapter, QueueAdapter
from orchestrator.forge.pulls.comments import Comments
from orchestrator.forge.pulls.reviews import Reviews
from orchestrator.forge.pulls.stacking import FOOTINGS
from orchestrator.forge.pulls.target import PullTarget, QueueingPullTarget
from orchestrator.forge.pulls.values import Conversation, Post, Pull
from orchestrator.forge.pulls.words import talk
from orchestrator.forge.talk import Posted, brief_of
from orchestrator.forge.trust import Author
from orchestrator.git.repository import Git


@dataclass(frozen=True)
class IssueDetails:
    issue: Issue
    comments: tuple[Post, ...]
    assignees: list[Author]
    others_pulls: dict[int, Author]
    """The open pull requests that would close it, and are no leaf's."""

    @property
    def taken(self) -> str:
        if self.assignees and not any(person.is_ours for person in self.assignees):
            return f"it is assigned to {', '.join(person.login for person in self.assignees)}"
        for number, author in self.others_pulls.items():
            return f"{author.login} has an open pull request for it, #{number}"
        return ""


class HostedForge(Filing):
    name: str
    """For messages."""

    def __init__(self, settings: Settings, git: Git, adapter: Adapter) -> None:
        super().__init__(settings.forge.write_gap_s)
        self._settings, self._git, self._adapter = settings, git, adapter
        self._comments = Comments(adapter)
        self.reviews = Reviews(adapter)

    def brief(self, number: int) -> Brief:
        details = self._details(number)
        trusted = talk({number: Conversation(comments=details.comments)})
        return brief_of(details.issue, [posted.comment for posted in trusted], details.taken)

    def comment(self, number: int, key: str, text: str) -> None:
        self._comments.put(number, key, text)

    def pulls_of(self, leaves: Collection[int]) -> dict[int, list[int]]:
        found = self._landings_and_reverts(leaves).items()
        return {leaf: [pull.number for pull in landings + reverts] for leaf, (landings, reverts) in found}

    def talks(self, pulls_by_leaf: Mapping[int, Collection[int]]) -> dict[int, list[Posted]]:
        pulls = sorted(number for numbers in pulls_by_leaf.values() for number in numbers)
        found = self._adapter.conversations(sorted(pulls_by_leaf), pulls)
        return {
            leaf: talk({number: found[number] for number in (leaf, *numbers) if number in found})
            for leaf, numbers in pulls_by_leaf.items()
        }

    def noted_landings(self, numbers: Collection[int]) -> dict[int, str]:
        """The commit that merged each one's last pull request, unless a revert of ours came later."""
        found = {}
        for leaf, (landings, reverts) in self._landings_and_reverts(numbers).items():
            merged = [pull for pull in landings + reverts if pull.merge_commit and not pull.base.startswith(FOOTINGS)]
            last = max(merged, key=lambda pull: pull.number, default=None)
            if last and last in landings:
                found[leaf] = last.merge_commit
        return found

    def note_landing(self, number: int, commit: str) -> None:
        """Its merged pull request is the note."""

    def target(self, epic: int | None) -> Target:
        on_base = epic is None or self._settings.forge.target == "base"
        branch = self._settings.base if on_base else f"orchestrator/epic-{epic}"
        kind = QueueingPullTarget if isinstance(self._adapter, QueueAdapter) else PullTarget
        return kind(self._adapter, self._comments, self._git, self._settings, branch)

    def checks(self) -> list[Check]:
        try:
            return self._checks(with_advice=True)
        except Paused as error:
            return [Check(self.name, "failed", error.message, error.hint)]

    def free_checks(self) -> list[Check]:
        return self._checks(with_advice=False)

    def _landings_and_reverts(self, leaves: Collection[int]) -> dict[int, tuple[list[Pull], list[Pull]]]:
        pulls = self._adapter.pulls([f"orchestrator/{kind}-{n}" for n in sorted(leaves) for kind in ("leaf", "revert")])
        return {n: (pulls[f"orchestrator/leaf-{n}"], pulls[f"orchestrator/revert-{n}"]) for n in leaves}

    def _checks(self, *, with_advice: bool) -> list[Check]:
        checks: list[Check] = []
        try:
            for check in self._examine(with_advice=with_advice):
                checks.append(check)
        except (UsageError, StepFailed) as error:
            checks.append(Check(self.name, "failed", error.message, error.hint))
        return checks

    @abstractmethod
    def _details(self, number: int) -> IssueDetails:
        """Read afresh. Raises `StepFailed` if there is no such issue."""

    @abstractmethod
    def _examine(self, *, with_advice: bool) -> Iterator[Check]:
        """Advice is what a run need not repeat each time. An outage raises `Paused`."""
