"""What people have said on a pull request: brakes, requests for changes and review threads."""

from dataclasses import dataclass

from orchestrator.core.issues import marks
from orchestrator.forge import brakes
from orchestrator.forge.brakes import Remark, Thread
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
_ANSWER = "answer:"


def answer_key(request: str) -> str:
    return f"{_ANSWER}{request}"


@dataclass(frozen=True)
class Conversation:
    brake: str
    request: Standing | None
    """The first that we have not answered."""
    awaited: str
    """What a reviewer must still do, or nothing."""
    open_threads: int
    """Whoever wrote them."""


def read_conversation(client: Client, people: People, pull: Json, our_title: str) -> Conversation:
    comments = client.whole(_COMMENTS, pull)
    ours = [key for post in comments if post["viewerDidAuthor"] for key in marks(post["body"])]
    answered = {key.removeprefix(_ANSWER) for key in ours if key.startswith(_ANSWER)}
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
    # Once a thread is answered, its author's approval is as good as resolving it.
    approvers = {login(review) for review in opinions if review["state"] == "APPROVED"}
    doubting = [thread for thread in threads if thread.remarks[0].author not in approvers]
    return Conversation(
        brake=brakes.brake(pull["title"], our_title, labels, _remarks(people, braking)),
        request=_request(client, unanswered) if unanswered else brakes.thread_request(threads, answered),
        awaited=_awaited(pull, objections, doubting),
        open_threads=len(unresolved),
    )


def _remarks(people: People, posts: list[Json]) -> tuple[Remark, ...]:
    def review(post: Json) -> str:
        return str((post.get("pullRequestReview") or {}).get("fullDatabaseId", ""))

    trusted = people.trusted([post for post in posts if not post["isMinimized"]])
    return tuple(Remark(int(post["fullDatabaseId"]), login(post), post["body"], review(post)) for post in trusted)


def _request(client: Client, review: Json) -> Standing:
    remarks = [f"{_place(remark)}: {remark['body']}" for remark in client.whole(_REMARKS, review)]
    text = "\n\n".join(filter(None, [f"{login(review)} asks for changes.", review["body"], *remarks]))
    return Standing("requested", text, review["fullDatabaseId"])


def _place(remark: Json) -> str:
    return f"{remark['path']}:{remark['line'] or remark['originalLine'] or 1}"


def _awaited(pull: Json, objections: list[Json], threads: list[Thread]) -> str:
    if objections or pull["reviewDecision"] == "CHANGES_REQUESTED":
        return f"waits for {', '.join(map(login, objections)) or 'its reviewers'} to look again"
    if threads:
        return f"waits for {threads[0].remarks[0].author} to resolve the thread at {threads[0].place}"
    return "needs an approval" if pull["reviewDecision"] == "REVIEW_REQUIRED" else ""
