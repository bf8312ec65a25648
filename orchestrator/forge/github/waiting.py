"""What stands between an open pull request and its target, once its branch is known to hold only our change."""

import time
from collections.abc import Mapping

from orchestrator.core.issues import marks
from orchestrator.core.redaction import one_line
from orchestrator.forge.github.ci import CONTEXTS, Ci
from orchestrator.forge.github.client import Client, Json, Paged
from orchestrator.forge.github.people import AUTHOR, is_named, login
from orchestrator.forge.github.posts import PULL_COMMENTS
from orchestrator.forge.github.pulls import NOT_READY
from orchestrator.forge.github.rules import Rules
from orchestrator.forge.protocol import Standing

_REVIEWS = Paged(
    "PullRequest", "latestOpinionatedReviews", f"id fullDatabaseId state body authorCanPushToRepository {AUTHOR}"
)
_REMARKS = Paged("PullRequestReview", "comments", "path line originalLine body")
FIELDS = (
    "number url title state isDraft baseRefName headRefOid mergeCommit { oid } mergeable mergeStateStatus"
    f" reviewDecision isInMergeQueue statusCheckRollup {{ {CONTEXTS} }} {_REVIEWS} {PULL_COMMENTS}"
    " timelineItems(last: 2"
    " itemTypes: [PULL_REQUEST_COMMIT HEAD_REF_FORCE_PUSHED_EVENT REMOVED_FROM_MERGE_QUEUE_EVENT])"
    " { nodes { __typename ... on RemovedFromMergeQueueEvent { reason } } }"
)


def answer_key(request: str) -> str:
    return f"answer:{request}"


class Waiting:
    def __init__(self, client: Client, pushed_at: Mapping[str, float]) -> None:
        self._client, self._pushed_at = client, pushed_at
        self._ci = Ci(client)
        self._since: dict[tuple[str, str], float] = {}

    def standing(self, pull: Json, rules: Rules, *, current: bool, conflicts: bool) -> Standing:
        """`current` says that the branch contains the target's head."""
        tip, url, settings = pull["headRefOid"], pull["url"], self._client.settings
        if pull["isInMergeQueue"]:
            return Standing("pending", f"{url} is in the merge queue")
        if reason := _thrown_out(pull):
            return Standing(
                "refused", f"{url} was taken out of the merge queue ({reason}); add it again, or push to it"
            )
        if request := self._request(pull):
            return request
        verdict = self._ci.judge(tip, pull["statusCheckRollup"], rules.checks)
        if verdict.red:
            return Standing("red", verdict.red)
        stale = pull["mergeStateStatus"] == "BEHIND" or pull["mergeable"] == "CONFLICTING"
        behind = conflicts or (not current and (stale or (bool(rules.up_to_date) and not rules.queue)))
        person = _person(pull, verdict.held)
        unfinished = [f"`{name}` has not appeared" for name in verdict.missing]
        unfinished += [f"`{name}` has not finished" for name in verdict.running]
        if stale or pull["mergeable"] == "UNKNOWN":
            unfinished.append("GitHub has not worked out whether it can be merged")
        # Checks may not even start on a draft or a conflict, so the clock runs only when they are all that is left.
        if person or behind or not unfinished:
            self._since.pop((tip, "checks"), None)
        if person:
            return Standing("approval", f"{url} {person}")
        if behind:
            return Standing("behind", f"{url} {'conflicts with' if conflicts else 'is behind'} {rules.branch}")
        if unfinished and self._waited_s(tip, "checks") > settings.check_timeout_s:
            del self._since[tip, "checks"]
            return Standing("refused", f"on {url}, after {settings.check_timeout_s:g} s, {'; '.join(unfinished)}")
        if unfinished:
            return Standing("pending", f"on {url}, {'; '.join(unfinished)}")
        age_s = time.monotonic() - self._pushed_at[tip] if tip in self._pushed_at else self._waited_s(tip, "start")
        if not rules.checks and age_s < settings.check_grace_s:
            return Standing("pending", f"on {url}, checks may still appear")
        if pull["mergeStateStatus"] == "BLOCKED" and not rules.queue:
            # GitHub's verdict lags a little behind the last check.
            may_lag = self._waited_s(tip, "blocked") < settings.check_grace_s
            why = f"{url} is blocked by a rule, such as an open conversation or an unsigned commit"
            return Standing("pending" if may_lag else "approval", why)
        return Standing("clear")

    def _waited_s(self, tip: str, what: str) -> float:
        return time.monotonic() - self._since.setdefault((tip, what), time.monotonic())

    def _request(self, pull: Json) -> Standing | None:
        """The first request for changes that we have not answered, of those that may instruct an agent."""
        pull["objections"] = objections = [
            review
            for review in self._client.whole(_REVIEWS, pull)
            if review["state"] == "CHANGES_REQUESTED"
            and (review["authorCanPushToRepository"] or is_named(self._client, review))
        ]
        posts = self._client.whole(PULL_COMMENTS, pull) if objections else []
        answered = {key for post in posts if post["viewerDidAuthor"] for key in marks(post["body"])}
        for review in objections:
            if answer_key(review["fullDatabaseId"]) not in answered:
                remarks = [
                    f"{remark['path']}:{remark['line'] or remark['originalLine'] or 1}: {remark['body']}"
                    for remark in self._client.whole(_REMARKS, review)
                ]
                text = "\n\n".join(filter(None, [f"{login(review)} asks for changes.", review["body"], *remarks]))
                return Standing("requested", text, review["fullDatabaseId"])
        return None


def _person(pull: Json, held: list[str]) -> str:
    """What only a person can do, or nothing."""
    if pull["isDraft"] or pull["title"].startswith(NOT_READY):
        return "is a draft"
    if pull["objections"] or pull["reviewDecision"] == "CHANGES_REQUESTED":
        return f"waits for {', '.join(map(login, pull['objections'])) or 'its reviewers'} to look again"
    if pull["reviewDecision"] == "REVIEW_REQUIRED":
        return "needs an approval"
    return f"needs a person to let `{held[0]}` run" if held else ""


def _thrown_out(pull: Json) -> str:
    """Why the queue has dropped this commit for good: a person said so, or it failed there twice."""
    events = pull["timelineItems"]["nodes"]
    reasons = [one_line(e["reason"] or "no reason given") if e and "reason" in e else "" for e in events]
    final = reasons and (reasons[-1].lower() == "manual" or (len(reasons) == 2 and all(reasons)))
    return reasons[-1] if final else ""
