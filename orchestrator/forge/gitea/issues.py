"""Reads issues with their dependencies, at two requests an issue. Gitea has no sub-issues, so texts name children."""

import re
from collections.abc import Collection

from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Issue, IssueState, Size, marks
from orchestrator.forge.backlog import selected
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.gitea.conversation import labels, read_comments
from orchestrator.forge.gitea.people import People
from orchestrator.forge.hosted import HostedForge, IssueDetails
from orchestrator.forge.rest import Json
from orchestrator.forge.text import says_it_closes

SIZE_KEYS: dict[Size, str] = {"small": "size:small", "large": "size:large"}
"""The marks that a released version wrote in place of a label."""
# Gitea keeps no reason for closing. These are in the label sets that it offers.
_DROPPED = re.compile(r"(?:.*/)?(?:won'?t ?fix|duplicate|invalid|not planned)", re.IGNORECASE)


class Issues(HostedForge):
    _client: Client
    _people: People

    def issues(self, numbers: Collection[int]) -> dict[int, Issue]:
        posts = [self._client.find(f"/issues/{number}") for number in sorted(set(numbers)) if number > 0]
        if None in posts:
            self._client.about()  # Gitea has the same answer for a repository that is not there.
        return {post["number"]: self._issue(post) for post in posts if post}

    def _post(self, number: int) -> Json:
        if not (post := self._client.find(f"/issues/{number}")):
            raise StepFailed(f"#{number} is no longer an issue of {self._client.repo}", "It was deleted.")
        return post

    def _blockers(self, number: int) -> list[Json]:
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

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        """Gitea's own filters ignore a name that they do not know, so we filter."""
        return selected(self._client.pages("/issues", state="open", type="issues"), label, milestone)

    def _details(self, number: int) -> IssueDetails:
        post, author = self._post(number), self._people.author
        pulls = self._client.pages("/issues", state="open", type="pulls")
        closing = [pull for pull in pulls if says_it_closes(f"{pull['title']}\n{pull['body']}", number)]
        return IssueDetails(
            self._issue(post),
            read_comments(self._client, self._people, number),
            [author({"user": person}) for person in post["assignees"] or []],
            {pull["number"]: author(pull) for pull in closing if "\nOrchestrator-Leaf: " not in pull["body"]},
        )

    def _issue(self, post: Json) -> Issue:
        number, repo = post["number"], _repo(post)
        if post["pull_request"]:
            return Issue(number, post["title"], "", _state(post), is_pull_request=True, url=post["html_url"], keys=())
        blockers = self._blockers(number)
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


def _repo(post: Json) -> str:
    """A blocker that this token may not see has no repository, and still blocks."""
    return str((post["repository"] or {}).get("full_name") or "private/repository").lower()


def _state(post: Json) -> IssueState:
    if post["state"] != "closed":
        return "open"
    is_dropped = not pull["merged"] if (pull := post["pull_request"]) else any(map(_DROPPED.fullmatch, labels(post)))
    return "not_planned" if is_dropped else "closed"
