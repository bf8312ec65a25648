"""What the flow needs of a forge with pull requests. An adapter translates, and decides nothing.

A read is tried again when it gets no answer. A write is sent once, since the flow looks before each try whether it is
still needed. Errors are those of `forge/failures.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Literal, Protocol, runtime_checkable

from orchestrator.forge.pulls.ci import CiCheck, CiRun, Snapshot
from orchestrator.forge.pulls.values import Conversation, Look, OpenPull, PersonsPull, Pull, Remark, Rules
from orchestrator.forge.remote import TokenRemote
from orchestrator.forge.rest import RestClient
from orchestrator.git.repository import Git


class MergeBlocked(Exception):
    """The forge refused a merge for a rule: one that wants the branch up to date, or one that a person must meet."""

    def __init__(self, needs: Literal["update", "person"], said: str) -> None:
        super().__init__(said)
        self.needs, self.said = needs, said


class Adapter(ABC):
    """What has a body here is the same on GitHub and Gitea."""

    jobs: "Jobs | None" = None

    def __init__(self, client: RestClient, git: Git) -> None:
        self._rest, self._git, self.retrying = client, git, client.retrying

    @cached_property
    def remote(self) -> TokenRemote:
        return TokenRemote(self._rest, self._git)

    def is_this_repository(self, repo: str) -> bool:
        return repo.lower() == self._rest.repo.lower()

    @abstractmethod
    def branch_url(self, branch: str) -> str: ...

    @abstractmethod
    def rules(self, branch: str) -> Rules: ...

    @abstractmethod
    def ci(self, commit: str) -> Snapshot: ...

    # Pull requests

    @abstractmethod
    def pulls(self, branches: Collection[str]) -> dict[str, list[Pull]]:
        """For each of this repository's branches, afresh. Beside an open one the others may be left out."""

    def last_tip(self, pull: Pull) -> str:
        """The last commit that a closed or merged one had while it was open."""
        return pull.tip

    @abstractmethod
    def look(self, target: str, numbers: Collection[int], *, afresh: bool) -> Look:
        """Unless `afresh`, what shows no sign of change may be from an earlier look."""

    @abstractmethod
    def open(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull: ...

    @abstractmethod
    def edit(self, pull: Pull, title: str, body: str, draft: bool) -> None: ...

    def retarget(self, pull: Pull, base: str) -> None:
        self._write(pull.number, "PATCH", f"/pulls/{pull.number}", base=base)

    @abstractmethod
    def merge(self, pull: Pull, method: str, subject: str, body: str) -> None:
        """Only at `pull.tip`. Raises `MergeBlocked` where the forge names a rule."""

    # People's pull requests

    @abstractmethod
    def persons_pull(self, number: int) -> PersonsPull | None:
        """None for an issue too."""

    @abstractmethod
    def open_pulls(self) -> list[OpenPull]: ...

    @abstractmethod
    def submit_review(self, pull: PersonsPull, body: str, remarks: Sequence[Remark]) -> None:
        """It neither approves nor objects."""

    # People, on issues and pull requests alike

    @abstractmethod
    def conversations(self, issues: Collection[int], pulls: Collection[int]) -> dict[int, Conversation]:
        """Afresh, by number. An issue has only comments. One that was deleted is left out."""

    @abstractmethod
    def own_comments(self, number: int) -> dict[int, str]:
        """The text of each comment by our account, by its id, oldest first."""

    def add_comment(self, number: int, text: str) -> None:
        self._write(number, "POST", f"/issues/{number}/comments", body=text)

    def edit_comment(self, number: int, comment: int, text: str) -> None:
        self._write(number, "PATCH", f"/issues/comments/{comment}", body=text)

    @abstractmethod
    def author(self, number: int) -> str:
        """Nothing if there is no such issue."""

    @abstractmethod
    def committers(self, branch: str) -> list[str]:
        """The authors of its last commits, newest first."""

    @abstractmethod
    def approvers(self) -> dict[str, bool]:
        """People other than our own account who may have write access, and whether that is sure."""

    def request_review(self, number: int, people: Sequence[str]) -> None:
        self._write(number, "POST", f"/pulls/{number}/requested_reviewers", reviewers=people)

    def _write(self, number: int, verb: str, path: str, /, **body: object) -> None:
        """One that changes this issue or pull request."""
        self._rest.write(verb, path, **body)


class Jobs(Protocol):
    """For a forge that shows more of a job than its status."""

    def run_again(self, commit: str, run: CiRun) -> bool:
        """Have its failed jobs run again. False if the forge will not."""

    def why_not_started(self, check: CiCheck, run: CiRun) -> str | None:
        """None if the job ran a step, or the forge does not say."""

    def log(self, check: CiCheck, run: CiRun) -> str:
        """Nothing if it cannot be read."""


@runtime_checkable
class ThreadAdapter(Protocol):
    """For a forge that takes a reply in a review thread."""

    def reply_in_thread(self, number: int, first_remark: int, text: str) -> None: ...


@runtime_checkable
class QueueAdapter(Protocol):
    """For a forge with a merge queue."""

    def enqueue(self, pull: Pull) -> None:
        """Only at `pull.tip`."""

    def dequeue(self, pull: Pull) -> None: ...
