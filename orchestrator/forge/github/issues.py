"""Reads issues with their native links, a hundred in one request."""

import re
from collections.abc import Collection
from urllib.parse import urlencode

from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Brief, Comment, Issue, IssueState, marks
from orchestrator.forge.backlog import selected
from orchestrator.forge.github.client import Client, Json, Paged, literal
from orchestrator.forge.github.people import AUTHOR, ROSTER, People, login
from orchestrator.forge.talk import brief_of
from orchestrator.forge.text import says_it_closes

_LINK = "number state stateReason repository { nameWithOwner }"
# The children's authors come along, so that one look at people's rights serves two levels of an epic.
_CHILDREN = Paged("Issue", "subIssues", f"{_LINK} {AUTHOR}")
_BLOCKERS = Paged("Issue", "blockedBy", _LINK)
_LABELS = Paged("Issue", "labels", "name")
_ISSUE = f"number title body url state stateReason {AUTHOR} parent {{ {_LINK} }} {_CHILDREN} {_BLOCKERS} {_LABELS}"
_ISSUE += " issueType { name }"
_EITHER = f"__typename ... on Issue {{ {_ISSUE} }} ... on PullRequest {{ number title url pullState: state }}"

_PULL = f"number state headRefName isCrossRepository {AUTHOR}"
_COMMENTS = Paged("Issue", "comments", f"fullDatabaseId body isMinimized {AUTHOR}")
_ASSIGNEES = Paged("Issue", "assignees", "login isViewer")
_LINKED = Paged("Issue", "closedByPullRequestsReferences", _PULL)
_MENTIONS = Paged(
    "Issue",
    "timelineItems",
    f"... on CrossReferencedEvent {{ isCrossRepository source {{ ... on PullRequest {{ body {_PULL} }} }} }}",
    "itemTypes: [CROSS_REFERENCED_EVENT]",
)
_AT_ONCE = 100
_LARGEST_NUMBER = 2**31 - 1
_MAY_LACK = ("NOT_FOUND", "collaborators")


