"""Finds, opens and rewords our pull requests. Each is looked for before every try, so none is opened twice."""

from collections.abc import Callable, Collection

from orchestrator.forge.github.client import RESUME, Client, Json, Paged, Refused, Unanswered, literal

_FIELDS = "id number url title body state isDraft isCrossRepository headRefOid mergeCommit { oid }"
_AT_ONCE = 100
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
    def __init__(self, client: Client) -> None:
        self._client = client

    def find(self, branch: str, base: str) -> Json | None:
        """The open pull request from a branch of this repository, else its latest."""
        between = f"headRefName: {literal(branch)} baseRefName: {literal(base)}"
        listing = Paged("Repository", "pullRequests", _FIELDS, between)
        pulls = self._client.whole(listing, self._client.repository(str(listing)))
        here = [pull for pull in pulls if not pull["isCrossRepository"]]
        return max(here, key=lambda pull: (pull["state"] == "OPEN", pull["number"]), default=None)

    def merge_commits(self, leaves: Collection[int]) -> dict[int, str]:
        """The commit that merged the last pull request of each of these leaves, unless a revert of ours came later."""
        wanted, found = sorted(leaves), {}
        for start in range(0, len(wanted), _AT_ONCE):
            some = wanted[start : start + _AT_ONCE]
            fields = [
                f"{kind}{leaf}: pullRequests(headRefName: {literal(f'orchestrator/{kind}-{leaf}')}, first: 20)"
                " { nodes { number state isCrossRepository mergeCommit { oid } } }"
                for leaf in some
                for kind in ("leaf", "revert")
            ]
            reply = self._client.repository(" ".join(fields))
            for leaf in some:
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
                return self._open({"head": branch, "base": base, "title": title, "body": body, "draft": draft})
            if pull["state"] == "OPEN":
                self._reword(pull, title, body, draft)
            return pull

        return self._client.retrying(attempt)

    def _open(self, fields: Json) -> Json:
        try:
            made = self._client.write("POST", "/pulls", fields)
        except Refused as error:
            if fields["draft"] and "draft" in error.said.lower():
                return self._open(fields | {"draft": False, "title": NOT_READY + fields["title"]})
            if "already exists" in error.said:
                raise Unanswered(f"GitHub does not list the pull request of {fields['head']} yet", RESUME) from None
            raise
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
        except Refused:
            return False
        return True
