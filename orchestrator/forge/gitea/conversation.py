"""What people have said on a pull request: brakes, requests for changes, review threads and approvals."""

from orchestrator.core.issues import marks
from orchestrator.forge import brakes
from orchestrator.forge.brakes import Discussion, Remark, Thread
from orchestrator.forge.gitea.client import Client, Json
from orchestrator.forge.gitea.issues import labels
from orchestrator.forge.gitea.people import People, login
from orchestrator.forge.protocol import Standing


def read_conversation(client: Client, people: People, pull: Json, our_title: str) -> Discussion:
    number = pull["number"]
    comments = client.get(f"/issues/{number}/comments")
    answered = brakes.answered_in(post["body"] for post in comments if people.is_ours(post))
    reviews = [review for review in client.pages(f"/pulls/{number}/reviews") if review["state"] != "PENDING"]
    reviews.sort(key=lambda review: review["id"])
    remarks: dict[int, list[Json]] = {
        review["id"]: client.get(f"/pulls/{number}/reviews/{review['id']}/comments") if review["comments_count"] else []
        for review in reviews
    }
    latest = {login(review): review for review in reviews if review["state"] in ("APPROVED", "REQUEST_CHANGES")}
    opinions = [review for review in latest.values() if not review["dismissed"]]
    approving = [review for review in opinions if review["state"] == "APPROVED"]
    objections = [each for each in opinions if each not in approving and (each["official"] or people.trusts(each))]
    unanswered = next((review for review in objections if str(review["id"]) not in answered), None)

    # A request for changes holds the pull request anyway, and is to be worked on.
    posts = [*comments, *approving, *(review for review in reviews if review["state"] == "COMMENT")]
    braking = [post for post in posts if brakes.opens_with_brake(post["body"]) and not marks(post["body"])]
    threads = _unresolved(people, [remark for some in remarks.values() for remark in some])
    # The title's own `WIP:` is read as a draft.
    title = our_title if pull["draft"] else pull["title"]
    return Discussion(
        brake=brakes.brake(title, our_title, labels(pull), _remarks(people, braking)),
        request=_request(unanswered, remarks) if unanswered else brakes.thread_request(threads, answered),
        awaited=brakes.awaited(list(map(login, objections)), threads, set(map(login, approving))),
        approvals=sum(review["official"] for review in approving),
    )


def _unresolved(people: People, remarks: list[Json]) -> list[Thread]:
    """Gitea's thread is all the remarks on one line, and its first says whether it is resolved."""
    by_place: dict[str, list[Json]] = {}
    for remark in sorted(remarks, key=lambda remark: remark["id"]):
        by_place.setdefault(_place(remark), []).append(remark)
    threads = [Thread(place, _remarks(people, some)) for place, some in by_place.items() if not some[0]["resolver"]]
    return [thread for thread in threads if thread.remarks]


def _remarks(people: People, posts: list[Json]) -> tuple[Remark, ...]:
    return tuple(
        Remark(post["id"], login(post), post["body"], str(post.get("pull_request_review_id", "")))
        for post in posts
        if people.trusts(post)
    )


def _request(review: Json, remarks: dict[int, list[Json]]) -> Standing:
    lines = [f"{_place(remark)}: {remark['body']}" for remark in remarks[review["id"]]]
    return brakes.change_request(str(review["id"]), login(review), review["body"], lines)


def _place(remark: Json) -> str:
    return f"{remark['path']}:{remark['position'] or remark['original_position'] or 1}"