class Issues:
    def __init__(self, client: Client, people: People) -> None:
        self._client, self._people = client, people

    def read(self, numbers: Collection[int]) -> dict[int, Issue]:
        wanted = sorted({n for n in numbers if 0 < n <= _LARGEST_NUMBER})
        if not wanted:
            return {}
        fields = [f"i{n}: issueOrPullRequest(number: {n}) {{ ...Either }}" for n in wanted]
        fragment = f"fragment Either on IssueOrPullRequest {{ {_EITHER} }}"
        found = self._client.batched(fields, f"nameWithOwner {ROSTER}", _MAY_LACK, fragment)
        nodes = [found[f"i{n}"] for n in wanted if found[f"i{n}"]]
        real = [node for node in nodes if node["__typename"] == "Issue"]
        children = [child for node in real for child in node["subIssues"]["nodes"] if child]
        self._people.learn([*real, *children], found)
        return {node["number"]: self._issue(node, found["nameWithOwner"]) for node in nodes}

    def completed(self, references: Collection[str]) -> set[str]:
        states = "... on Issue { state stateReason } ... on PullRequest { pullState: state }"
        fields, done = [], set()
        for reference in sorted(set(references)):
            if (found := re.fullmatch(r"([\w.-]+)/([\w.-]+)#(\d{1,9})", reference)) is not None:
                where = f"repository(owner: {literal(found[1])}, name: {literal(found[2])})"
                fields.append(
                    (reference, f"{where} {{ it: issueOrPullRequest(number: {int(found[3])}) {{ {states} }} }}")
                )
        for start in range(0, len(fields), _AT_ONCE):
            some = dict(enumerate(fields[start : start + _AT_ONCE]))
            reply = self._client.query(" ".join(f"r{n}: {f}" for n, (_, f) in some.items()), ("NOT_FOUND", "FORBIDDEN"))
            for n, (reference, _) in some.items():
                if (node := (reply[f"r{n}"] or {}).get("it")) and _state(node) == "closed":
                    done.add(reference)
        return done

    def brief(self, number: int) -> Brief:
        fields = f"__typename {_ISSUE} {_COMMENTS} {_ASSIGNEES} {_LINKED} {_MENTIONS}"
        found = self._client.repository(f"nameWithOwner {ROSTER} issue(number: {number}) {{ {fields} }}", _MAY_LACK)
        if not (node := found["issue"]):
            raise StepFailed(f"#{number} is no longer an issue of {self._client.site.repo}", "It was moved or deleted.")
        posts = [post for post in self._client.whole(_COMMENTS, node) if marks(post["body"]) or not post["isMinimized"]]
        self._people.learn([node, *posts], found)
        trusted = [post for post in posts if self._people.trusts(post)]
        comments = [Comment(login(post), post["body"], post["fullDatabaseId"]) for post in trusted]
        return brief_of(self._issue(node, found["nameWithOwner"]), comments, self._taken(node))

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        """GitHub's filters split a label at its commas and know a milestone only by number, so we filter too."""
        query = {"state": "open"} | ({"labels": label} if label and "," not in label else {})
        posts = self._client.pages(f"/issues?{urlencode(query)}")
        return selected((post for post in posts if "pull_request" not in post), label, milestone)

    def _taken(self, node: Json) -> str:
        assignees = self._client.whole(_ASSIGNEES, node)
        if assignees and not any(person["isViewer"] for person in assignees):
            return f"it is assigned to {', '.join(person['login'] for person in assignees)}"
        # GitHub links a pull request by its closing keyword only when its base is the default branch.
        mentions = [event["source"] for event in self._client.whole(_MENTIONS, node) if not event["isCrossRepository"]]
        closing = [pull for pull in mentions if pull and says_it_closes(pull["body"], node["number"])]
        for pull in [*self._client.whole(_LINKED, node), *closing]:
            is_ours = not pull["isCrossRepository"] and pull["headRefName"].startswith("orchestrator/")
            if pull["state"] == "OPEN" and not is_ours:
                return f"{login(pull)} has an open pull request for it, #{pull['number']}"
        return ""

    def _issue(self, node: Json, repo: str) -> Issue:
        if node["__typename"] == "PullRequest":
            return Issue(
                node["number"], node["title"], "", _state(node), is_pull_request=True, url=node["url"], keys=()
            )

        def here(links: list[Json]) -> tuple[int, ...]:
            return tuple(link["number"] for link in links if link["repository"]["nameWithOwner"] == repo)

        def elsewhere(links: list[Json], *states: IssueState) -> tuple[str, ...]:
            named = [(link["repository"]["nameWithOwner"], link["number"]) for link in links if _state(link) in states]
            return tuple(f"{where.lower()}#{number}" for where, number in named if where != repo)

        children, blockers = self._client.whole(_CHILDREN, node), self._client.whole(_BLOCKERS, node)
        # A blocker that this token may not see still blocks.
        hidden = ("private/repository#0",) if None in node["blockedBy"]["nodes"] else ()
        return Issue(
            number=node["number"],
            title=node["title"],
            body=node["body"],
            state=_state(node),
            parent=next(iter(here([node["parent"]] if node["parent"] else [])), None),
            children=here(children),
            blocked_by=here(blockers),
            foreign_blockers=elsewhere(blockers, "open", "not_planned") + hidden,
            foreign_children=elsewhere(children, "open"),
            labels=tuple(label["name"] for label in self._client.whole(_LABELS, node)),
            trusted=self._people.trusts(node),
            url=node["url"],
            type=(node["issueType"] or {}).get("name", ""),
            keys=tuple(marks(node["body"])),
        )


def _state(node: Json) -> IssueState:
    """A pull request that was closed unmerged, like a duplicate, did not do its work."""
    if "OPEN" in (node.get("state"), node.get("pullState")):
        return "open"
    dropped = node.get("pullState") == "CLOSED" or node.get("stateReason") in ("NOT_PLANNED", "DUPLICATE")
    return "not_planned" if dropped else "closed"
