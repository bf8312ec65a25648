"""What stands between an open pull request and its target, once its branch is known to hold only our change."""

import time
from dataclasses import replace
from functools import partial

from orchestrator.forge.blame import OUTDATED, Bases, Blame
from orchestrator.forge.ci import CiVerdict, judge
from orchestrator.forge.gitea.client import Client, Json
from orchestrator.forge.gitea.conversation import read_conversation
from orchestrator.forge.gitea.people import People
from orchestrator.forge.gitea.rules import Rules
from orchestrator.forge.gitea.statuses import read_statuses
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.stopwatch import Stopwatch
from orchestrator.git.repository import Git

# Gitea's `mergeable` is false both while it looks and for a conflict. After this long it is taken for a conflict.
_LOOKS_FOR_S = 120
# A rule may be lifted without any change to the pull request, so a refused merge is tried again after this long.
_BLOCKED_FOR_S = 300


class Waiting:
    def __init__(self, client: Client, people: People, git: Git, memos: Memos) -> None:
        self._client, self._people, self._git = client, people, git
        self._watch = Stopwatch(client.settings.check_timeout_s)
        self._blame = Blame(memos, partial(read_statuses, client), client.settings.poll_s)
        self._blocked: dict[tuple[str, str], tuple[str, float]] = {}

    def note_block(self, pull: Json, said: str) -> None:
        """Gitea refused the merge by a rule that only a person can meet."""
        self._blocked[_version(pull)] = said, time.monotonic() + _BLOCKED_FOR_S

    def standing(self, proposal: Proposal, pull: Json, rules: Rules, head: str) -> Standing:
        """Raises `SetupFault` for a red check that is not the leaf's fault."""
        url, tip, target = pull["html_url"], pull["head"]["sha"], pull["base"]["ref"]
        said = read_conversation(self._client, self._people, pull, proposal.title)
        if said.brake:
            return Standing("approval", f"{url} {said.brake}")
        if said.request:
            return said.request
        snapshot = read_statuses(self._client, tip)
        reported = [check.name for check in snapshot.checks]
        ci = judge(snapshot, rules.demands(reported, self._client.settings.ignore_checks), {})
        if ci.failed:
            excuse = self._blame.excuse(
                proposal.branch, tip, ci.failed, Bases(tip, head, self._git.merge_base(tip, head))
            )
            if not excuse:
                return Standing("red", "\n\n".join(f"{check.heading}\n{check.summary}" for check in ci.failed))
            if excuse.fault:
                raise excuse.fault
            if not excuse.awaited:
                return Standing("behind", f"{url} {OUTDATED}")
            ci = replace(ci, running=(*ci.running, excuse.awaited))
        # Past a pattern, more statuses may appear that it matches.
        is_early = self._watch.waited_s(tip, "start") < self._client.settings.check_grace_s and not (
            ci.conclusive and set(rules.statuses) <= set(reported)
        )
        person = "is a draft" if pull["draft"] else said.awaited
        person = person or ("needs an approval" if said.approvals < rules.approvals else self._block(pull))
        behind = self._behind(pull, rules, head)
        if person or behind:
            self._watch.reset_checks(tip)
            return Standing("approval", f"{url} {person}") if person else Standing("behind", f"{url} {behind} {target}")
        return self._unfinished(pull, ci, is_early) or Standing("clear")

    def _block(self, pull: Json) -> str:
        said, until = self._blocked.get(_version(pull), ("", 0))
        return f"is blocked by a rule: {said}" if time.monotonic() < until else ""

    def _behind(self, pull: Json, rules: Rules, head: str) -> str:
        tip = pull["head"]["sha"]
        if self._git.is_ancestor(head, tip):
            return ""
        is_stuck = not (pull["mergeable"] or pull["draft"]) and self._watch.waited_s(tip, head) > _LOOKS_FOR_S
        if is_stuck or self._git.merge(head, tip).conflicts:
            return "conflicts with"
        return "is behind" if rules.up_to_date else ""

    def _unfinished(self, pull: Json, ci: CiVerdict, is_early: bool) -> Standing | None:
        url, tip = pull["html_url"], pull["head"]["sha"]
        unfinished = ci.unfinished + ["Gitea has not worked out whether it can be merged"] * (not pull["mergeable"])
        if not unfinished:
            self._watch.reset_checks(tip)
            return Standing("pending", f"on {url}, checks may still appear") if is_early else None
        return self._watch.waiting_for_checks(url, tip, unfinished)


def _version(pull: Json) -> tuple[str, str]:
    return pull["head"]["sha"], pull["updated_at"]
