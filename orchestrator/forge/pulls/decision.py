"""Whether a pull request may be merged, and if not, what stands in its way. Pure, and the same on every forge.

The pull request is open, goes to the target or to its footing, and its branch holds only our change.
"""

from dataclasses import dataclass
from typing import Literal

from orchestrator.core.settings import ForgeSettings
from orchestrator.forge.protocol import Standing
from orchestrator.forge.pulls.ci import CiVerdict, Snapshot
from orchestrator.forge.pulls.discussion import Discussion
from orchestrator.forge.pulls.values import PullDetails, Removal, Rules

# Gitea has one word for "still looking" and for a conflict. After this long, a push is the way to an answer.
_UNSURE_FOR_S = 120

Step = Literal["leave queue", "examine checks", "examine drop", "ask reviewer"]
Wait = Literal["checks", "unblocking"]


@dataclass(frozen=True)
class Cause:
    """What came of examining red checks. With nothing set, none of them explains anything."""

    log: str = ""
    """They failed for good, by the leaf's own fault."""
    outdated: bool = False
    """The cause lay outside the leaf and may be gone, so CI must judge a new commit."""
    awaited: tuple[str, ...] = ()
    """They run again, or still run on the target."""


@dataclass(frozen=True, kw_only=True)
class Situation:
    details: PullDetails
    rules: Rules
    settings: ForgeSettings
    said: Discussion
    ci: CiVerdict
    current: bool
    """The branch contains the target's head."""
    conflicts: bool
    open_s: float
    pushed_s: float
    """How long CI has had to start on this commit in this pull request."""
    unsure_s: float = 0
    """How long its merge state has been unknown."""
    waiting_for: Wait | None = None
    waited_s: float = 0
    """How long the earlier decisions on this commit have all been waiting for that."""
    drop: Removal | None = None
    """A person took this commit out of the merge queue, or it failed there twice."""
    refusal: str = ""
    """The rule for which the forge has just refused to merge it."""
    cause: Cause | None = None
    is_stacked: bool = False

    @property
    def url(self) -> str:
        return self.details.pull.url

    @property
    def snapshot(self) -> Snapshot:
        return self.details.ci or Snapshot()

    def waited(self, wait: Wait) -> float:
        return self.waited_s if self.waiting_for == wait else 0


@dataclass(frozen=True)
class Decision:
    standing: Standing
    step: Step | None = None
    """What the flow does now. After it has examined something, it asks again with the `Cause`."""
    wait: Wait | None = None
    """What the flow times. Checks may not even start on a draft or a conflict, so only when they alone are left."""


def decide(now: Situation) -> Decision:
    by_people = (_in_queue, _commanded, _braked, _dropped, _requested)
    for obstacle in (*by_people, _stacked, _red, _person, _behind, _unfinished, _blocked):
        if decision := obstacle(now):
            return decision
    return Decision(Standing("clear"))


def _in_queue(now: Situation) -> Decision | None:
    if not now.details.in_queue:
        return None
    if now.said.brake or now.said.request or now.said.commanded:
        leaving = Standing("pending", f"{now.url} is leaving the merge queue, because a person objects")
        return Decision(leaving, "leave queue")
    return Decision(Standing("pending", f"{now.url} is in the merge queue"))


def _commanded(now: Situation) -> Decision | None:
    if not now.said.commanded:
        return None
    return Decision(Standing("pending", f"{now.url} has a command that waits", commanded=True))


def _braked(now: Situation) -> Decision | None:
    return Decision(Standing("approval", f"{now.url} {now.said.brake}")) if now.said.brake else None


def _dropped(now: Situation) -> Decision | None:
    drop, cause = now.drop, now.cause or Cause()
    if not drop or (now.conflicts and not drop.by_person):
        return None
    dropped = f"{now.url} was taken out of the merge queue ({drop.reason})"
    if drop.commit and not drop.by_person and not now.cause:
        return Decision(Standing("pending", dropped), "examine drop")
    if cause.outdated:
        return Decision(Standing("behind", dropped))
    if cause.log:
        return Decision(Standing("red", f"{dropped}, twice.\n\n{cause.log}"))
    if cause.awaited:
        return _waiting_for_checks(now, [f"`{name}` has not finished" for name in cause.awaited])
    # With no failed check, as after a time-out, an agent would have nothing to go on.
    return Decision(Standing("refused", f"{dropped}; `replay` puts it back"))


def _requested(now: Situation) -> Decision | None:
    return Decision(now.said.request) if now.said.request else None


def _stacked(now: Situation) -> Decision | None:
    """Its checks may be red through a leaf under it, or not run at all. They count once it goes to the target."""
    if not now.is_stacked:
        return None
    return _person(now) or Decision(Standing("pending", f"{now.url} needs nothing more for now"))


