"""Translates what people have said on a pull request or an issue."""

from collections.abc import Collection

from orchestrator.forge.github.client import Client, Paged
from orchestrator.forge.github.people import AUTHOR, People, author
from orchestrator.forge.pulls.values import Conversation, Opinion, Post, Review, Thread
from orchestrator.forge.rest import Json

_POST = f"fullDatabaseId body createdAt lastEditedAt {AUTHOR}"
_REVIEW = f"state authorCanPushToRepository {_POST}"
_OPINIONATED = Paged("PullRequest", "latestOpinionatedReviews", _REVIEW)
_SUBMITTED = Paged("PullRequest", "reviews", _REVIEW, "states: [COMMENTED APPROVED CHANGES_REQUESTED DISMISSED]")
_COMMENTS = Paged("PullRequest", "comments", _POST)
ON_ISSUE = Paged("Issue", "comments", _POST)
LABELS = Paged("PullRequest", "labels", "name")
_IN_THREAD = Paged("PullRequestReviewThread", "comments", f"{_POST} pullRequestReview {{ fullDatabaseId }}")
_THREAD = "isResolved resolvedBy { login } path line originalLine startLine"
# GitHub charges for every thread that a page could hold, since each has a list of its own.
_THREADS = Paged("PullRequest", "reviewThreads", f"{_THREAD} {_IN_THREAD}", first=10)
FIELDS = f"{_OPINIONATED} {_SUBMITTED} {_COMMENTS} {LABELS} {_THREADS} reviewRequests(first: 1) {{ totalCount }}"
_OPINIONS: dict[str, Opinion] = {"APPROVED": "approves", "CHANGES_REQUESTED": "objects", "COMMENTED": "comments"}

# As in `polling`, so many pull requests stay within GitHub's limit on nodes.
_AT_ONCE = 25


def read_conversations(
    client: Client, people: People, issues: Collection[int], pulls: Collection[int]
) -> dict[int, Conversation]:
    fields = [f"n{number}: issue(number: {number}) {{ {ON_ISSUE} }}" for number in issues]
    fields += [f"n{number}: pullRequest(number: {number}) {{ {FIELDS} }}" for number in pulls]
    found = client.batched(fields, lacking=["NOT_FOUND"], at_once=_AT_ONCE if len(pulls) > _AT_ONCE else 100)
    comments = {number: client.whole(ON_ISSUE, node) for number in issues if (node := found[f"n{number}"])}
    people.ask_about([raw for some in comments.values() for raw in some])
    on_issues = {n: Conversation(comments=tuple(post_of(people, raw) for raw in some)) for n, some in comments.items()}
    return on_issues | {n: read_conversation(client, people, found[f"n{n}"]) for n in pulls if found[f"n{n}"]}


def read_conversation(client: Client, people: People, pull: Json) -> Conversation:
    comments = client.whole(_COMMENTS, pull)
    reviews = client.whole(_OPINIONATED, pull)
    latest = {raw["fullDatabaseId"] for raw in reviews}
    reviews += [raw for raw in client.whole(_SUBMITTED, pull) if raw["fullDatabaseId"] not in latest]
    threads = [(thread, client.whole(_IN_THREAD, thread)) for thread in client.whole(_THREADS, pull)]
    people.ask_about([*comments, *reviews, *(remark for _, remarks in threads for remark in remarks)])

    def post(raw: Json) -> Post:
        return post_of(people, raw)

    def review(raw: Json) -> Review:
        opinion = _OPINIONS.get(raw["state"], "dismissed")
        if raw["fullDatabaseId"] not in latest:
            opinion = "comments" if opinion in ("comments", "approves") else "replaced"
        return Review(post(raw), opinion, raw["authorCanPushToRepository"])

    def thread(raw: Json, remarks: list[Json]) -> Thread:
        line = raw["line"] or raw["originalLine"] or 1
        resolver = raw["resolvedBy"]["login"] if raw["resolvedBy"] else ""
        return Thread(raw["path"], line, tuple(map(post, remarks)), raw["isResolved"], raw["startLine"], resolver)

    return Conversation(
        labels=tuple(label["name"] for label in client.whole(LABELS, pull)),
        comments=tuple(map(post, comments)),
        reviews=tuple(map(review, reviews)),
        threads=tuple(thread(*each) for each in threads),
        has_reviewer=pull["reviewRequests"]["totalCount"] > 0,
    )


def post_of(people: People, raw: Json) -> Post:
    review = raw.get("pullRequestReview")
    return Post(
        int(raw["fullDatabaseId"]),
        author(raw).login,
        raw["body"],
        trusted=people.trusts(raw),
        is_ours=raw["viewerDidAuthor"],
        review=int(review["fullDatabaseId"]) if review else None,
        at=raw["createdAt"],
        edited=raw["lastEditedAt"] is not None,
    )
