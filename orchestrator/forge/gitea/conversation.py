"""Translates what people have said on a pull request or an issue."""

from orchestrator.forge.gitea.attachments import unplaced
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.gitea.people import People
from orchestrator.forge.pulls.values import Conversation, Opinion, Post, Review, Thread
from orchestrator.forge.rest import Json

_OPINIONS: dict[str, Opinion] = {"APPROVED": "approves", "REQUEST_CHANGES": "objects", "COMMENT": "comments"}


def read_conversation(client: Client, people: People, pull: Json) -> Conversation:
    def post(raw: Json) -> Post:
        return _post(people, raw)

    def review(raw: Json) -> Review:
        opinion = _OPINIONS[raw["state"]]
        if raw["dismissed"]:
            # A push or a later review dismisses an approval, and its text still stands.
            opinion = "dismissed" if opinion == "objects" else "comments"
        return Review(post(raw), opinion, raw["official"])

    def thread(place: tuple[str, int], remarks: list[Json]) -> Thread:
        resolver = remarks[0]["resolver"]
        return Thread(*place, tuple(map(post, remarks)), bool(resolver), resolver=resolver["login"] if resolver else "")

    path = f"/pulls/{pull['number']}/reviews"
    listed = list(client.pages(path))
    reviews = [raw for raw in listed if raw["state"] in _OPINIONS]
    remarks = [each for raw in reviews if raw["comments_count"] for each in client.get(f"{path}/{raw['id']}/comments")]
    # Gitea's thread is all the remarks on one line, and its first says whether it is resolved.
    by_place: dict[tuple[str, int], list[Json]] = {}
    for remark in sorted(remarks, key=lambda remark: remark["id"]):
        by_place.setdefault((remark["path"], remark["position"] or remark["original_position"] or 1), []).append(remark)
    return Conversation(
        labels=labels(pull),
        comments=read_comments(client, people, pull["number"]),
        reviews=tuple(map(review, reviews)),
        threads=tuple(thread(*each) for each in by_place.items()),
        has_reviewer=any(raw["state"] == "REQUEST_REVIEW" for raw in listed),
    )


def read_comments(client: Client, people: People, number: int) -> tuple[Post, ...]:
    return tuple(_post(people, raw) for raw in client.get(f"/issues/{number}/comments"))


def labels(post: Json) -> tuple[str, ...]:
    return tuple(label["name"] for label in post["labels"] or [])


def _post(people: People, raw: Json) -> Post:
    """Gitea names no edit. It moves a comment's time of update, and never shows a review's later text."""
    author = people.author(raw)
    return Post(
        raw["id"],
        author.login,
        "\n\n".join([raw["body"], *(f"![]({address})" for address in unplaced(raw))]),
        people.trusts(raw),
        author.is_ours,
        review=raw.get("pull_request_review_id"),
        at=raw.get("created_at") or raw["submitted_at"],
        edited="created_at" in raw and raw["updated_at"] != raw["created_at"],
    )
