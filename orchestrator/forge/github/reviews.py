"""People's pull requests on GitHub."""

from collections.abc import Sequence

from orchestrator.forge.github.client import Client, Paged
from orchestrator.forge.github.people import AUTHOR, People
from orchestrator.forge.pulls.persons import OpenPull, PersonsPull, Remark

_LABELS = Paged("PullRequest", "labels", "name")
_FIELDS = f"url title body state isCrossRepository baseRefName headRefName headRefOid {AUTHOR} {_LABELS}"
_LISTED = "number headRefName isCrossRepository updatedAt comments(first: 1) { totalCount }"
_OPEN = Paged("Repository", "pullRequests", _LISTED, "states: [OPEN]")


class GitHubReviews:
    def __init__(self, client: Client, people: People) -> None:
        self._client, self._people = client, people

    def read(self, number: int) -> PersonsPull | None:
        node = self._client.repository(f"pullRequest(number: {number}) {{ {_FIELDS} }}", ["NOT_FOUND"])["pullRequest"]
        if not node:
            return None
        self._people.ask_about([node])
        return PersonsPull(
            number=number,
            url=node["url"],
            title=node["title"],
            body=node["body"],
            labels=tuple(label["name"] for label in self._client.whole(_LABELS, node)),
            is_open=node["state"] == "OPEN",
            base=node["baseRefName"],
            branch=node["headRefName"],
            tip=node["headRefOid"],
            from_fork=node["isCrossRepository"],
            trusted=self._people.trusts(node),
        )

    def open_pulls(self) -> list[OpenPull]:
        found = []
        for node in self._client.whole(_OPEN, self._client.repository(str(_OPEN))):
            branch = "" if node["isCrossRepository"] else node["headRefName"]
            found.append(OpenPull(node["number"], branch, node["comments"]["totalCount"], node["updatedAt"]))
        return found

    def submit(self, pull: PersonsPull, body: str, remarks: Sequence[Remark]) -> None:
        comments = [{"path": each.path, "line": each.line, "side": "RIGHT", "body": each.text} for each in remarks]
        review = {"commit_id": pull.tip, "event": "COMMENT", "body": body, "comments": comments}
        self._client.write("POST", f"/pulls/{pull.number}/reviews", review)
