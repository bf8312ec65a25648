"""What every forge on a server does in the same way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Protocol

from orchestrator.core.errors import Paused, StepFailed, UsageError
from orchestrator.core.issues import Brief, Draft, Issue
from orchestrator.core.settings import Settings
from orchestrator.forge.filing import Filing
from orchestrator.forge.protocol import Check, Target
from orchestrator.forge.pulls.adapter import Adapter, QueueAdapter
from orchestrator.forge.pulls.comments import Comments
from orchestrator.forge.pulls.offers import merge_commits
from orchestrator.forge.pulls.reviews import Reviews
from orchestrator.forge.pulls.target import PullTarget, QueueingPullTarget
from orchestrator.forge.pulls.words import talk
from orchestrator.forge.talk import Posted
from orchestrator.git.repository import Git


class IssueReader(Protocol):
    def read(self, numbers: Collection[int]) -> dict[int, Issue]: ...

    def completed(self, references: Collection[str]) -> set[str]: ...

    def brief(self, number: int) -> Brief: ...

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]: ...


class HostedForge(ABC):
    name: str
    """For messages."""
    _issues: IssueReader
    _posts: Filing

    def __init__(self, settings: Settings, git: Git, adapter: Adapter) -> None:
        self._settings, self._git, self._adapter = settings, git, adapter
        self._comments = Comments(adapter, settings.forge.write_gap_s)
        self.reviews = Reviews(adapter, settings.forge.write_gap_s)

    def issues(self, numbers: Collection[int]) -> dict[int, Issue]:
        return self._issues.read(numbers)

    def completed(self, references: Collection[str]) -> set[str]:
        return self._issues.completed(references)

    def brief(self, number: int) -> Brief:
        return self._issues.brief(number)

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        return self._issues.open_issues(label, milestone)

    def file(self, draft: Draft) -> int:
        return self._posts.file(draft)

    def edit_body(self, number: int, change: Callable[[str], str]) -> None:
        self._posts.edit_body(number, change)

    def close(self, number: int) -> None:
        self._posts.set_state(number, "closed")

    def reopen(self, number: int) -> None:
        self._posts.set_state(number, "open")

    def filed(self, prefix: str) -> dict[str, Issue]:
        numbers = {key: number for key, number in self._posts.keys().items() if key.startswith(prefix)}
        issues = self.issues(numbers.values())
        return {key: issues[n] for key, n in numbers.items() if n in issues and key in (issues[n].keys or ())}

    def comment(self, number: int, key: str, text: str) -> None:
        self._comments.put(number, key, text)

    def pulls_of(self, leaves: Collection[int]) -> dict[int, list[int]]:
        branches = {f"orchestrator/{kind}-{leaf}": leaf for leaf in sorted(leaves) for kind in ("leaf", "revert")}
        found: dict[int, list[int]] = {}
        for branch, pulls in self._adapter.pulls(branches).items():
            found.setdefault(branches[branch], []).extend(pull.number for pull in pulls)
        return found

    def talks(self, pulls_by_leaf: Mapping[int, Collection[int]]) -> dict[int, list[Posted]]:
        pulls = sorted(number for numbers in pulls_by_leaf.values() for number in numbers)
        found = self._adapter.conversations(sorted(pulls_by_leaf), pulls)
        return {
            leaf: talk({number: found[number] for number in (leaf, *numbers) if number in found})
            for leaf, numbers in pulls_by_leaf.items()
        }

    def noted_landings(self, numbers: Collection[int]) -> dict[int, str]:
        return merge_commits(self._adapter, numbers)

    def note_landing(self, number: int, commit: str) -> None:  # noqa: B027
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

    def _checks(self, *, with_advice: bool) -> list[Check]:
        checks: list[Check] = []
        try:
            for check in self._examine(with_advice=with_advice):
                checks.append(check)
        except (UsageError, StepFailed) as error:
            checks.append(Check(self.name, "failed", error.message, error.hint))
        return checks

    @abstractmethod
    def _examine(self, *, with_advice: bool) -> Iterator[Check]:
        """Advice is what a run need not repeat each time. An outage raises `Paused`."""