def _red(now: Situation) -> Decision | None:
    if now.details.ci is None:
        return Decision(Standing("pending", f"{now.url} does not show the last push yet"))
    if now.cause and now.cause.log:
        return Decision(Standing("red", now.cause.log))
    if now.cause and now.cause.outdated:
        why = "failed a check for a cause outside the leaf, so CI must judge it anew"
        return Decision(Standing("behind", f"{now.url} {why}"))
    if now.ci.failed and not (now.cause and now.cause.awaited):
        return Decision(Standing("pending", f"on {now.url}, a check has failed"), "examine checks")
    return None


def _person(now: Situation) -> Decision | None:
    details = now.details
    if details.pull.draft:
        why = "is a draft"
    elif now.said.awaited:
        why = now.said.awaited
    elif details.review_state == "objected":
        why = "waits for its reviewers to look again"
    elif _lacks_approval(now):
        lacking = Standing("approval", f"{now.url} needs an approval")
        return Decision(lacking, None if details.conversation.has_reviewer else "ask reviewer")
    elif now.ci.held:
        why = f"needs a person to let `{now.ci.held[0]}` run"
    elif now.refusal:
        why = f"is blocked by a rule: {now.refusal}"
    else:
        return None
    return Decision(Standing("approval", f"{now.url} {why}"))


def _lacks_approval(now: Situation) -> bool:
    if now.details.review_state:
        return now.details.review_state == "lacking"
    return now.said.approvals < now.rules.approvals


def _behind(now: Situation) -> Decision | None:
    if now.conflicts:
        return Decision(Standing("behind", f"{now.url} conflicts with {now.rules.branch}"))
    by_rule = now.rules.up_to_date and not now.rules.queue
    by_state = now.details.merge_state == "outdated" or now.unsure_s > _UNSURE_FOR_S
    if not now.current and (by_rule or by_state):
        return Decision(Standing("behind", f"{now.url} is behind {now.rules.branch}"))
    return None


def _unfinished(now: Situation) -> Decision | None:
    unfinished = _unfinished_checks(now)
    unfinished += [f"`{name}` has not finished" for name in (now.cause or Cause()).awaited]
    if now.details.merge_state in ("outdated", "unknown"):
        unfinished.append("the forge has not worked out whether it can be merged")
    if unfinished:
        return _waiting_for_checks(now, unfinished)
    # Opening a pull request starts runs even on a commit that has had some.
    had_s = now.open_s if now.ci.conclusive else now.pushed_s
    if had_s < now.settings.check_grace_s:
        return Decision(Standing("pending", f"on {now.url}, checks may still appear"))
    return None


def _unfinished_checks(now: Situation) -> list[str]:
    state, ci = now.details.merge_state, now.ci
    if now.snapshot.is_partial:
        # The forge's own word covers the checks that are hidden from us.
        if state == "clean" and not ci.running and not ci.seen.keys() & set(ci.missing):
            return []
        if state == "unstable" and not (ci.unfinished or now.rules.checks or now.settings.ignore_checks):
            return ["a check that this token cannot see has not passed"]
    if state == "blocked" and not ci.unfinished:
        return [f"`{name}`, which a rule may require, has not finished" for name in ci.optional]
    return ci.unfinished


def _waiting_for_checks(now: Situation, unfinished: list[str]) -> Decision:
    limit_s = now.settings.check_timeout_s
    if now.waited("checks") > limit_s:
        return Decision(Standing("refused", f"on {now.url}, after {limit_s:g} s, {'; '.join(unfinished)}"))
    return Decision(Standing("pending", f"on {now.url}, {'; '.join(unfinished)}"), wait="checks")


def _blocked(now: Situation) -> Decision | None:
    if now.details.merge_state != "blocked" or _may_bypass(now):
        return None
    if now.ci.cancelled and not now.cause:
        # The forge may hold a cancelled twin against it. Its twin has ended, so a second run cancels nothing.
        return Decision(Standing("pending", f"on {now.url}, a required check was cancelled"), "examine checks")
    if now.said.open_threads:
        why = f"an open conversation ({now.said.open_threads} unresolved)"
    elif now.rules.blockers:
        why = f"a rule: {' or '.join(now.rules.blockers)}"
    else:
        why = "a rule that this token cannot read"
    # The forge's word lags a little behind the last check.
    may_lag = now.waited("unblocking") < now.settings.check_grace_s
    return Decision(Standing("pending" if may_lag else "approval", f"{now.url} is blocked by {why}"), wait="unblocking")


def _may_bypass(now: Situation) -> bool:
    """A merge by bypass passes other rules too, so it is tried only when we have seen that all of them are met."""
    rules = now.rules
    if not rules.merges_by_bypass or rules.unseen_by_bypass(now.snapshot, now.settings.ignore_checks):
        return False
    if rules.names_approvers and now.details.review_state != "approved":
        return False
    return not now.said.open_threads
