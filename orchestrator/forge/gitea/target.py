"""A branch on Gitea that leaves land on, each through its own pull request."""

import re
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from orchestrator.core.errors import StepFailed
from orchestrator.forge.brakes import answer_key
from orchestrator.forge.branches import trailers
from orchestrator.forge.failures import ForgeRefused, Unanswered
from orchestrator.forge.gitea.client import Client, Json
from orchestrator.forge.gitea.people import People
from orchestrator.forge.gitea.posts import Posts
from orchestrator.forge.gitea.pulls import Pulls
from orchestrator.forge.gitea.remote import Remote
from orchestrator.forge.gitea.rules import Rules, read_rules
from orchestrator.forge.gitea.waiting import Waiting
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.remote_target import RemoteTarget, merge_message, standings_of
from orchestrator.forge.text import safe_body
from orchestrator.git.repository import Git

# Gitea works out a pull request's state in the background, and refuses a merge until it has.
_MERGE_TRIES = 8
_NEEDS_A_PERSON = re.compile("approvals|requested changes|review requests|protected files|dependencies", re.IGNORECASE)


class GiteaTarget(RemoteTarget[Rules]):
    _remote: Remote

    def __init__(
        self, client: Client, people: People, posts: Posts, pulls: Pulls, git: Git, base: str, name: str
    ) -> None:
        super().__init__(git, Remote(client, git), client.settings, base, name)
        self._client, self._posts, self._pulls = client, posts, pulls
        self._waiting = Waiting(client, people, git, self._memos)
        self._was_refused_as_behind = False
        self._refusals: Counter[tuple[str, str]] = Counter()

    def still_open(self, branches: Collection[str]) -> dict[str, str]:
        pulls = {branch: self._pulls.find(branch) for branch in branches}
        return {branch: pull["html_url"] for branch, pull in pulls.items() if pull and pull["state"] == "open"}

    def propose(self, proposal: Proposal) -> str:
        with self._lock:
            branch, elsewhere = proposal.branch, self._merged_elsewhere(proposal.branch)

            def is_past(pull: Json) -> bool:
                return pull["html_url"] == elsewhere or self._is_past(proposal, pull)

            pull = self._pulls.find(branch)
            is_open = pull is not None and pull["state"] == "open"
            # A push would bring a merged pull request's branch back.
            if pull and not is_open and not is_past(pull):
                return str(pull["html_url"])
            self._publish(proposal, self.head())
            if not proposal.reviewed and not is_open:
                return f"{self._client.site}/{self._client.repo}/src/branch/{branch}"
            body = safe_body(proposal.body, *trailers(proposal))
            if pull and pull["draft"]:
                self._memos.update(branch, was_draft=True)
            pull = self._pulls.offer(branch, self.name, proposal.title, body, proposal.draft, is_past)
            if proposal.draft:
                self._memos.update(branch, was_draft=True)
            return str(pull["html_url"])

    def standings(self, proposals: Sequence[Proposal]) -> dict[int, Standing]:
        with self._lock:
            pulls = {proposal.leaf: self._pull(proposal) for proposal in proposals}
            head = self.head() if proposals else ""
            return standings_of(proposals, lambda proposal: self._standing(proposal, pulls[proposal.leaf], head))

    def answer(self, proposal: Proposal, request: str, text: str) -> None:
        self._posts.comment(self._pull(proposal)["number"], answer_key(request), text)

    def land(self, proposal: Proposal, head: str, merged: str) -> None:
        with self._lock:
            pull, tree = self._pull(proposal), self._git.tree(merged)
            if self._git.merge(head, proposal.commit).tree != tree:
                return
            kind, tip = self._standing(proposal, pull, head).kind, pull["head"]["sha"]
            # Read last, so that the target has the least time to move unseen.
            if kind not in ("clear", "behind") or self.head() != head:
                return
            if kind == "clear" and self._merges_to(tree, tip, head):
                self._merge(proposal, pull, head)
            else:
                self._update(proposal, pull["html_url"], tree, tip, head)

    def withdraw(self, branch: str) -> None:
        with self._lock, suppress(StepFailed):
            pull = self._pulls.find(branch)
            # Deleting the branch would close a pull request that a person has given another base.
            if not pull or pull["base"]["ref"] == self.name:
                merged_tip = self._remote.pull_head(pull["number"]) if pull and pull["merged"] else None
                self._branches.remove(branch, merged_tip, self.head())
                self._memos.forget(branch)

    def deliver(self, title: str, body: str) -> str:
        if self.name == self._base or self._git.is_ancestor(head := self.head(), self._base_commit()):
            return ""

        def is_past(pull: Json) -> bool:
            return pull["state"] != "open" and self._remote.pull_head(pull["number"]) != head

        pull = self._pulls.offer(self.name, self._base, title, safe_body(body), False, is_past)
        todo = "Review and merge" if pull["state"] == "open" else "Reopen, review and merge"
        return "" if pull["merged"] else f"{todo} {pull['html_url']}"

    def _pull(self, proposal: Proposal) -> Json:
        if not (pull := self._pulls.find(proposal.branch)):
            self.propose(replace(proposal, reviewed=True))
            pull = self._pulls.find(proposal.branch)
        if not pull:
            raise StepFailed(f"the pull request of {proposal.branch} was deleted as soon as it was opened")
        return pull

    def _standing(self, proposal: Proposal, pull: Json, head: str) -> Standing:
        url, branch, base = pull["html_url"], proposal.branch, pull["base"]["ref"]
        if self._is_past(proposal, pull):
            return Standing("pending", f"{self.propose(proposal)} is new")
        state = "merged" if pull["merged"] else pull["state"]
        if other := self._unless_open(branch, url, state, base, pull["merge_commit_sha"] or ""):
            return other
        tip = self._remote.fetch(branch, pull["head"]["sha"])
        if other := self._unless_carried(proposal, url, tip, head):
            return other
        if pull["draft"]:
            self._memos.update(branch, was_draft=True)
        elif self._memos.read(branch).get("was_draft"):
            if self._push_for_ci(proposal, tip, head):
                self._memos.update(branch, was_draft=False)
            return Standing("pending", f"{url} has a new commit, so that CI judges it outside the draft")
        return self._renewing_ci(proposal, self._waiting.standing(proposal, pull, self._rules(), head), tip, head)

    def _merge(self, proposal: Proposal, pull: Json, head: str) -> None:
        tip = pull["head"]["sha"]
        subject, rest = merge_message(proposal, pull["number"], self._pulls.corrected_title(proposal.branch, pull))
        message = {"MergeTitleField": subject, "MergeMessageField": rest}
        try:
            self._client.write(
                "POST", f"/pulls/{pull['number']}/merge", Do=self._method(), head_commit_id=tip, **message
            )
        except (ForgeRefused, Unanswered) as error:
            self._known_rules = None
            said = error.said if isinstance(error, ForgeRefused) else ""
            if "behind the base" in said and not self._git.is_ancestor(head, tip):
                self._was_refused_as_behind = True
            elif _NEEDS_A_PERSON.search(said):
                self._waiting.note_block(pull, said)
            elif self._refusals[tip, head] + 1 >= _MERGE_TRIES:
                del self._refusals[tip, head]
                raise
            else:
                self._refusals[tip, head] += 1
                time.sleep(self._refusals[tip, head])

    def _is_past(self, proposal: Proposal, pull: Json) -> bool:
        """Whether it landed an earlier change from the same branch: before a revert, say."""
        if not (merged := pull["merged"] and pull["merge_commit_sha"]):
            return False
        return proposal.supersedes == merged or self._is_change_after(proposal, merged)

    def _read_rules(self) -> Rules:
        rules = read_rules(self._client, self.name)
        return replace(rules, up_to_date=True) if self._was_refused_as_behind else rules
