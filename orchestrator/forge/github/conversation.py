"""What people have said on a pull request: brakes, requests for changes and review threads."""

from orchestrator.core.issues import marks
from orchestrator.forge import brakes
from orchestrator.forge.brakes import Discussion, Remark, Thread
from orchestrator.forge.github.client import Client, Json, Paged
from orchestrator.forge.github.people import AUTHOR, People, is_named, login
from orchestrator.forge.protocol import Standing

_POST = f"fullDatabaseId body isMinimized {AUTHOR}"
_OPINIONS = Paged("PullRequest", "latestOpinionatedReviews", f"id state authorCanPushToRepository {_POST}")
_REMARKS = Paged("PullRequestReview", "comments", "path line originalLine body")
_COMMENTS = Paged("PullRequest", "comments", _POST)
_REVIEW_COMMENTS = Paged("PullRequest", "reviews", _POST, "states: [COMMENTED]")
_LABELS = Paged("PullRequest", "labels", "name")
_IN_THREAD = Paged("PullRequestReviewThread", "comments", f"{_POST} pullRequestReview {{ fullDatabaseId }}")
_THREADS = Paged("PullRequest", "reviewThreads", f"isResolved path line originalLine {_IN_THREAD}")
FIELDS = f"reviewDecision {_OPINIONS} {_COMMENTS} {_REVIEW_COMMENTS} {_LABELS} {_THREADS}"


def read_conversation(client: Client, people: People, pull: Json, our_title: str) -> Discussion:
    comments = client.whole(_COMMENTS, pull)
    answered = brakes.answered_in(post["body"] for post in comments if post["viewerDidAuthor"])
    opinions = client.whole(_OPINIONS, pull)
    posts = [*comments, *client.whole(_REVIEW_COMMENTS, pull), *opinions]
    braking = [post for post in posts if brakes.opens_with_brake(post["body"]) and not marks(post["body"])]
    # A request for changes holds the pull request anyway, and is to be worked on.
    braking = [post for post in braking if post.get("state") != "CHANGES_REQUESTED"]
    labels = [label["name"] for label in client.whole(_LABELS, pull)]

    objections = [
        review
        for review in opinions
        if review["state"] == "CHANGES_REQUESTED" and (review["authorCanPushToRepository"] or is_named(client, review))
    ]
    unanswered = next((review for review in objections if review["fullDatabaseId"] not in answered), None)
    unresolved = [thread for thread in client.whole(_THREADS, pull) if not thread["isResolved"]]
    threads = [Thread(_place(thread), _remarks(people, client.whole(_IN_THREAD, thread))) for thread in unresolved]
    threads = [thread for thread in threads if thread.remarks]
    approvers = {login(review) for review in opinions if review["state"] == "APPROVED"}
    objectors = list(map(login, objections)) or ["its reviewers"] * (pull["reviewDecision"] == "CHANGES_REQUESTED")
    approval = "needs an approval" if pull["reviewDecision"] == "REVIEW_REQUIRED" else ""
    return Discussion(
        brake=brakes.brake(pull["title"], our_title, labels, _remarks(people, braking)),
        request=_request(client, unanswered) if unanswered else brakes.thread_request(threads, answered),
        awaited=brakes.awaited(objectors, threads, approvers) or approval,
        open_threads=len(unresolved),
    )


def _remarks(people: People, posts: list[Json]) -> tuple[Remark, ...]:
    def review(post: Json) -> str:
        return str((post.get("pullRequestReview") or {}).get("fullDatabaseId", ""))

    trusted = people.trusted([post for post in posts if not post["isMinimized"]])
    return tuple(Remark(int(post["fullDatabaseId"]), login(post), post["body"], review(post)) for post in trusted)


def _request(client: Client, review: Json) -> Standing:
    remarks = [f"{_place(remark)}: {remark['body']}" for remark in client.whole(_REMARKS, review)]
    return brakes.change_request(review["fullDatabaseId"], login(review), review["body"], remarks)


def _place(remark: Json) -> str:
    return f"{remark['path']}:{remark['line'] or remark['originalLine'] or 1}"
