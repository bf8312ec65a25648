"""Reads issues with their native links, a hundred in one request."""

import re
from collections.abc import Collection

from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Issue, IssueState, marks
from orchestrator.forge.backlog import selected
from orchestrator.forge.github.client import Client, Paged, literal
from orchestrator.forge.github.conversation import ON_ISSUE, post_of
from orchestrator.forge.github.people import AUTHOR, ROSTER, People, author
from orchestrator.forge.hosted import HostedForge, IssueDetails
from orchestrator.forge.rest import Json
from orchestrator.forge.text import says_it_closes
from orchestrator.forge.trust import Author

_LINK = "number state stateReason repository { nameWithOwner }"
# The children's authors come along, so that one look at people's rights serves two levels of an epic.
_CHILDREN = Paged("Issue", "subIssues", f"{_LINK} {AUTHOR}")
_BLOCKERS = Paged("Issue", "blockedBy", _LINK)
_LABELS = Paged("Issue", "labels", "name")
_ISSUE = f"number title body url state stateReason {AUTHOR} parent {{ {_LINK} }} {_CHILDREN} {_BLOCKERS} {_LABELS}"
_ISSUE += " issueType { name }"
_EITHER = f"__typename ... on Issue {{ {_ISSUE} }} ... on PullRequest {{ number title url pullState: state }}"

_PULL = f"number state headRefName isCrossRepository {AUTHOR}"
_ASSIGNEES = Paged("Issue", "assignees", "login isViewer")
_LINKED = Paged("Issue", "closedByPullRequestsReferences", _PULL)
_MENTIONS = Paged(
    "Issue",
    "timelineItems",
    f"... on CrossReferencedEvent {{ isCrossRepository source {{ ... on PullRequest {{ body {_PULL} }} }} }}",
    "itemTypes: [CROSS_REFERENCED_EVENT]",
)
_REFERENCE = re.compile(r"([\w.-]+)/([\w.-]+)#(\d{1,9})")
_OURS = "orchestrator/"
_AT_ONCE = 100
_LARGEST_NUMBER = 2**31 - 1
_MAY_LACK = ("NOT_FOUND", "collaborators")


class Issues(HostedForge):
    _client: Client
    _people: People

    def issues(self, numbers: Collection[int]) -> dict[int, Issue]:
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
        named = list(filter(None, map(_REFERENCE.fullmatch, sorted(set(references)))))
        found: Json = {}
        fields = [
            f"r{n}: repository(owner: {literal(each[1])}, name: {literal(each[2])})"
            f" {{ it: issueOrPullRequest(number: {int(each[3])}) {{ {states} }} }}"
            for n, each in enumerate(named)
        ]
        for start in range(0, len(fields), _AT_ONCE):
            found |= self._client.query(" ".join(fields[start : start + _AT_ONCE]), ("NOT_FOUND", "FORBIDDEN"))
        nodes = {each[0]: (found[f"r{n}"] or {}).get("it") for n, each in enumerate(named)}
        return {reference for reference, node in nodes.items() if node and _state(node) == "closed"}

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        """GitHub's filters split a label at its commas and know a milestone only by number, so we filter too."""
        query = {"state": "open"} | ({"labels": label} if label and "," not in label else {})
        posts = self._client.pages("/issues", "", None, **query)
        return selected((post for post in posts if "pull_request" not in post), label, milestone)

    def _details(self, number: int) -> IssueDetails:
        client = self._client
        fields = f"__typename {_ISSUE} {ON_ISSUE} {_ASSIGNEES} {_LINKED} {_MENTIONS}"
        found = client.repository(f"nameWithOwner {ROSTER} issue(number: {number}) {{ {fields} }}", _MAY_LACK)
        if not (node := found["issue"]):
            raise StepFailed(f"#{number} is no longer an issue of {client.repo}", "It was moved or deleted.")
        posts = client.whole(ON_ISSUE, node)
        self._people.learn([node, *posts], found)
        # GitHub links a pull request by its closing keyword only when its base is the default branch.
        mentions = [event["source"] for event in client.whole(_MENTIONS, node) if not event["isCrossRepository"]]
        closing = [pull for pull in mentions if pull and says_it_closes(pull["body"], number)]
        pulls = [pull for pull in [*client.whole(_LINKED, node), *closing] if pull["state"] == "OPEN"]
        others = [pull for pull in pulls if pull["isCrossRepository"] or not pull["headRefName"].startswith(_OURS)]
        return IssueDetails(
            self._issue(node, found["nameWithOwner"]),
            tuple(post_of(self._people, post) for post in posts),
            [Author(person["login"], person["isViewer"]) for person in client.whole(_ASSIGNEES, node)],
            {pull["number"]: author(pull) for pull in others},
        )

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
