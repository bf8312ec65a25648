"""Gathers the facts for `decide`, keeps its clocks, and takes the step that it asks for."""

import time
from collections.abc import Mapping
from dataclasses import replace

from orchestrator.core.settings import ForgeSettings
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.pulls import queue
from orchestrator.forge.pulls.adapter import Adapter
from orchestrator.forge.pulls.ci import Snapshot, judge
from orchestrator.forge.pulls.decision import Situation, Wait, decide
from orchestrator.forge.pulls.discussion import discuss
from orchestrator.forge.pulls.offers import Offers
from orchestrator.forge.pulls.red_checks import RedChecks
from orchestrator.forge.pulls.values import PullDetails, Rules
from orchestrator.git.repository import Git

# A rule may be lifted without any change to the pull request, so a refused merge is tried again after this long.
_BLOCKED_FOR_S = 300


class Waiting:
    def __init__(
        self, adapter: Adapter, offers: Offers, git: Git, settings: ForgeSettings, pushed_at: Mapping[str, float]
    ) -> None:
        self._adapter, self._offers, self._git, self._settings = adapter, offers, git, settings
        self._memos, self._pushed_at = Memos(git), pushed_at
        self._red = RedChecks(adapter, git, pushed_at, settings.poll_s)
        # Each is by the commit at a branch's tip, and has a time by the monotonic clock.
        self._first_seen: dict[str, float] = {}
        self._unsure_since: dict[tuple[str, str], float] = {}
        self._waits: dict[str, tuple[Wait | None, float]] = {}
        self._refusals: dict[tuple[str, str], tuple[str, float]] = {}

    def note_refusal(self, details: PullDetails, said: str) -> None:
        """The forge refused the merge by a rule that only a person can meet."""
        self._refusals[details.pull.tip, details.version] = said, time.monotonic() + _BLOCKED_FOR_S

    def standing(self, proposal: Proposal, details: PullDetails, rules: Rules, head: str) -> Standing:
        """Raises `SetupFault` for a red check that is not the leaf's fault."""
        situation = self._situation(proposal, details, rules, head)
        decision = decide(situation)
        if decision.step == "leave queue":
            queue.take_out(self._adapter, self._memos, proposal.branch, details)
        elif decision.step == "ask reviewer":
            self._offers.ask_reviewers(proposal, details.pull, rules.approvals - situation.said.approvals)
        elif decision.step:
            cause = self._red.examine(proposal.branch, situation, decision.step, head)
            decision = decide(replace(situation, cause=cause))
        if decision.wait != situation.waiting_for:
            self._waits[details.pull.tip] = decision.wait, time.monotonic()
        return replace(decision.standing, others_threads=situation.said.others_threads)

    def _situation(self, proposal: Proposal, details: PullDetails, rules: Rules, head: str) -> Situation:
        pull, tip, now = details.pull, details.pull.tip, time.monotonic()
        watched_s = now - self._first_seen.setdefault(tip, now)
        if pull.number in self._offers.opened_at:
            open_s = now - self._offers.opened_at[pull.number]
        else:
            # Forges cut their times to whole seconds.
            open_s = max(watched_s, time.time() - details.opened_at - 1)
        pushed_s = min(open_s, now - self._pushed_at.get(tip, self._first_seen[tip]))
        if details.merge_state != "unknown" or pull.draft:
            self._unsure_since.pop((tip, head), None)
        waiting_for, since = self._waits.get(tip, (None, now))
        refusal, until = self._refusals.get((tip, details.version), ("", now))

        snapshot = details.ci or Snapshot()
        seen = self._memos.read(proposal.branch).get("seen", {}).get(tip, {})
        demands = rules.demands(snapshot, self._settings.ignore_checks)
        verdict = judge(snapshot, demands, seen, past_grace=pushed_s >= self._settings.check_grace_s)
        if verdict.seen != seen:
            self._memos.update(proposal.branch, seen={tip: verdict.seen})
        current = self._git.is_ancestor(head, tip)
        return Situation(
            details=details,
            rules=rules,
            settings=self._settings,
            said=discuss(details.conversation, pull.title, proposal.title),
            ci=verdict,
            current=current,
            conflicts=not current and bool(self._git.merge(head, tip).conflicts),
            open_s=open_s,
            pushed_s=pushed_s,
            unsure_s=now - self._unsure_since.setdefault((tip, head), now),
            waiting_for=waiting_for,
            waited_s=now - since,
            drop=queue.final_drop(self._memos, proposal.branch, details),
            refusal=refusal if now < until else "",
            is_stacked=bool(proposal.footing),
        )
