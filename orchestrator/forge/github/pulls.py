"""Finds, opens and rewords our pull requests. Each is looked for before every try, so none is opened twice."""

import time
from collections.abc import Callable, Collection

from orchestrator.forge.failures import RESUME, ForgeRefused, Unanswered
from orchestrator.forge.github.client import Client, Json, Paged, literal
from orchestrator.forge.memo import Memos

_FIELDS = "id number url title body state isDraft isCrossRepository baseRefName headRefOid mergeCommit { oid }"
NOT_READY = "[not ready] "
"""Starts the title where the repository's plan has no drafts."""


def is_ours(pull: Json) -> bool:
    return not pull["isCrossRepository"] and bool(pull["headRefName"].startswith("orchestrator/"))


def _last_merged(pulls: list[Json]) -> Json | None:
    merged = [pull for pull in pulls if pull["state"] == "MERGED" and pull["mergeCommit"]]
    return max(
        (pull for pull in merged if not pull["isCrossRepository"]), key=lambda pull: pull["number"], default=None
    )


class Pulls:
    def __init__(self, client: Client, memos: Memos) -> None:
        self._client, self._memos = client, memos
        self.opened_at: dict[int, float] = {}
        """By the monotonic clock, for those that this process opened."""

    def find(self, branch: str, base: str) -> Json | None:
        """The open pull request from a branch of this repository, else its latest that was opened for this base."""
        listing = Paged("Repository", "pullRequests", _FIELDS, f"headRefName: {literal(branch)}")
        pulls = self._client.whole(listing, self._client.repository(str(listing)))
        here = [pull for pull in pulls if not pull["isCrossRepository"]]
        if self._memos.read(branch).get("base") == base:
            # The last one was opened for this base, whichever a person has given it since.
            return max(here, key=lambda pull: (pull["state"] == "OPEN", pull["number"]), default=None)
        here = [pull for pull in here if pull["state"] == "OPEN" or pull["baseRefName"] == base]
        return max(here, key=lambda p: (p["state"] == "OPEN", p["baseRefName"] == base, p["number"]), default=None)

    def still_open(self, branches: Collection[str]) -> dict[str, str]:
        """The address of the open pull request of each of these branches that has one."""
        aliases = {f"b{n}": branch for n, branch in enumerate(branches)}
        nodes = "{ nodes { url state isCrossRepository } }"
        found = self._client.batched(
            [f"{alias}: pullRequests(headRefName: {literal(b)}, last: 20) {nodes}" for alias, b in aliases.items()]
        )
        return {
            branch: pull["url"]
            for alias, branch in aliases.items()
            for pull in found[alias]["nodes"]
            if pull["state"] == "OPEN" and not pull["isCrossRepository"]
        }

    def merge_commits(self, leaves: Collection[int]) -> dict[int, str]:
        """The commit that merged the last pull request of each of these leaves, unless a revert of ours came later."""
        reply = self._client.batched(
            [
                f"{kind}{leaf}: pullRequests(headRefName: {literal(f'orchestrator/{kind}-{leaf}')}, first: 20)"
                " { nodes { number state isCrossRepository mergeCommit { oid } } }"
                for leaf in sorted(leaves)
                for kind in ("leaf", "revert")
            ]
        )
        found = {}
        for leaf in leaves:
            landing, revert = (_last_merged(reply[f"{kind}{leaf}"]["nodes"]) for kind in ("leaf", "revert"))
            if landing and not (revert and revert["number"] > landing["number"]):
                found[leaf] = landing["mergeCommit"]["oid"]
        return found

    def offer(
        self, branch: str, base: str, title: str, body: str, draft: bool, is_past: Callable[[Json], bool]
    ) -> Json:
        """The pull request, open and with this text, unless a person closed or merged it and that is not past."""

        def attempt() -> Json:
            pull = self.find(branch, base)
            if not pull or is_past(pull):
                self._memos.forget(branch)
                self._memos.update(branch, title=title)
                pull = self._open({"head": branch, "base": base, "title": title, "body": body, "draft": draft})
                self._memos.update(branch, base=base)
                return pull
            if pull["state"] == "OPEN":
                if pull["baseRefName"] == base:
                    self._memos.update(branch, base=base)
                self._reword(pull, self._title(branch, pull, title), body, draft)
            return pull

        return self._client.retrying(attempt)

    def corrected_title(self, branch: str, pull: Json) -> str:
        """Its title, if that is known not to be the one that we gave it."""
        title, memo = str(pull["title"].removeprefix(NOT_READY)), self._memos.read(branch)
        return "" if title in (memo.get("title", title), memo.get("former_title")) else title

    def _title(self, branch: str, pull: Json, ours: str) -> str:
        """A title is changed only while it is known to be our own."""
        shown = str(pull["title"].removeprefix(NOT_READY))
        if shown != ours and (self.corrected_title(branch, pull) or "title" not in self._memos.read(branch)):
            return shown
        self._memos.update(branch, title=ours, former_title=shown)
        return ours

    def _open(self, fields: Json) -> Json:
        try:
            made = self._client.write("POST", "/pulls", fields)
        except ForgeRefused as error:
            if fields["draft"] and "draft" in error.said.lower():
                return self._open(fields | {"draft": False, "title": NOT_READY + fields["title"]})
            if "already exists" in error.said:
                raise Unanswered(f"GitHub does not list the pull request of {fields['head']} yet", RESUME) from None
            raise
        self.opened_at[made["number"]] = time.monotonic()
        return {"number": made["number"], "url": made["html_url"], "state": "OPEN"}

    def _reword(self, pull: Json, title: str, body: str, draft: bool) -> None:
        if draft and not pull["isDraft"] and (pull["title"].startswith(NOT_READY) or not self._to_draft(pull)):
            title = NOT_READY + title
        if (pull["title"], pull["body"]) != (title, body):
            self._client.write("PATCH", f"/pulls/{pull['number']}", {"title": title, "body": body})
        if pull["isDraft"] and not draft:
            self._client.mutate("markPullRequestReadyForReview", pullRequestId=pull["id"])

    def _to_draft(self, pull: Json) -> bool:
        try:
            self._client.mutate("convertPullRequestToDraft", pullRequestId=pull["id"])
        except ForgeRefused:
            return False
        return True
