"""Translates what people have said on a pull request."""

from orchestrator.forge.github.client import Client, Json, Paged
from orchestrator.forge.github.people import AUTHOR, People, login
from orchestrator.forge.pulls.values import Conversation, Opinion, Post, Review, Thread

_POST = f"fullDatabaseId body isMinimized {AUTHOR}"
_REVIEW = f"state authorCanPushToRepository {_POST}"
_OPINIONATED = Paged("PullRequest", "latestOpinionatedReviews", _REVIEW)
_COMMENTED = Paged("PullRequest", "reviews", _REVIEW, "states: [COMMENTED]")
_COMMENTS = Paged("PullRequest", "comments", _POST)
_LABELS = Paged("PullRequest", "labels", "name")
_IN_THREAD = Paged("PullRequestReviewThread", "comments", f"{_POST} pullRequestReview {{ fullDatabaseId }}")
# GitHub charges for every thread that a page could hold, since each has a list of its own.
_THREADS = Paged("PullRequest", "reviewThreads", f"isResolved path line originalLine {_IN_THREAD}", first=10)
FIELDS = f"{_OPINIONATED} {_COMMENTED} {_COMMENTS} {_LABELS} {_THREADS} reviewRequests(first: 1) {{ totalCount }}"
_OPINIONS: dict[str, Opinion] = {"APPROVED": "approves", "CHANGES_REQUESTED": "objects", "COMMENTED": "comments"}


def read_conversation(client: Client, people: People, pull: Json) -> Conversation:
    comments = client.whole(_COMMENTS, pull)
    reviews = client.whole(_OPINIONATED, pull) + client.whole(_COMMENTED, pull)
    threads = [(thread, client.whole(_IN_THREAD, thread)) for thread in client.whole(_THREADS, pull)]
    people.ask_about([*comments, *reviews, *(remark for _, remarks in threads for remark in remarks)])

    def post(raw: Json) -> Post:
        review = raw.get("pullRequestReview")
        return Post(
            int(raw["fullDatabaseId"]),
            login(raw),
            raw["body"],
            trusted=people.trusts(raw),
            is_ours=raw["viewerDidAuthor"],
            hidden=raw["isMinimized"],
            review=int(review["fullDatabaseId"]) if review else None,
        )

    def review(raw: Json) -> Review:
        return Review(post(raw), _OPINIONS.get(raw["state"], "dismissed"), raw["authorCanPushToRepository"])

    def thread(raw: Json, remarks: list[Json]) -> Thread:
        line = raw["line"] or raw["originalLine"] or 1
        return Thread(raw["path"], line, tuple(map(post, remarks)), raw["isResolved"])

    return Conversation(
        labels=tuple(label["name"] for label in client.whole(_LABELS, pull)),
        comments=tuple(map(post, comments)),
        reviews=tuple(map(review, reviews)),
        threads=tuple(thread(*each) for each in threads),
        has_reviewer=pull["reviewRequests"]["totalCount"] > 0,
    )
