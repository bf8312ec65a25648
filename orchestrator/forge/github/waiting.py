"""What stands between an open pull request and its target, once its branch is known to hold only our change."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from orchestrator.forge.blame import OUTDATED, Bases
from orchestrator.forge.brakes import Discussion
from orchestrator.forge.ci import CiVerdict, Demands
from orchestrator.forge.github import conversation, queue
from orchestrator.forge.github.ci import Ci
from orchestrator.forge.github.client import Client, Json
from orchestrator.forge.github.conversation import read_conversation
from orchestrator.forge.github.people import People
from orchestrator.forge.github.pulls import NOT_READY
from orchestrator.forge.github.queue import Drop, Queue
from orchestrator.forge.github.rules import Rules
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.stopwatch import Stopwatch


def pull_fragment(commit_fields: str) -> str:
    """All that landing asks of a pull request."""
    return (
        "fragment Pull on PullRequest { number url title state isDraft createdAt baseRefName headRefOid"
        f" mergeCommit {{ oid }} mergeable mergeStateStatus {conversation.FIELDS} {queue.FIELDS}"
        f" commits(last: 1) {{ nodes {{ commit {{ {commit_fields} }} }} }}"
        " readied: timelineItems(last: 1 itemTypes: [READY_FOR_REVIEW_EVENT])"
        " { nodes { ... on ReadyForReviewEvent { id } } } }"
    )


def is_draft(pull: Json) -> bool:
    return bool(pull["isDraft"] or pull["title"].startswith(NOT_READY))


@dataclass(frozen=True)
class Position:
    """Where a pull request's branch stands to the target's head."""

    current: bool
    """It contains that head."""
    conflicts: bool
    bases: Callable[[], Bases]


class Waiting:
    def __init__(
        self,
        client: Client,
        people: People,
        ci: Ci,
        merge_queue: Queue,
        pushed_at: Mapping[str, float],
        opened_at: Mapping[int, float],
    ) -> None:
        self._client, self._people, self._ci, self._queue = client, people, ci, merge_queue
        self._pushed_at, self._opened_at = pushed_at, opened_at
        self._watch = Stopwatch(client.settings.check_timeout_s)

    def standing(self, proposal: Proposal, pull: Json, rules: Rules, position: Position) -> Standing:
        """Raises `SetupFault` for a red check that is not the leaf's fault."""
        url, demands = pull["url"], rules.demands(self._client.settings.ignore_checks)
        said = read_conversation(self._client, self._people, pull, proposal.title)
        if pull["isInMergeQueue"]:
            if not (said.brake or said.request):
                return Standing("pending", f"{url} is in the merge queue")
            self._queue.take_out(proposal.branch, pull)
            return Standing("pending", f"{url} is leaving the merge queue, because a person objects")
        drop = self._queue.final_drop(proposal.branch, pull)
        if said.brake:
            return Standing("approval", f"{url} {said.brake}")
        if drop and (drop.by_person or not position.conflicts):
            return self._dropped(proposal.branch, url, drop, demands, position)
        if said.request:
            return said.request
        commit = pull["commits"]["nodes"][-1]["commit"]
        if commit["oid"] != pull["headRefOid"]:
            return Standing("pending", f"{url} does not show the last push yet")
        past_grace = self._age_s(pull, since_push=True) >= self._client.settings.check_grace_s
        outcome = self._ci.outcome(proposal.branch, commit, demands, position.bases, past_grace=past_grace)
        if outcome.fault:
            raise outcome.fault
        if outcome.red:
            return Standing("red", outcome.red)
        if outcome.outdated:
            return Standing("behind", f"{url} {OUTDATED}")
        return self._unless_red(pull, rules, position, said, outcome.verdict)

    def _dropped(self, branch: str, url: str, drop: Drop, demands: Demands, position: Position) -> Standing:
        dropped = f"{url} was taken out of the merge queue ({drop.reason})"
        if drop.commit and not drop.by_person:
            outcome = self._ci.in_queue(branch, drop.commit, demands, position.bases())
            if outcome.fault:
                raise outcome.fault
            if outcome.outdated:
                return Standing("behind", dropped)
            if outcome.red:
                return Standing("red", f"{dropped}, twice.\n\n{outcome.red}")
            if outcome.verdict.running:
                return self._watch.waiting_for_checks(url, drop.commit, outcome.verdict.unfinished)
        # With no failed check, as after a time-out, an agent would have nothing to go on.
        return Standing("refused", f"{dropped}; `replay` puts it back")

    def _unless_red(self, pull: Json, rules: Rules, position: Position, said: Discussion, ci: CiVerdict) -> Standing:
        tip, url, settings = pull["headRefOid"], pull["url"], self._client.settings
        stale = pull["mergeStateStatus"] == "BEHIND" or pull["mergeable"] == "CONFLICTING"
        must_be_current = stale or (bool(rules.up_to_date) and not rules.queue)
        behind = position.conflicts or (must_be_current and not position.current)
        person = "is a draft" if is_draft(pull) else said.awaited
        person = person or (f"needs a person to let `{ci.held[0]}` run" if ci.held else "")
        unfinished = self._unfinished(pull, rules, ci)
        if stale or pull["mergeable"] == "UNKNOWN":
            unfinished.append("GitHub has not worked out whether it can be merged")
        # Checks may not even start on a draft or a conflict, so the clock runs only when they are all that is left.
        if person or behind or not unfinished:
            self._watch.reset_checks(tip)
        is_early = self._age_s(pull, since_push=not ci.conclusive) < settings.check_grace_s
        if person:
            return Standing("approval", f"{url} {person}")
        if behind:
            return Standing("behind", f"{url} {'conflicts with' if position.conflicts else 'is behind'} {rules.branch}")
        if unfinished:
            return self._watch.waiting_for_checks(url, tip, unfinished)
        if is_early:
            return Standing("pending", f"on {url}, checks may still appear")
        if pull["mergeStateStatus"] == "BLOCKED":
            # GitHub's verdict lags a little behind the last check.
            may_lag = self._watch.waited_s(tip, "blocked") < settings.check_grace_s
            return Standing("pending" if may_lag else "approval", f"{url} is blocked by {_blocker(rules, said)}")
        return Standing("clear")

    def _unfinished(self, pull: Json, rules: Rules, ci: CiVerdict) -> list[str]:
        state, unfinished = pull["mergeStateStatus"], ci.unfinished
        if not self._ci.reader.sees_checks(pull["headRefOid"]):
            # Other Apps' check runs are hidden, but GitHub's own verdict covers them.
            if state == "CLEAN" and not ci.running and not ci.seen.keys() & set(ci.missing):
                return []
            if state == "UNSTABLE" and not (unfinished or rules.checks or self._client.settings.ignore_checks):
                return ["a check that this token cannot see has not passed"]
        if state == "BLOCKED" and not unfinished:
            return [f"`{name}`, which a rule may require, has not finished" for name in ci.optional]
        return unfinished

    def _age_s(self, pull: Json, *, since_push: bool) -> float:
        """How long CI has had to start. Opening a pull request starts runs even on a commit that has had some."""
        tip, now = pull["headRefOid"], time.monotonic()
        watched_s = self._watch.waited_s(tip, "start")
        if pull["number"] in self._opened_at:
            open_s = now - self._opened_at[pull["number"]]
        else:
            # GitHub cuts its times to whole seconds.
            open_s = max(watched_s, time.time() - datetime.fromisoformat(pull["createdAt"]).timestamp() - 1)
        pushed_s = now - self._pushed_at[tip] if tip in self._pushed_at else watched_s
        return min(open_s, pushed_s) if since_push else open_s


def _blocker(rules: Rules, said: Discussion) -> str:
    if said.open_threads:
        return f"an open conversation ({said.open_threads} unresolved)"
    return f"a rule: {' or '.join(rules.blockers)}" if rules.blockers else "a rule that this token cannot read"
