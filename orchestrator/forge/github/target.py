"""A branch on GitHub that leaves land on, each through its own pull request."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.forge.address import parse_remote
from orchestrator.forge.github.branches import Branches, trailers
from orchestrator.forge.github.client import Client, Json, Refused, Unanswered, literal
from orchestrator.forge.github.posts import Posts, safe_body, safe_title
from orchestrator.forge.github.pulls import Pulls, is_ours
from orchestrator.forge.github.remote import Remote
from orchestrator.forge.github.rules import Rules, read_rules
from orchestrator.forge.github.waiting import FIELDS, Waiting, answer_key
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.workspace.git import Git

# Reading the rules takes up to four requests, so this costs 48 an hour. A merge that is refused reads them again.
_RULES_REMEMBERED_S = 300
# "Base branch was modified" passes within a try or two. What is refused more often will stay refused.
_MERGE_TRIES = 5


class GitHubTarget:
    def __init__(self, client: Client, posts: Posts, git: Git, base: str, name: str) -> None:
        self.name, self.poll_s = name, client.settings.poll_s
        self._client, self._posts, self._git, self._base = client, posts, git, base
        self._remote, self._pulls = Remote(client, git), Pulls(client)
        self._branches = Branches(git, self._remote)
        self._waiting = Waiting(client, self._branches.pushed_at)
        self._lock = threading.RLock()
        self._numbers: dict[str, int] = {}
        self._known_rules: tuple[Rules, float] | None = None
        self._refusals: Counter[tuple[str, str]] = Counter()

    def head(self) -> str:
        return self._remote.tip(self.name) or self._base_commit()

    def prepare(self) -> None:
        repo, remote = self._client.site.repo, self._client.settings.remote
        for address in map(parse_remote, {self._remote.url, self._remote.push_url}):
            if address.host and (address.repo or repo).lower() != repo.lower():
                raise UsageError(
                    f"the remote `{remote}` is {address.repo}, but pull requests are to be opened in {repo}",
                    f"Name a remote for {repo} in [forge] remote: landing from a fork is not supported.",
                )
        if not self._remote.tip(self.name):
            self._remote.push(self.name, self._base_commit(), None)
        self._method()

    def published(self, branch: str) -> str | None:
        return self._remote.tip(branch)

    def propose(self, proposal: Proposal) -> str:
        with self._lock:
            head, branch = self.head(), proposal.branch
            is_past = partial(self._is_past, proposal)
            pull = self._pulls.find(branch, self.name)
            # A push would keep a closed pull request from being reopened, and bring a merged one's branch back.
            if not pull or pull["state"] == "OPEN" or is_past(pull):
                self._branches.publish(proposal, head, as_one=self._method() == "rebase")
                text = safe_title(proposal.title), safe_body(proposal.body, *trailers(proposal))
                pull = self._pulls.offer(branch, self.name, *text, proposal.draft, is_past)
            self._numbers[branch] = pull["number"]
            return str(pull["url"])

    def standings(self, proposals: Sequence[Proposal]) -> dict[int, Standing]:
        with self._lock:
            head, seen = self._look(proposals) if proposals else ("", {})
            return {proposal.leaf: self._standing(proposal, seen[proposal.leaf], head) for proposal in proposals}

    def answer(self, proposal: Proposal, request: str, text: str) -> None:
        self._posts.comment(self._number(proposal), answer_key(request), text)

    def annotate(self, branch: str, message: str, lines: Collection[str]) -> None:
        with self._lock:
            self._branches.annotate(branch, message, lines, self.head())

    def land(self, proposal: Proposal, head: str, merged: str) -> None:
        with self._lock:
            now, seen = self._look([proposal])
            pull, tree = seen[proposal.leaf], self._git.tree(merged)
            kind, tip = self._standing(proposal, pull, now).kind, pull["headRefOid"]
            if now != head or kind not in ("clear", "behind") or self._git.merge(head, proposal.commit).tree != tree:
                return
            as_one = self._method() == "rebase"
            shaped = not as_one or self._git.run("rev-list", tip, f"^{head}", "--") == tip
            if kind == "clear" and shaped and self._git.merge(head, tip).tree == tree:
                self._merge(proposal, pull, head)
                return
            if as_one and self._branches.is_amended(proposal.branch, tip, head, head):
                raise StepFailed(
                    f"{pull['url']} has people's commits, and {self.name} is merged by rebase, which needs one commit",
                    "Squash them into one that ends with the Orchestrator trailers, or allow squash merging.",
                )
            updated = self._git.commit(tree, [head] if as_one else [tip, head], proposal.message)
            self._branches.push(proposal.branch, updated, tip, head)

    def withdraw(self, branch: str) -> None:
        with self._lock, suppress(StepFailed):
            pull = self._pulls.find(branch, self.name)
            merged_tip = pull["headRefOid"] if pull and pull["state"] == "MERGED" else None
            self._numbers.pop(branch, None)
            self._branches.remove(branch, merged_tip, self.head())

    def deliver(self, title: str, body: str) -> str:
        if self.name == self._base or self._git.is_ancestor(head := self.head(), self._base_commit()):
            return ""

        def is_past(pull: Json) -> bool:
            return bool(pull["state"] != "OPEN" and pull["headRefOid"] != head)

        pull = self._pulls.offer(self.name, self._base, safe_title(title), safe_body(body), False, is_past)
        todo = {"OPEN": f"Review and merge {pull['url']}", "CLOSED": f"Reopen, review and merge {pull['url']}"}
        return todo.get(pull["state"], "")

    def _look(self, proposals: Sequence[Proposal]) -> tuple[str, dict[int, Json]]:
        """The target's head and these pull requests, in one request."""
        pulls = " ".join(f"p{p.leaf}: pullRequest(number: {self._number(p)}) {{ ...Pull }}" for p in proposals)
        found = self._client.repository(
            f"{pulls} ref(qualifiedName: {literal(f'refs/heads/{self.name}')}) {{ target {{ oid }} }}"
            f" mergeQueue(branch: {literal(self.name)})"
            " { entries(first: 100) { nodes { pullRequest { headRefName isCrossRepository } } } }",
            fragments=f"fragment Pull on PullRequest {{ {FIELDS} }}",
        )
        head = self._remote.fetch(self.name, found["ref"]["target"]["oid"]) if found["ref"] else self.head()
        entries = found["mergeQueue"]["entries"]["nodes"] if found["mergeQueue"] else []
        busy = any(entry and entry["pullRequest"] and is_ours(entry["pullRequest"]) for entry in entries)
        return head, {p.leaf: found[f"p{p.leaf}"] | {"queueBusy": busy} for p in proposals}

    def _standing(self, proposal: Proposal, pull: Json, head: str) -> Standing:
        url, branch, commit = pull["url"], proposal.branch, proposal.commit
        if self._is_past(proposal, pull):
            return Standing("pending", f"{self.propose(proposal)} is new")
        if pull["state"] == "MERGED":
            return Standing("merged", url, (pull["mergeCommit"] or {}).get("oid", ""))
        if pull["state"] == "CLOSED":
            return Standing("refused", f"{url} was closed; reopen it to let the leaf land")
        if pull["baseRefName"] != self.name:
            return Standing("refused", f"{url} now goes to {pull['baseRefName']}; change its base back to {self.name}")
        tip = self._remote.fetch(branch, pull["headRefOid"])
        if not self._branches.carries(tip, commit, head):
            # Either people added to it, or GitHub does not show our last push yet.
            tip = self._branches.publish(proposal, head, as_one=self._method() == "rebase")
            if self._branches.carries(tip, commit, head):
                return Standing("pending", f"{url} does not show the last push yet")
            return Standing("amended", f"people pushed to {url}", tip, self._branches.replaced(branch, tip, head))
        current = self._git.is_ancestor(head, tip)
        conflicts = not current and bool(self._git.merge(head, tip).conflicts)
        standing = self._waiting.standing(pull, self._rules(), current=current, conflicts=conflicts)
        # A queue would land the second leaf on top of the first, on a tree that our gates never saw.
        if standing.kind == "clear" and pull["queueBusy"]:
            return Standing("pending", f"{url} waits for another leaf to leave the merge queue")
        return standing

    def _merge(self, proposal: Proposal, pull: Json, head: str) -> None:
        tip, (subject, _, rest) = pull["headRefOid"], proposal.message.partition("\n")
        try:
            if self._rules().queue:
                self._client.mutate("enqueuePullRequest", pullRequestId=pull["id"], expectedHeadOid=tip)
            else:
                fields = {"sha": tip, "merge_method": self._method(), "commit_title": subject}
                self._client.write("PUT", f"/pulls/{pull['number']}/merge", fields | {"commit_message": rest.strip()})
        except (Refused, Unanswered):
            self._known_rules = None
            self._refusals[tip, head] += 1
            if self._refusals[tip, head] >= _MERGE_TRIES:
                del self._refusals[tip, head]
                raise
            time.sleep(self._client.settings.write_gap_s * self._refusals[tip, head])

    def _is_past(self, proposal: Proposal, pull: Json) -> bool:
        """Whether it landed an earlier change from the same branch: before a revert, say."""
        merged = pull["mergeCommit"]["oid"] if pull["state"] == "MERGED" and pull["mergeCommit"] else None
        if merged and proposal.supersedes in (merged, pull["headRefOid"]):
            return True
        landed = merged and self._git.resolve(merged)
        if not landed or not self._git.is_ancestor(landed, proposal.commit):
            return False
        return self._git.tree(proposal.commit) != self._git.tree(self._git.merge_base(proposal.commit, self.head()))

    def _number(self, proposal: Proposal) -> int:
        if proposal.branch not in self._numbers:
            if pull := self._pulls.find(proposal.branch, self.name):
                self._numbers[proposal.branch] = pull["number"]
            else:
                self.propose(proposal)
        return self._numbers[proposal.branch]

    def _rules(self) -> Rules:
        known = self._known_rules
        if not known or known[1] <= time.monotonic():
            known = self._known_rules = read_rules(self._client, self.name), time.monotonic() + _RULES_REMEMBERED_S
        return known[0]

    def _method(self) -> str:
        return self._rules().method(self._client.settings.merge_method)

    def _base_commit(self) -> str:
        if commit := self._remote.tip(self._base):
            return commit
        raise UsageError(
            f"the base `{self._base}` is no branch of {self._client.site.repo}",
            "Push it, or set `base` in the settings to the branch that work starts from.",
        )
