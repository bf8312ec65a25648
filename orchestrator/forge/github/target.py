"""A branch on GitHub that leaves land on, each through its own pull request."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from orchestrator.core.errors import StepFailed
from orchestrator.forge.blame import Bases
from orchestrator.forge.brakes import answer_key
from orchestrator.forge.branches import trailers
from orchestrator.forge.failures import ForgeRefused, Unanswered
from orchestrator.forge.github.ci import Ci
from orchestrator.forge.github.client import Client, Json, literal
from orchestrator.forge.github.people import People
from orchestrator.forge.github.posts import Posts
from orchestrator.forge.github.pulls import Pulls, is_ours
from orchestrator.forge.github.queue import Queue
from orchestrator.forge.github.remote import Remote
from orchestrator.forge.github.rules import Rules, read_rules
from orchestrator.forge.github.waiting import Position, Waiting, is_draft, pull_fragment
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.remote_target import RemoteTarget, merge_message, standings_of
from orchestrator.forge.text import safe_body, safe_title
from orchestrator.git.repository import Git

# "Base branch was modified" passes within a try or two. What is refused more often will stay refused.
_MERGE_TRIES = 5


def target_fields(name: str) -> str:
    """What landing asks of the target, beside its pull requests."""
    return (
        f"ref(qualifiedName: {literal(f'refs/heads/{name}')}) {{ target {{ oid }} }}"
        f" mergeQueue(branch: {literal(name)})"
        " { entries(first: 100) { nodes { pullRequest { headRefName isCrossRepository } } } }"
    )


class GitHubTarget(RemoteTarget[Rules]):
    def __init__(self, client: Client, people: People, posts: Posts, git: Git, base: str, name: str) -> None:
        super().__init__(git, Remote(client, git), client.settings, base, name)
        self._client, self._posts = client, posts
        self._pulls, self._queue = Pulls(client, self._memos), Queue(client, self._memos)
        self._ci = Ci(client, git, self._memos, self._branches.pushed_at)
        self._waiting = Waiting(client, people, self._ci, self._queue, self._branches.pushed_at, self._pulls.opened_at)
        self._fragment = ""
        self._numbers: dict[str, int] = {}
        self._refusals: Counter[tuple[str, str]] = Counter()

    def still_open(self, branches: Collection[str]) -> dict[str, str]:
        return self._pulls.still_open(branches)

    def propose(self, proposal: Proposal) -> str:
        with self._lock:
            head, branch = self.head(), proposal.branch
            elsewhere = self._merged_elsewhere(branch)

            def is_past(pull: Json) -> bool:
                return pull["url"] == elsewhere or self._is_past(proposal, pull)

            pull = self._pulls.find(branch, self.name)
            # A push would keep a closed pull request from being reopened, and bring a merged one's branch back.
            if not pull or pull["state"] == "OPEN" or is_past(pull):
                self._publish(proposal, head)
                if not proposal.reviewed and (not pull or pull["state"] != "OPEN"):
                    return self._client.site.page(f"tree/{branch}")
                self._queue.answer_drop(branch)
                text = safe_title(proposal.title), safe_body(proposal.body, *trailers(proposal))
                pull = self._pulls.offer(branch, self.name, *text, proposal.draft, is_past)
            self._numbers[branch] = pull["number"]
            return str(pull["url"])

    def standings(self, proposals: Sequence[Proposal]) -> dict[int, Standing]:
        with self._lock:
            head, seen = self._look(proposals) if proposals else ("", {})
            return standings_of(proposals, lambda proposal: self._standing(proposal, seen[proposal.leaf], head))

    def answer(self, proposal: Proposal, request: str, text: str) -> None:
        self._posts.comment(self._number(proposal), answer_key(request), text)

    def land(self, proposal: Proposal, head: str, merged: str) -> None:
        with self._lock:
            now, seen = self._look([proposal], afresh=True)
            pull, tree = seen[proposal.leaf], self._git.tree(merged)
            kind, tip = self._standing(proposal, pull, now).kind, pull["headRefOid"]
            if now != head or kind not in ("clear", "behind") or self._git.merge(head, proposal.commit).tree != tree:
                return
            if kind == "clear" and self._merges_to(tree, tip, head):
                self._merge(proposal, pull, head)
            else:
                self._update(proposal, pull["url"], tree, tip, head)

    def follow(self, proposal: Proposal, head: str, ahead: Sequence[int], onto: str, merged: str) -> None:
        with self._lock:
            now, seen = self._look([proposal], afresh=True)
            pull = seen[proposal.leaf]
            tip, queued = pull["headRefOid"], [branch.rpartition("-")[2] for branch in pull["oursInQueue"]]
            if now != head or queued != list(map(str, ahead)) or not self._standing(proposal, pull, now).may_follow:
                return
            # A branch that must be reshaped waits until it is first, when `land` does that.
            if self._suits_method(tip, head) and self._git.merge(onto, tip).tree == self._git.tree(merged):
                self._merge(proposal, pull, head)

    def take_out(self, proposal: Proposal) -> None:
        with self._lock:
            pull = self._look([proposal], afresh=True)[1][proposal.leaf]
            if pull["isInMergeQueue"]:
                self._queue.take_out(proposal.branch, pull)

    def withdraw(self, branch: str) -> None:
        with self._lock, suppress(StepFailed):
            pull = self._pulls.find(branch, self.name)
            merged_tip = pull["headRefOid"] if pull and pull["state"] == "MERGED" else None
            self._numbers.pop(branch, None)
            # Deleting the branch would close a pull request that a person has given another base.
            if not pull or pull["baseRefName"] == self.name:
                self._branches.remove(branch, merged_tip, self.head())
                self._memos.forget(branch)

    def deliver(self, title: str, body: str) -> str:
        if self.name == self._base or self._git.is_ancestor(head := self.head(), self._base_commit()):
            return ""

        def is_past(pull: Json) -> bool:
            return bool(pull["state"] != "OPEN" and pull["headRefOid"] != head)

        pull = self._pulls.offer(self.name, self._base, safe_title(title), safe_body(body), False, is_past)
        todo = {"OPEN": f"Review and merge {pull['url']}", "CLOSED": f"Reopen, review and merge {pull['url']}"}
        return todo.get(pull["state"], "")

    def _look(self, proposals: Sequence[Proposal], *, afresh: bool = False) -> tuple[str, dict[int, Json]]:
        """The target's head and these pull requests, in one request."""
        self._fragment = self._fragment or pull_fragment(self._ci.reader.fields(self.head()))
        pulls = [f"p{p.leaf}: pullRequest(number: {self._number(p)}) {{ ...Pull }}" for p in proposals]
        found = self._client.batched(pulls, target_fields(self.name), fragments=self._fragment)
        self._ci.begin_look([found[f"p{p.leaf}"]["headRefOid"] for p in proposals], afresh=afresh)
        head = self._remote.fetch(self.name, found["ref"]["target"]["oid"]) if found["ref"] else self.head()
        entries = found["mergeQueue"]["entries"]["nodes"] if found["mergeQueue"] else []
        queued = [entry["pullRequest"] for entry in entries if entry and entry["pullRequest"]]
        ours = [pull["headRefName"] for pull in queued if is_ours(pull)]
        return head, {p.leaf: found[f"p{p.leaf}"] | {"oursInQueue": ours} for p in proposals}

    def _standing(self, proposal: Proposal, pull: Json, head: str) -> Standing:
        url, branch = pull["url"], proposal.branch
        if self._is_past(proposal, pull):
            return Standing("pending", f"{self.propose(proposal)} is new")
        merge_commit = (pull["mergeCommit"] or {}).get("oid", "")
        if other := self._unless_open(branch, url, pull["state"].lower(), pull["baseRefName"], merge_commit):
            return other
        tip = self._remote.fetch(branch, pull["headRefOid"])
        if other := self._unless_carried(proposal, url, tip, head):
            return other
        if self._pushed_past_draft(proposal, pull, head):
            return Standing("pending", f"{url} has a new commit, so that CI judges it outside the draft")
        current = self._git.is_ancestor(head, tip)
        conflicts = not current and bool(self._git.merge(head, tip).conflicts)
        position = Position(current, conflicts, lambda: Bases(tip, head, self._git.merge_base(tip, head)))
        standing = self._waiting.standing(proposal, pull, self._rules(), position)
        standing = self._renewing_ci(proposal, standing, tip, head)
        if pull["isInMergeQueue"] and branch in pull["oursInQueue"]:
            return replace(standing, queued=pull["oursInQueue"].index(branch) + 1)
        # The queue would land it on top of the other leaf, so only `follow` may add it, with that tree gated.
        if standing.kind == "clear" and pull["oursInQueue"]:
            return Standing("pending", f"{url} waits for another leaf to leave the merge queue", may_follow=True)
        return standing

    def _pushed_past_draft(self, proposal: Proposal, pull: Json, head: str) -> bool:
        """Push once each time that it is marked ready."""
        readied = [event["id"] for event in pull["readied"]["nodes"] if event]
        if not readied or is_draft(pull) or pull["isInMergeQueue"]:
            return False
        if self._memos.read(proposal.branch).get("pushed_after") == readied[-1]:
            return False
        if self._push_for_ci(proposal, pull["headRefOid"], head):
            self._memos.update(proposal.branch, pushed_after=readied[-1])
        return True

    def _merge(self, proposal: Proposal, pull: Json, head: str) -> None:
        tip, number = pull["headRefOid"], pull["number"]
        try:
            if self._rules().queue:
                self._client.mutate("enqueuePullRequest", pullRequestId=pull["id"], expectedHeadOid=tip)
            else:
                subject, rest = merge_message(proposal, number, self._pulls.corrected_title(proposal.branch, pull))
                fields = {"sha": tip, "merge_method": self._method(), "commit_title": subject, "commit_message": rest}
                self._client.write("PUT", f"/pulls/{number}/merge", fields)
        except (ForgeRefused, Unanswered):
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
        return self._is_change_after(proposal, merged)

    def _number(self, proposal: Proposal) -> int:
        if proposal.branch not in self._numbers:
            if pull := self._pulls.find(proposal.branch, self.name):
                self._numbers[proposal.branch] = pull["number"]
            else:
                self.propose(proposal)
        return self._numbers[proposal.branch]

    def _is_our_repository(self, repo: str) -> bool:
        """A renamed repository answers to its old name too."""
        if super()._is_our_repository(repo):
            return True
        owner, name = map(literal, repo.split("/"))
        other = self._client.query(f"repository(owner: {owner}, name: {name}) {{ id }}")["repository"]
        ours = self._client.query(self._client.in_repository("id"))["repository"]
        return bool(other and other == ours)

    def _read_rules(self) -> Rules:
        return read_rules(self._client, self.name)
