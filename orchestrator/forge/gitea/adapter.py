"""Gitea's pull requests, as the shared flow wants them."""

import re
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import takewhile

from orchestrator.core.errors import UsageError
from orchestrator.forge.failures import RESUME, ForgeRefused, Unanswered
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.gitea.conversation import labels, read_comments, read_conversation
from orchestrator.forge.gitea.people import People
from orchestrator.forge.gitea.rules import read_rules
from orchestrator.forge.gitea.statuses import read_statuses
from orchestrator.forge.pulls.adapter import Adapter, MergeBlocked
from orchestrator.forge.pulls.ci import Snapshot
from orchestrator.forge.pulls.values import Conversation, Look, OpenPull, PersonsPull, Pull, PullDetails, Remark, Rules
from orchestrator.forge.rest import Json
from orchestrator.git.repository import Git

_DRAFT = "WIP: "
"""Gitea has no other kind of draft, and merges nothing whose title starts so."""
_NEEDS_A_PERSON = re.compile("approvals|requested changes|review requests|protected files|dependencies", re.IGNORECASE)


class GiteaAdapter(Adapter):
    """It has no `jobs`: Gitea gives a writer's token no more of a job than its status."""

    def __init__(self, client: Client, people: People, git: Git) -> None:
        super().__init__(client, git)
        self._client, self._people = client, people
        self._lock = threading.RLock()
        self._numbers: dict[str, set[int]] = {}
        self._newest = 0

    def branch_url(self, branch: str) -> str:
        return f"{self._client.site}/{self._client.repo}/src/branch/{branch}"

    def rules(self, branch: str) -> Rules:
        return read_rules(self._client, branch)

    def pulls(self, branches: Collection[str]) -> dict[str, list[Pull]]:
        # Listing is dear for Gitea, and we open no other pull request while one is open.
        newest = {branch: next(self._of(branch), None) for branch in branches}
        found = {branch: [pull] for branch, pull in newest.items() if pull and pull.state == "open"}
        if len(found) < len(newest):
            self._list_new()
        return {branch: found.get(branch) or list(self._of(branch)) for branch in branches}

    def last_tip(self, pull: Pull) -> str:
        """The API gives its branch's newest commit instead."""
        return self.remote.pull_head(pull.number)

    def look(self, target: str, numbers: Collection[int], *, afresh: bool) -> Look:
        found = filter(None, (self._client.find(f"/pulls/{number}") for number in numbers))
        pulls = {raw["number"]: self._details(raw) for raw in found}
        # Read last, so that the target has the least time to move unseen before a merge.
        return Look(self.remote.tip(target), pulls)

    def open(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        title = _DRAFT + title if draft else title
        try:
            return _pull(self._client.write("POST", "/pulls", head=branch, base=base, title=title, body=body))
        except ForgeRefused as error:
            if error.status != 409:
                raise
            # Another account has opened it.
            self._note(self._client.pages("/pulls", state="open"))
            raise Unanswered(f"Gitea does not list the pull request of {branch} yet", RESUME) from None

    def edit(self, pull: Pull, title: str, body: str, draft: bool) -> None:
        # A person may have used another of Gitea's prefixes.
        if draft and not title.upper().startswith(("WIP:", "[WIP]")):
            title = _DRAFT + title
        self._client.write("PATCH", f"/pulls/{pull.number}", title=title, body=body)

    def merge(self, pull: Pull, method: str, subject: str, body: str) -> None:
        message = {"MergeTitleField": subject, "MergeMessageField": body}
        try:
            self._client.write("POST", f"/pulls/{pull.number}/merge", Do=method, head_commit_id=pull.tip, **message)
        except ForgeRefused as error:
            if "behind the base" in error.said:
                raise MergeBlocked("update", error.said) from None
            if _NEEDS_A_PERSON.search(error.said):
                raise MergeBlocked("person", error.said) from None
            raise

    def persons_pull(self, number: int) -> PersonsPull | None:
        raw = self._client.find(f"/pulls/{number}")
        return PersonsPull(**vars(_pull(raw)), labels=labels(raw), trusted=self._people.trusts(raw)) if raw else None

    def open_pulls(self) -> list[OpenPull]:
        listed = self._client.pages("/pulls", state="open")
        return [OpenPull(raw["number"], _branch(raw), raw["comments"], raw["updated_at"]) for raw in listed]

    def submit_review(self, pull: PersonsPull, body: str, remarks: Sequence[Remark]) -> None:
        path = f"/pulls/{pull.number}/reviews"
        # Gitea would publish that draft's remarks as a part of our review.
        if any(raw["state"] == "PENDING" and self._people.author(raw).is_ours for raw in self._client.pages(path)):
            message = f"{self._client.login} has an unfinished review of #{pull.number}"
            raise UsageError(message, "Submit or delete it. Posting then costs nothing more.")
        comments = [{"path": each.path, "new_position": each.line, "body": each.text} for each in remarks]
        self._client.write("POST", path, commit_id=pull.tip, event="COMMENT", body=body, comments=comments)

    def conversations(self, issues: Collection[int], pulls: Collection[int]) -> dict[int, Conversation]:
        found = {}
        for number in (*issues, *pulls):
            try:
                if number in pulls:
                    found[number] = read_conversation(self._client, self._people, {"number": number, "labels": None})
                else:
                    found[number] = Conversation(comments=read_comments(self._client, self._people, number))
            except ForgeRefused as error:
                if error.status != 404:
                    raise
        return found

    def own_comments(self, number: int) -> dict[int, str]:
        posts = self._client.get(f"/issues/{number}/comments")
        return {post["id"]: post["body"] for post in posts if self._people.author(post).is_ours}

    def author(self, number: int) -> str:
        post = self._client.find(f"/issues/{number}")
        return self._people.author(post).login if post else ""

    def committers(self, branch: str) -> list[str]:
        commits = self._client.get("/commits", sha=branch, stat="false", files="false", verification="false")
        return [commit["author"]["login"] for commit in commits if commit["author"]]

    def approvers(self) -> dict[str, bool]:
        """The list has a team that may only read too, where the token cannot tell."""
        users = [user for user in self._client.get("/assignees") if user["login"] != self._client.login]
        return {user["login"]: self._people.trusts({"user": user}) for user in users}

    def ci(self, commit: str) -> Snapshot:
        return read_statuses(self._client, commit)

    def _details(self, raw: Json) -> PullDetails:
        pull = _pull(raw)
        return PullDetails(
            pull,
            read_conversation(self._client, self._people, raw),
            self.ci(pull.tip) if pull.state == "open" else None,
            merge_state="clean" if raw["mergeable"] else "unknown",
            opened_at=datetime.fromisoformat(raw["created_at"]).timestamp(),
            version=raw["updated_at"],
        )

    def _of(self, branch: str) -> Iterator[Pull]:
        numbers = sorted(self._numbers.get(branch, ()), reverse=True)
        return map(_pull, filter(None, (self._client.find(f"/pulls/{number}") for number in numbers)))

    def _list_new(self) -> None:
        """Gitea's look-up by branch gives one pull request, which need not be the newest. So ours are listed once."""
        with self._lock:
            newest_first = self._client.pages("/pulls", state="all", poster=self._client.login)
            new = list(takewhile(lambda pull: pull["number"] > self._newest, newest_first))
            self._note(new)
            self._newest = max([self._newest, *(pull["number"] for pull in new)])

    def _note(self, pulls: Iterable[Json]) -> None:
        for pull in pulls:
            self._numbers.setdefault(_branch(pull), set()).add(pull["number"])


def _branch(raw: Json) -> str:
    """Nothing for a fork's. Once a branch is deleted, only the label keeps its name."""
    return raw["head"]["label"] if raw["head"]["repo_id"] == raw["base"]["repo_id"] else ""


def _pull(raw: Json) -> Pull:
    return Pull(
        number=raw["number"],
        url=raw["html_url"],
        title=raw["title"].removeprefix(_DRAFT),
        body=raw["body"],
        state="merged" if raw["merged"] else raw["state"],
        draft=raw.get("draft") or raw["title"].startswith(_DRAFT),
        base=raw["base"]["ref"],
        tip=raw["head"]["sha"],
        merge_commit=raw["merge_commit_sha"] if raw["merged"] else "",
        branch=_branch(raw),
    )
