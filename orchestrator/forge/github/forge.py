"""The `Forge` on GitHub: issues with their native links, a hundred in one request. Making one requests nothing."""

import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote

from orchestrator.core.issues import Draft, Issue, IssueState, marks
from orchestrator.core.settings import Project
from orchestrator.forge.backlog import is_named
from orchestrator.forge.changes import Changes
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.adapter import GitHubAdapter
from orchestrator.forge.github.attachments import attachment
from orchestrator.forge.github.changes import changes
from orchestrator.forge.github.client import Client, Paged, literal
from orchestrator.forge.github.conversation import ON_ISSUE, post_of
from orchestrator.forge.github.examiner import GitHubExaminer
from orchestrator.forge.github.people import AUTHOR, ROSTER, People, author
from orchestrator.forge.hosted import HostedForge, IssueDetails
from orchestrator.forge.labels import Labelling
from orchestrator.forge.rest import Json
from orchestrator.forge.text import issue_body, issue_labels, safe_title, says_it_closes
from orchestrator.forge.trust import Author
from orchestrator.git.repository import Git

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
_LABEL_EVENTS = Paged(
    "Issue",
    "timelineItems",
    "... on LabeledEvent { createdAt label { name } actor { __typename login } }"
    " ... on RenamedTitleEvent { createdAt }",
    "itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]",
)
_LABELLED = f"__typename ... on Issue {{ number title body state lastEditedAt {_LABELS} {_LABEL_EVENTS} }}"
_NEWEST = Paged("Repository", "issues", f"number body {AUTHOR}", "orderBy: {field: CREATED_AT, direction: DESC}")
_REFERENCE = re.compile(r"([\w.-]+)/([\w.-]+)#(\d{1,9})")
_OURS = "orchestrator/"
_AT_ONCE = 100
_LARGEST_NUMBER = 2**31 - 1
_MAY_LACK = ("NOT_FOUND", "collaborators")
_REASONS = {"closed": "completed", "open": "reopened"}
# GitHub's own limit.
_MOST_CHILDREN = 100


class GitHubForge(HostedForge):
    _client: Client
    _people: People
    _adapter: GitHubAdapter

    def __init__(self, project: Project, git: Git) -> None:
        client = Client(project, git.remote_url(project.settings.forge.remote))
        people = People(client)
        adapter = GitHubAdapter(client, people, git)
        examiner = GitHubExaminer(client, adapter, git, project.settings)
        super().__init__(client, people, adapter, examiner, git, project.settings)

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

    def changes(self, cursor: Any) -> Changes:
        return changes(self._client, cursor)

    def ci_signs(self, pulls: Collection[int]) -> dict[int, object]:
        """A hundred cost one point, since the query has no list.

        The merge state shows the end of the required checks while others run, and of those that a token cannot see.
        """
        if not pulls:
            return {}
        rollup = "statusCheckRollup { state }" if self._adapter.reader.sees_checks("HEAD") else ""
        asked = [
            f"p{number}: pullRequest(number: {number}) {{ mergeStateStatus {rollup} }}" for number in sorted(pulls)
        ]
        reply = self._client.batched(asked, "nameWithOwner", ("NOT_FOUND",))
        signs: dict[int, object] = {}
        for number in pulls:
            node = reply[f"p{number}"]
            # Whenever the target moves, all are unknown for a while, and then many are behind.
            if node and node["mergeStateStatus"] != "UNKNOWN":
                state = node["mergeStateStatus"]
                signs[number] = (node.get("statusCheckRollup"), state == "CLEAN", state == "UNSTABLE")
        return signs

    def labelled(self, label: str) -> list[int]:
        """The oldest hundred. While they are unchanged, asking uses none of the rate limit."""
        reply = self._client.get_cached(f"/issues?state=all&labels={quote(label)}&direction=asc&per_page=100")
        return [post["number"] for post in reply.data if "pull_request" not in post]

    def attachment(self, number: int, address: str, most_bytes: int) -> bytes:
        return attachment(self._client, number, address, most_bytes)

    def unplaced_pictures(self, number: int) -> list[str]:
        """An upload is always named in a text."""
        return []

    def labellings(self, numbers: Collection[int], label: str) -> dict[int, Labelling]:
        fields = [f"i{number}: issueOrPullRequest(number: {number}) {{ ...Labelled }}" for number in sorted(numbers)]
        fragment = f"fragment Labelled on IssueOrPullRequest {{ {_LABELLED} }}"
        nodes = self._client.batched(fields, lacking=["NOT_FOUND"], fragments=fragment).values()
        issues = [node for node in nodes if node and node["__typename"] == "Issue"]
        return {node["number"]: self._who_put(label, node) for node in issues if is_named(label, *self._labels(node))}

    def is_public(self) -> bool:
        # An internal repository is open to everyone in the enterprise.
        return bool(self._client.repository("visibility")["visibility"] != "PRIVATE")

    def _who_put(self, label: str, node: Json) -> Labelling:
        events = self._client.whole(_LABEL_EVENTS, node)
        put_on = [each for each in events if "label" in each and is_named(label, each["label"]["name"])]
        if not put_on:
            return Labelling("", False, node["state"] == "OPEN")
        edits = [node["lastEditedAt"], *(each["createdAt"] for each in events if "label" not in each)]
        return self._labelling(node, {"author": put_on[-1]["actor"]}, put_on[-1]["createdAt"], filter(None, edits))

    def _labels(self, node: Json) -> tuple[str, ...]:
        return tuple(label["name"] for label in self._client.whole(_LABELS, node))

    def _filter(self, label: str | None) -> Json:
        return {"labels": label} if label and "," not in label else {}

    def _newest_first(self) -> Iterator[list[Json]]:
        return self._client.each_page(_NEWEST, self._client.repository(str(_NEWEST)))

    def _details(self, number: int) -> IssueDetails:
        client = self._client
        fields = f"__typename {_ISSUE} {ON_ISSUE} {_ASSIGNEES} {_LINKED} {_MENTIONS}"
        found = client.repository(f"nameWithOwner {ROSTER} issue(number: {number}) {{ {fields} }}", _MAY_LACK)
        if not (node := found["issue"]):
            raise client.gone(number)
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
            labels=self._labels(node),
            trusted=self._people.trusts(node),
            url=node["url"],
            type=(node["issueType"] or {}).get("name", ""),
            keys=tuple(marks(node["body"])),
        )

    def _write_state(self, issue: Issue, state: str) -> None:
        self._client.write("PATCH", f"/issues/{issue.number}", state=state, state_reason=_REASONS[state])

    def _create(self, draft: Draft) -> int:
        fields = {"title": safe_title(draft.title), "body": issue_body(draft), "labels": issue_labels(draft)}
        return int(self._client.write("POST", "/issues", **fields)["number"])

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


def _state(node: Json) -> IssueState:
    """A pull request that was closed unmerged, like a duplicate, did not do its work."""
    if "OPEN" in (node.get("state"), node.get("pullState")):
        return "open"
    dropped = node.get("pullState") == "CLOSED" or node.get("stateReason") in ("NOT_PLANNED", "DUPLICATE")
    return "not_planned" if dropped else "closed"
