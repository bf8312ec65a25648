"""Reads issues with their dependencies, at two requests an issue. Gitea has no sub-issues, so texts name children."""

import re
from collections.abc import Collection

from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Brief, Comment, Issue, IssueState, Size, marks
from orchestrator.forge.backlog import selected
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client, Json
from orchestrator.forge.gitea.people import People, login
from orchestrator.forge.talk import brief_of
from orchestrator.forge.text import says_it_closes

SIZE_KEYS: dict[Size, str] = {"small": "size:small", "large": "size:large"}
"""The marks that a released version wrote in place of a label."""
# Gitea keeps no reason for closing. These are in the label sets that it offers.
_DROPPED = re.compile(r"(?:.*/)?(?:won'?t ?fix|duplicate|invalid|not planned)", re.IGNORECASE)


class Issues:
    def __init__(self, client: Client, people: People) -> None:
        self._client, self._people = client, people

    def read(self, numbers: Collection[int]) -> dict[int, Issue]:
        posts = [self._client.find(f"/issues/{number}") for number in sorted(set(numbers)) if number > 0]
        if None in posts:
            self._client.repository()  # Gitea has the same answer for a repository that is not there.
        return {post["number"]: self._issue(post) for post in posts if post}

    def post(self, number: int) -> Json:
        if not (post := self._client.find(f"/issues/{number}")):
            raise StepFailed(f"#{number} is no longer an issue of {self._client.repo}", "It was deleted.")
        return post

    def blockers(self, number: int) -> list[Json]:
        try:
            return list(self._client.pages(f"/issues/{number}/dependencies"))
        except ForgeRefused as error:
            if error.status != 404:
                raise
            return []  # The repository has turned dependencies off.

    def completed(self, references: Collection[str]) -> set[str]:
        def is_completed(reference: str) -> bool:
            # An address may have given the site's folder too.
            found = re.fullmatch(r"(?:.+/)?(\w[\w.-]*/[\w.-]+)#(\d{1,9})", reference)
            post = self._client.find(f"//repos/{found[1]}/issues/{found[2]}") if found else None
            return post is not None and _state(post) == "closed"

        return set(filter(is_completed, references))

    def brief(self, number: int) -> Brief:
        post = self.post(number)
        # This list has no pages.
        posts = [each for each in self._client.get(f"/issues/{number}/comments") if self._people.trusts(each)]
        comments = [Comment(login(each), each["body"], str(each["id"])) for each in posts]
        return brief_of(self._issue(post), comments, self._taken(post))

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        """Gitea's own filters ignore a name that they do not know, so we filter."""
        return selected(self._client.pages("/issues", state="open", type="issues"), label, milestone)

    def _taken(self, post: Json) -> str:
        assignees = [person["login"] for person in post["assignees"] or []]
        if assignees and self._client.login not in assignees:
            return f"it is assigned to {', '.join(assignees)}"
        for pull in self._client.pages("/issues", state="open", type="pulls"):
            text = f"{pull['title']}\n{pull['body']}"
            if says_it_closes(text, post["number"]) and "\nOrchestrator-Leaf: " not in pull["body"]:
                return f"{login(pull)} has an open pull request for it, #{pull['number']}"
        return ""

    def _issue(self, post: Json) -> Issue:
        number, repo = post["number"], _repo(post)
        if post["pull_request"]:
            return Issue(number, post["title"], "", _state(post), is_pull_request=True, url=post["html_url"], keys=())
        blockers = self.blockers(number)
        foreign = [each for each in blockers if _repo(each) != repo and _state(each) != "closed"]
        return Issue(
            number=number,
            title=post["title"],
            body=post["body"],
            state=_state(post),
            blocked_by=tuple(sorted(each["number"] for each in blockers if _repo(each) == repo)),
            foreign_blockers=tuple(f"{_repo(each)}#{each['number']}" for each in foreign),
            size=next((size for size, key in SIZE_KEYS.items() if key in marks(post["body"])), None),
            labels=labels(post),
            trusted=self._people.trusts(post),
            url=post["html_url"],
            keys=tuple(marks(post["body"])),
        )


def labels(post: Json) -> tuple[str, ...]:
    return tuple(label["name"] for label in post["labels"] or [])


def _repo(post: Json) -> str:
    """A blocker that this token may not see has no repository, and still blocks."""
    return str((post["repository"] or {}).get("full_name") or "private/repository").lower()


def _state(post: Json) -> IssueState:
    if post["state"] != "closed":
        return "open"
    is_dropped = not pull["merged"] if (pull := post["pull_request"]) else any(map(_DROPPED.fullmatch, labels(post)))
    return "not_planned" if is_dropped else "closed"
