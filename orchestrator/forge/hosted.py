"""What every forge on a server does in the same way."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from orchestrator.core.errors import Paused
from orchestrator.core.issues import Brief, Draft, Issue, marks
from orchestrator.core.settings import Settings
from orchestrator.forge.backlog import is_named
from orchestrator.forge.examining.reading import Examiner
from orchestrator.forge.labels import Labelling
from orchestrator.forge.protocol import Check, Target
from orchestrator.forge.pulls.adapter import Adapter, QueueAdapter
from orchestrator.forge.pulls.comments import Comments
from orchestrator.forge.pulls.reviews import Reviews
from orchestrator.forge.pulls.stacking import FOOTINGS
from orchestrator.forge.pulls.target import PullTarget, QueueingPullTarget
from orchestrator.forge.pulls.values import Conversation, Post, Pull
from orchestrator.forge.pulls.words import talk
from orchestrator.forge.rest import Json, RestClient
from orchestrator.forge.talk import Posted, brief_of
from orchestrator.forge.trust import Author, People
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


class HostedForge(ABC):
    def __init__(
        self, client: RestClient, people: People, adapter: Adapter, examiner: Examiner, git: Git, settings: Settings
    ) -> None:
        self.repo: str | None = client.repo
        self._client, self._people, self._adapter, self._examiner = client, people, adapter, examiner
        self._git, self._settings = git, settings
        self._lock = threading.RLock()
        self._keys: dict[str, int] = {}
        self._newest = 0
        self._comments = Comments(adapter)
        self.reviews = Reviews(adapter)

    def brief(self, number: int) -> Brief:
        details = self._details(number)
        trusted = talk({number: Conversation(comments=details.comments)})
        return brief_of(details.issue, [posted.comment for posted in trusted], details.taken)

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        """A forge's own filters split a label at its commas, or ignore a name that they do not know. So we filter."""

        def matches(post: Json) -> bool:
            labels = [each["name"] for each in post["labels"] or []]
            milestones = [post["milestone"]["title"]] if post["milestone"] else []
            return not post.get("pull_request") and is_named(label, *labels) and is_named(milestone, *milestones)

        posts = self._client.pages("/issues", state="open", **self._filter(label))
        return sorted({post["number"] for post in posts if matches(post)})

    def filed(self, prefix: str) -> dict[str, Issue]:
        numbers = {key: number for key, number in self._all_keys().items() if key.startswith(prefix)}
        issues = self.issues(numbers.values())
        return {key: issues[n] for key, n in numbers.items() if n in issues and key in (issues[n].keys or ())}

    def file(self, draft: Draft) -> int:
        """It bears a mark and is looked for before every try, so it is never written twice."""
        with self._lock:
            number = self._client.retrying(lambda: self._find_or_create(draft))
            self._client.retrying(lambda: self._link(number, draft))
            return number

    def edit_body(self, number: int, change: Callable[[str], str]) -> None:
        with self._lock:
            self._client.retrying(lambda: self._edit_body(number, change))

    def close(self, number: int) -> None:
        self._client.retrying(lambda: self._set_state(number, is_open=False))

    def reopen(self, number: int) -> None:
        self._client.retrying(lambda: self._set_state(number, is_open=True))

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

    def note_landing(self, number: int, commit: str) -> None:  # noqa: B027
        """Its merged pull request is the note."""

    def target(self, epic: int | None) -> Target:
        on_base = epic is None or self._settings.forge.target == "base"
        branch = self._settings.base if on_base else f"orchestrator/epic-{epic}"
        kind = QueueingPullTarget if isinstance(self._adapter, QueueAdapter) else PullTarget
        return kind(self._adapter, self._comments, self._git, self._settings, branch)

    def checks(self) -> list[Check]:
        try:
            return self._examiner.examine(with_advice=True)
        except Paused as error:
            return [Check(self._client.forge, "failed", error.message, error.hint)]

    def free_checks(self) -> list[Check]:
        return self._examiner.examine(with_advice=False)

    def _landings_and_reverts(self, leaves: Collection[int]) -> dict[int, tuple[list[Pull], list[Pull]]]:
        pulls = self._adapter.pulls([f"orchestrator/{kind}-{n}" for n in sorted(leaves) for kind in ("leaf", "revert")])
        return {n: (pulls[f"orchestrator/leaf-{n}"], pulls[f"orchestrator/revert-{n}"]) for n in leaves}

    def _all_keys(self) -> dict[str, int]:
        """The oldest issue with each key. Search lags behind writes, so all issues are listed, but each only once."""
        with self._lock:
            found: dict[str, int] = {}
            newest = self._newest
            for posts in self._newest_first():
                marked = [post for post in posts if marks(post["body"])]
                self._people.ask_about(marked)
                # A stranger's or a bot's copy of a mark does not count.
                for post in filter(self._people.trusts, marked):
                    found |= dict.fromkeys(marks(post["body"]), int(post["number"]))
                newest = max([newest, *(post["number"] for post in posts)])
                if posts and posts[-1]["number"] <= self._newest:
                    break
            self._keys, self._newest = found | self._keys, newest
            return dict(self._keys)

    def _find_or_create(self, draft: Draft) -> int:
        if not (number := self._all_keys().get(draft.key)):
            number = self._create(draft)
            self._keys = dict.fromkeys((draft.key, *draft.also), number) | self._keys
        return number

    def _edit_body(self, number: int, change: Callable[[str], str]) -> None:
        issue = self.issues([number]).get(number)
        if not issue or issue.is_pull_request:
            raise self._client.gone(number)
        if change(issue.body) != issue.body:
            self._client.write("PATCH", f"/issues/{number}", body=change(issue.body))

    def _set_state(self, number: int, *, is_open: bool) -> None:
        if not (issue := self.issues([number]).get(number)):
            raise self._client.gone(number)
        if not issue.is_pull_request and (issue.state == "open") != is_open:
            self._write_state(issue, "open" if is_open else "closed")

    def _labelling(self, issue: Json, event: Json, at: str, edits: Iterable[str] | None) -> Labelling:
        """By the event that last put it on. `edits` are the times of the title's and the body's, if they are known."""
        # Forges keep whole seconds, so an edit in the label's own second may have come after it.
        is_unedited = edits is not None and all(datetime.fromisoformat(e) < datetime.fromisoformat(at) for e in edits)
        text = (issue["title"], issue["body"]) if is_unedited else None
        is_open = issue["state"].lower() == "open"
        return Labelling(self._people.author(event).login, self._people.trusts(event), is_open, text)

    @abstractmethod
    def issues(self, numbers: Collection[int]) -> dict[int, Issue]: ...

    @abstractmethod
    def _details(self, number: int) -> IssueDetails:
        """Read afresh. Raises `StepFailed` if there is no such issue."""

    @abstractmethod
    def _filter(self, label: str | None) -> Json:
        """A query that shortens the list of issues, and keeps all with this label."""

    @abstractmethod
    def _newest_first(self) -> Iterator[list[Json]]:
        """All issues, page by page, with their numbers, bodies and authors."""

    @abstractmethod
    def _create(self, draft: Draft) -> int: ...

    @abstractmethod
    def _link(self, number: int, draft: Draft) -> None:
        """Add those of its links that it lacks."""

    @abstractmethod
    def _write_state(self, issue: Issue, state: str) -> None: ...
