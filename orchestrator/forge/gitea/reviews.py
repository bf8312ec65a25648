"""People's pull requests on Gitea."""

from collections.abc import Sequence

from orchestrator.core.errors import UsageError
from orchestrator.forge.gitea.client import Client, Json
from orchestrator.forge.gitea.issues import labels
from orchestrator.forge.gitea.people import People
from orchestrator.forge.pulls.persons import OpenPull, PersonsPull, Remark


class GiteaReviews:
    def __init__(self, client: Client, people: People) -> None:
        self._client, self._people = client, people

    def read(self, number: int) -> PersonsPull | None:
        if not (raw := self._client.find(f"/pulls/{number}")):
            return None
        return PersonsPull(
            number=number,
            url=raw["html_url"],
            title=raw["title"],
            body=raw["body"],
            labels=labels(raw),
            is_open=raw["state"] == "open",
            base=raw["base"]["ref"],
            branch=raw["head"]["label"],
            tip=raw["head"]["sha"],
            from_fork=_is_from_fork(raw),
            trusted=self._people.trusts(raw),
        )

    def open_pulls(self) -> list[OpenPull]:
        found = []
        for raw in self._client.pages("/pulls", state="open"):
            branch = "" if _is_from_fork(raw) else raw["head"]["label"]
            found.append(OpenPull(raw["number"], branch, raw["comments"], raw["updated_at"]))
        return found

    def submit(self, pull: PersonsPull, body: str, remarks: Sequence[Remark]) -> None:
        path = f"/pulls/{pull.number}/reviews"
        # Gitea would publish that draft's remarks as a part of our review.
        if any(raw["state"] == "PENDING" and self._people.is_ours(raw) for raw in self._client.pages(path)):
            message = f"{self._client.login} has an unfinished review of #{pull.number}"
            raise UsageError(message, "Submit or delete it. Posting then costs nothing more.")
        comments = [{"path": each.path, "new_position": each.line, "body": each.text} for each in remarks]
        self._client.write("POST", path, commit_id=pull.tip, event="COMMENT", body=body, comments=comments)


def _is_from_fork(raw: Json) -> bool:
    return bool(raw["head"]["repo_id"] != raw["base"]["repo_id"])
