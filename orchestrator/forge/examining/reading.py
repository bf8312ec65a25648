"""Reads the facts, and changes nothing on the forge. `doctor` and `wave` both ask."""

import time
from abc import ABC, abstractmethod
from itertools import islice

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.settings import Settings
from orchestrator.forge.examining.facts import EPIC, LEAF, Access, CiSetUp, Facts
from orchestrator.forge.examining.judging import checks_of, obstacle, unattended_job
from orchestrator.forge.protocol import Check
from orchestrator.forge.pulls.adapter import Adapter
from orchestrator.forge.pulls.values import Limited
from orchestrator.forge.rest import RestClient
from orchestrator.git.repository import Git

# An idle runner asks for work this often.
_FETCH_GAP_S = 2
_ADDRESSES: dict[Limited, str] = {"author": "%ae", "committer": "%ce"}


class Examiner(ABC):
    def __init__(self, client: RestClient, adapter: Adapter, git: Git, settings: Settings) -> None:
        self._client, self._adapter, self._git, self._settings = client, adapter, git, settings

    @abstractmethod
    def _access(self) -> Access: ...

    @abstractmethod
    def _ci_set_up(self, head: str, target: str) -> CiSetUp: ...

    def examine(self, *, with_advice: bool) -> list[Check]:
        """An outage raises `Paused`."""
        facts = Facts(forge=self._client.forge, repo=self._client.repo)
        try:
            self._read_into(facts)
        except (UsageError, StepFailed) as error:
            facts.error = error.message, error.hint
        return checks_of(facts, self._settings, with_advice=with_advice)

    def _read_into(self, facts: Facts) -> None:
        settings, remote = self._settings, self._adapter.remote
        facts.access = self._access()
        if obstacle(facts.access):
            return
        head = remote.base_commit(settings.base)
        facts.in_the_way = remote.in_the_way(LEAF)
        try:
            remote.try_push(LEAF, head)
        except UsageError as error:
            facts.push_refusal = error.message
        target = self._adapter.rules(settings.base if settings.forge.target == "base" else EPIC)
        facts.leaf, facts.on_base = self._adapter.rules(LEAF), self._adapter.ci(head)
        facts.signs_commits = self._is_on("commit.gpgsign")
        limited = {rule.limits for rule in (*target.restrictions, *facts.leaf.restrictions)}
        facts.samples = {kind: self._samples(kind) for kind in limited & {"message", *_ADDRESSES}}
        facts.target = target
        facts.ci = self._ci_set_up(head, target.branch)
        # A job that waits is watched until a runner takes one, or a check fails.
        while unattended_job(facts.ci, settings.forge) and not self._has_failed(facts):
            time.sleep(_FETCH_GAP_S)
            facts.ci = self._ci_set_up(head, target.branch)

    def _has_failed(self, facts: Facts) -> bool:
        return any(check.status == "failed" for check in checks_of(facts, self._settings, with_advice=False))

    def _samples(self, kind: Limited) -> list[str]:
        """As leaves would have them. A rule on messages may be met by the issues' titles, so the newest are tried."""
        git, style = self._git, self._settings.commits
        if kind in _ADDRESSES:
            sample = git.commit(git.run("mktree"), [], "A sample")
            return [git.run("log", "-1", "--no-show-signature", f"--format={_ADDRESSES[kind]}", sample)]
        issues = (post for post in self._client.pages("/issues", state="open") if not post.get("pull_request"))
        signs_off = self._is_on("format.signoff") if style.sign_off is None else style.sign_off
        signer = f"{git.config.get('user.name')} <{git.config.get('user.email')}>"
        return [
            style.title.replace("{number}", str(issue["number"])).replace("{title}", issue["title"])
            + f"\n\nOrchestrator-Leaf: #{issue['number']}"
            + (f"\nSigned-off-by: {signer}" if signs_off else "")
            for issue in islice(issues, 100)
        ]

    def _is_on(self, key: str) -> bool:
        return (self._git.config.get(key) or "").lower() in ("true", "yes", "on", "1")
