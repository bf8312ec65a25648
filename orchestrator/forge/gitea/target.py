"""A branch on Gitea that leaves land on, each through its own pull request."""

import re
import threading
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from orchestrator.core.errors import SetupFault, StepFailed, UsageError
from orchestrator.forge.address import parse_remote
from orchestrator.forge.branches import Branches, trailers
from orchestrator.forge.failures import Unanswered
from orchestrator.forge.gitea.client import Client, Json, Refused
from orchestrator.forge.gitea.conversation import ANSWER
from orchestrator.forge.gitea.people import People
from orchestrator.forge.gitea.posts import Posts
from orchestrator.forge.gitea.pulls import Pulls
from orchestrator.forge.gitea.remote import Remote
from orchestrator.forge.gitea.rules import Rules, read_rules
from orchestrator.forge.gitea.waiting import Waiting
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.text import safe_body, safe_title
from orchestrator.workspace.git import Git

_RULES_REMEMBERED_S = 300
# Gitea works out a pull request's state in the background, and refuses a merge until it has.
_MERGE_TRIES = 8
_NEEDS_A_PERSON = re.compile("approvals|requested changes|review requests|protected files|dependencies", re.IGNORECASE)


class GiteaTarget:
    def __init__(
        self, client: Client, people: People, posts: Posts, pulls: Pulls, git: Git, base: str, name: str
    ) -> None:
        self.name, self.poll_s = name, client.settings.poll_s
        self._client, self._posts, self._pulls, self._git, self._base = client, posts, pulls, git, base
        self._remote, self._waiting = Remote(client, git), Waiting(client, people, git)
        self._branches = Branches(git, self._remote)
        self._lock = threading.RLock()
        self._known_rules: tuple[Rules, float] | None = None
        self._was_refused_as_behind = False
        self._refusals: Counter[tuple[str, str]] = Counter()

    def head(self) -> str:
        return self._remote.tip(self.name) or self._base_commit()

    def prepare(self) -> None:
        repo, remote = self._client.repo, self._client.settings.remote
        for address in map(parse_remote, {self._remote.url, self._remote.push_url}):
            if (address.repo or repo).lower() != repo.lower():
                raise UsageError(
                    f"the remote `{remote}` is {address.repo}, but pull requests are to be opened in {repo}",
                    f"Name a remote for {repo} in [forge] remote: landing from a fork is not supported.",
                )
        if not self._remote.tip(self.name):
            self._remote.push(self.name, self._base_commit(), None)
        self._method()

    def published(self, branch: str) -> str | None:
        tip = self._remote.tip(branch)
        if not tip and (other := self._remote.in_the_way(branch)):
            message = f"the branch `{other}` on Gitea is in the way of {branch}"
            raise StepFailed(message, "Rename or delete it.", refusal=f"branch {other}")
        return tip

    def still_open(self, branches: Collection[str]) -> dict[str, str]:
        pulls = {branch: self._pulls.find(branch) for branch in branches}
        return {branch: pull["html_url"] for branch, pull in pulls.items() if pull and pull["state"] == "open"}

    def propose(self, proposal: Proposal) -> str:
        with self._lock:
            branch, is_past = proposal.branch, partial(self._is_past, proposal)
            pull = self._pulls.find(branch)
            is_open = pull is not None and pull["state"] == "open"
            # A push would bring a merged pull request's branch back.
            if pull and not is_open and not is_past(pull):
                return str(pull["html_url"])
            self._branches.publish(proposal, self.head(), as_one=self._method() == "rebase")
            if not proposal.reviewed and not is_open:
                return f"{self._client.site}/{self._client.repo}/src/branch/{branch}"
            body = safe_body(proposal.body, *trailers(proposal))
            return str(self._pulls.offer(branch, self.name, proposal.title, body, proposal.draft, is_past)["html_url"])

    def standings(self, proposals: Sequence[Proposal]) -> dict[int, Standing]:
        with self._lock:
            pulls = [self._pull(proposal) for proposal in proposals]
            head = self.head() if proposals else ""
            found, faults = {}, []
            for proposal, pull in zip(proposals, pulls, strict=True):
                try:
                    found[proposal.leaf] = self._standing(proposal, pull, head)
                except SetupFault as fault:
                    found[proposal.leaf] = Standing("pending", fault.message)
                    faults.append(fault)
            # A leaf that can land goes first: it may be the one that mends the check.
            if faults and not any(standing.kind in ("clear", "merged") for standing in found.values()):
                raise faults[0]
            return found

    def answer(self, proposal: Proposal, request: str, text: str) -> None:
        self._posts.comment(self._pull(proposal)["number"], ANSWER + request, text)

    def annotate(self, branch: str, message: str, lines: Collection[str]) -> None:
        with self._lock:
            self._branches.annotate(branch, message, lines, self.head())

    def land(self, proposal: Proposal, head: str, merged: str) -> None:
        with self._lock:
            pull, tree = self._pull(proposal), self._git.tree(merged)
            if self._git.merge(head, proposal.commit).tree != tree:
                return
            kind, tip = self._standing(proposal, pull, head).kind, pull["head"]["sha"]
            # Read last, so that the target has the least time to move unseen.
            if kind not in ("clear", "behind") or self.head() != head:
                return
            as_one = self._method() == "rebase"
            shaped = not as_one or self._git.run("rev-list", tip, f"^{head}", "--") == tip
            if kind == "clear" and shaped and self._git.merge(head, tip).tree == tree:
                self._merge(proposal, pull, head)
                return
            if as_one and self._branches.is_amended(proposal.branch, tip, head, head):
                raise StepFailed(
                    f"{pull['html_url']} has people's commits, and a merge by rebase needs one commit",
                    "Squash them into one that ends with the Orchestrator trailers, or allow squash merging.",
                )
            updated = self._git.commit(tree, [head] if as_one else [tip, head], proposal.message)
            self._branches.push(proposal.branch, updated, tip, head)

    def withdraw(self, branch: str) -> None:
        with self._lock, suppress(StepFailed):
            pull = self._pulls.find(branch)
            # Deleting the branch would close a pull request that a person has given another base.
            if not pull or pull["base"]["ref"] == self.name:
                merged_tip = self._remote.pull_head(pull["number"]) if pull and pull["merged"] else None
                self._branches.remove(branch, merged_tip, self.head())
                Memos(self._git).forget(branch)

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
        if pull["merged"]:
            return Standing("merged", url, pull["merge_commit_sha"] or "")
        if pull["state"] != "open":
            return Standing("refused", f"{url} was closed; reopen it to let the leaf land")
        if base != self.name:
            return Standing("refused", f"{url} now goes to {base}; change its base back to {self.name}")
        if not self._branches.carries(self._remote.fetch(branch, pull["head"]["sha"]), proposal.commit, head):
            tip = self._branches.publish(proposal, head, as_one=self._method() == "rebase")
            if self._branches.carries(tip, proposal.commit, head):
                return Standing("pending", f"{url} does not show the last push yet")
            return Standing("amended", f"people pushed to {url}", tip, self._branches.replaced(branch, tip, head))
        return self._waiting.standing(proposal, pull, self._rules(), head)

    def _merge(self, proposal: Proposal, pull: Json, head: str) -> None:
        tip, (subject, _, rest) = pull["head"]["sha"], proposal.message.partition("\n")
        subject = safe_title(self._pulls.corrected_title(proposal.branch, pull)) or subject
        message = {"MergeTitleField": f"{subject} (#{pull['number']})", "MergeMessageField": rest.strip()}
        try:
            self._client.write(
                "POST", f"/pulls/{pull['number']}/merge", Do=self._method(), head_commit_id=tip, **message
            )
        except (Refused, Unanswered) as error:
            self._known_rules = None
            said = error.said if isinstance(error, Refused) else ""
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
        if proposal.supersedes == merged:
            return True
        if not self._git.resolve(merged) or not self._git.is_ancestor(merged, proposal.commit):
            return False
        return self._git.tree(proposal.commit) != self._git.tree(self._git.merge_base(proposal.commit, self.head()))

    def _rules(self) -> Rules:
        known = self._known_rules
        if not known or known[1] <= time.monotonic():
            known = self._known_rules = read_rules(self._client, self.name), time.monotonic() + _RULES_REMEMBERED_S
        return replace(known[0], up_to_date=True) if self._was_refused_as_behind else known[0]

    def _method(self) -> str:
        return self._rules().method(self._client.settings.merge_method)

    def _base_commit(self) -> str:
        if commit := self._remote.tip(self._base):
            return commit
        raise UsageError(
            f"the base `{self._base}` is no branch of {self._client.repo}",
            "Push it, or set `base` in the settings to the branch that work starts from.",
        )
