"""Writes issues on GitHub."""

from collections.abc import Callable

from orchestrator.core.issues import Draft, marks
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Paged, literal
from orchestrator.forge.github.issues import Issues
from orchestrator.forge.github.people import AUTHOR, ROSTER
from orchestrator.forge.rest import Json
from orchestrator.forge.text import issue_body, issue_labels, safe_title

_NEWEST_FIRST = "orderBy: {field: CREATED_AT, direction: DESC}"
_REASONS = {"closed": "completed", "open": "reopened"}
# GitHub's own limit.
_MOST_CHILDREN = 100


class Posts(Issues):
    _newest = 0

    def _new_keys(self) -> dict[str, int]:
        after, newest = "", self._newest
        found: dict[str, int] = {}
        while True:
            listing = Paged("Repository", "issues", f"number body {AUTHOR}", _NEWEST_FIRST).page(after)
            reply = self._client.repository(f"{ROSTER} {listing}", ["collaborators"])
            nodes, page = reply["issues"]["nodes"], reply["issues"]["pageInfo"]
            marked = [node for node in nodes if marks(node["body"])]
            self._people.learn(marked, reply)
            for node in filter(self._people.trusts, marked):
                found |= dict.fromkeys(marks(node["body"]), node["number"])
            newest = max([newest, *(node["number"] for node in nodes)])
            if not page["hasNextPage"] or nodes[-1]["number"] <= self._newest:
                self._newest = newest
                return found
            after = f"after: {literal(page['endCursor'])}"

    def _edit_body(self, number: int, change: Callable[[str], str]) -> None:
        body = self._client.numbered(number, "... on Issue { body }")["body"]
        if change(body) != body:
            self._client.write("PATCH", f"/issues/{number}", body=change(body))

    def _set_state(self, number: int, state: str) -> None:
        if self._client.numbered(number, "... on Issue { state }").get("state", state).lower() != state:
            self._client.write("PATCH", f"/issues/{number}", state=state, state_reason=_REASONS[state])

    def _create(self, draft: Draft) -> int:
        fields = {"title": safe_title(draft.title), "body": issue_body(draft), "labels": issue_labels(draft)}
        number: int = self._client.write("POST", "/issues", **fields)["number"]
        self._keys |= {key: self._keys.get(key, number) for key in (draft.key, *draft.also)}
        return number

    def _link(self, number: int, draft: Draft) -> None:
        if not (draft.parent or draft.blocked_by):
            return
        blockers = "blockedBy(first: 100) { nodes { fullDatabaseId } }"
        node = self._client.numbered(number, f"... on Issue {{ fullDatabaseId parent {{ number }} {blockers} }}")
        if draft.parent and not node["parent"]:
            parent = self._client.numbered(draft.parent, "... on Issue { subIssuesSummary { total } }")
            if parent["subIssuesSummary"]["total"] < _MOST_CHILDREN:
                self._add(f"/issues/{draft.parent}/sub_issues", {"sub_issue_id": int(node["fullDatabaseId"])})
            else:
                text = f"Part of #{draft.parent}, which has no room for another sub-issue."
                self.comment(number, "parent", text)
        linked = {blocker["fullDatabaseId"] for blocker in node["blockedBy"]["nodes"] if blocker}
        for blocker in draft.blocked_by:
            id_ = self._client.numbered(blocker, "... on Issue { fullDatabaseId }")["fullDatabaseId"]
            if id_ not in linked:
                self._add(f"/issues/{number}/dependencies/blocked_by", {"issue_id": int(id_)})

    def _add(self, path: str, link: Json) -> None:
        try:
            self._client.write("POST", path, **link)
        except ForgeRefused as error:
            if not any(words in error.said for words in ("already been taken", "duplicate sub-issues")):
                raise
