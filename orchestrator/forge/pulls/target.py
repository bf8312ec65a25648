"""A branch that leaves land on, each through its own pull request: publish, wait, merge and tidy, on any forge."""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from orchestrator.core.errors import SetupFault, StepFailed, UsageError
from orchestrator.core.settings import Settings
from orchestrator.forge.address import parse_remote
from orchestrator.forge.branches import Branches, trailers
from orchestrator.forge.failures import ForgeRefused, Unanswered
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.pulls import queue
from orchestrator.forge.pulls.adapter import Adapter, MergeBlocked, QueueAdapter
from orchestrator.forge.pulls.comments import Comments
from orchestrator.forge.pulls.early_ci import EarlyCi
from orchestrator.forge.pulls.offers import Offers
from orchestrator.forge.pulls.stacking import FootingBranches, footing_branch
from orchestrator.forge.pulls.values import Look, Pull, PullDetails, Rules
from orchestrator.forge.pulls.waiting import Waiting
from orchestrator.forge.text import safe_title
from orchestrator.git.repository import Git

# Reading GitHub's rules takes up to four requests, so this costs 48 an hour. A merge that is refused reads them again.
_RULES_REMEMBERED_S = 300
# A refusal that names no rule may pass: the target has just moved, or the forge is still working out the merge.
_MERGE_TRIES = 8


class PullTarget:
    shows_stacks = True

    def __init__(self, adapter: Adapter, comments: Comments, git: Git, settings: Settings, name: str) -> None:
        self.name, self.poll_s = name, settings.forge.poll_s
        self._adapter, self._git, self._remote = adapter, git, adapter.remote
        self._comments, self._settings, self._base = comments, settings.forge, settings.base
        self._memos = Memos(git)
        self._branches = Branches(git, adapter.remote, name, lambda: self._method() == "rebase")
        self._offers = Offers(adapter, git)
        self._waiting = Waiting(adapter, self._offers, git, settings.forge, self._branches.pushed_at)
        self._footings = FootingBranches(adapter, git, name)
        self._early_ci = EarlyCi(git, settings.forge.merge_method, settings.forge.ignore_checks)
        self._lock = threading.RLock()
        self._numbers: dict[str, int] = {}
        self._known_rules: tuple[Rules, float] | None = None
        self._was_refused_as_behind = False
        self._refusals: dict[tuple[str, str], int] = {}

    # The target's branch

    def prepare(self) -> None:
        repo, remote = self._remote.repo, self._settings.remote
        for address in map(parse_remote, {self._remote.url, self._remote.push_url}):
            if address.repo and not self._adapter.is_this_repository(address.repo):
                raise UsageError(
                    f"the remote `{remote}` is {address.repo}, but pull requests are to be opened in {repo}",
                    f"Name a remote for {repo} in [forge] remote: landing from a fork is not supported.",
                )
        if not self._remote.tip(self.name):
            self._remote.push(self.name, self._remote.base_commit(self._base), None)
        self._method()

    def head(self) -> str:
        return self._remote.tip(self.name) or self._remote.base_commit(self._base)

    def _rules(self) -> Rules:
        known = self._known_rules
        if not known or known[1] <= time.monotonic():
            known = self._known_rules = self._adapter.rules(self.name), time.monotonic() + _RULES_REMEMBERED_S
        return replace(known[0], up_to_date=True) if self._was_refused_as_behind else known[0]

    def _method(self) -> str:
        return self._rules().method(self._settings.merge_method)

    # Publish

    def published(self, branch: str) -> str | None:
        """Work on a leaf starts with this, so it also refuses a branch that could never be pushed."""
        tip = self._remote.tip(branch)
        if not tip and (other := self._remote.in_the_way(branch)):
            message = f"the branch `{other}` on {self._remote.forge} is in the way of {branch}"
            raise StepFailed(message, "Rename or delete it.", refusal=f"branch {other}")
        return tip

    def shelve(self, branch: str, commit: str) -> str:
        return self._branches.shelve(branch, commit, self.head())

    def shelved(self, branch: str) -> str | None:
        return self._remote.shelved(branch)

    def propose(self, proposal: Proposal) -> str:
        with self._lock:
            head, branch = self.head(), proposal.branch
            elsewhere = self._memos.read(branch).get("merged_elsewhere")

            def is_past(pull: Pull) -> bool:
                return pull.url == elsewhere or self._offers.is_past(proposal, pull, head)

            pull = self._offers.find(branch, self.name)
            is_open = pull is not None and pull.state == "open"
            # A push would keep a closed pull request from being reopened, and bring a merged one's branch back.
            if not pull or is_open or is_past(pull):
                if not (pull and self._may_keep_ci(proposal, pull, head)):
                    self._place(proposal, pull, head)
                if not (proposal.reviewed or is_open):
                    return self._adapter.branch_url(branch)
                queue.answer_drop(self._memos, branch)
                pull = self._offers.offer(proposal, self.name, head, trailers(proposal), is_past)
            self._numbers[branch] = pull.number
            return pull.url

    def _place(self, proposal: Proposal, pull: Pull | None, head: str) -> None:
        self._footings.place(proposal, pull, head, lambda: self._branches.publish(proposal, proposal.footing or head))

    def _may_keep_ci(self, proposal: Proposal, pull: Pull, head: str) -> bool:
        """Whether it may land with no push. `_on_early_ci` pushes if it turns out that it cannot."""
        if pull.state != "open" or pull.base not in (self.name, footing_branch(proposal.branch)):
            return False
        if not self._git.resolve(pull.tip):
            return False
        return self._early_ci.may_count(proposal, pull, head, self._rules())

    # Wait

    def standings(self, proposals: Sequence[Proposal]) -> dict[int, Standing]:
        """A `SetupFault` is raised only if no leaf can land: one that can may be the one that mends the check."""
        if not proposals:
            return {}
        found, faults = {}, []
        with self._lock:
            head, look = self._look(proposals, afresh=False)
            for proposal in proposals:
                try:
                    found[proposal.leaf] = self._standing(proposal, look, head)
                except SetupFault as fault:
                    found[proposal.leaf] = Standing("pending", fault.message)
                    faults.append(fault)
        if faults and not any(each.kind in ("clear", "merged") for each in found.values()):
            raise faults[0]
        return found

    def answer(self, proposal: Proposal, request: str, text: str) -> None:
        self._comments.answer(self._numbers_of([proposal])[0], request, text)

    def _look(self, proposals: Sequence[Proposal], *, afresh: bool) -> tuple[str, Look]:
        """The target's head, and these pull requests. Of the merge queue, only our own branches."""
        look = self._adapter.look(self.name, self._numbers_of(proposals), afresh=afresh)
        ours = tuple(branch for branch in look.queue if branch.startswith("orchestrator/"))
        return look.head or self.head(), replace(look, queue=ours)

    def _numbers_of(self, proposals: Sequence[Proposal]) -> list[int]:
        """One that has no pull request gets one."""
        unknown = {proposal.branch: proposal for proposal in proposals if proposal.branch not in self._numbers}
        for branch, pulls in self._adapter.pulls(unknown).items():
            if pull := self._offers.chosen(branch, self.name, pulls):
                self._numbers[branch] = pull.number
            else:
                self.propose(replace(unknown[branch], reviewed=True))
        return [self._numbers[proposal.branch] for proposal in proposals]

    def _standing(self, proposal: Proposal, look: Look, head: str) -> Standing:
        details = look.pulls.get(self._numbers[proposal.branch])
        if not details or self._offers.is_past(proposal, details.pull, head):
            return Standing("pending", f"{self.propose(proposal)} is new")
        pull = details.pull
        if self._may_keep_ci(proposal, pull, head):
            return self._on_early_ci(proposal, details, head)
        ground = proposal.footing or head
        if self._footings.is_misplaced(proposal, pull):
            moved = Standing("pending", f"{self.propose(proposal)} has a new base")
            return self._unless_carried(proposal, pull, ground) or moved
        if other := self._unless_open(proposal, pull) or self._unless_carried(proposal, pull, ground):
            return other
        if proposal.footing:
            return self._waiting.standing(proposal, details, self._rules(), ground)
        return self._on_target(proposal, details, look.queue, head)

    def _on_target(self, proposal: Proposal, details: PullDetails, queued: Sequence[str], head: str) -> Standing:
        """It is open, goes to the target and carries the proposal."""
        branch, pull = proposal.branch, details.pull
        if self._footings.needs_new_commit(branch, pull):
            self._branches.push_for_ci(proposal, pull.tip, head)
            return Standing("pending", f"{pull.url} has a new commit, so that CI judges it for {self.name}")
        if self._pushed_past_draft(proposal, details, head):
            return Standing("pending", f"{pull.url} has a new commit, so that CI judges it outside the draft")
        standing = self._waiting.standing(proposal, details, self._rules(), head)
        # An outdated result is `behind`, since an update starts CI. With nothing to update, an empty commit does.
        if standing.kind == "behind" and self._git.is_ancestor(head, pull.tip):
            self._branches.push_for_ci(proposal, pull.tip, head)
            return Standing("pending", standing.detail)
        if details.in_queue and branch in queued:
            return replace(standing, queued=queued.index(branch) + 1)
        # The queue would land it on top of the other leaf, so only `follow` may add it, with that tree gated.
        if standing.kind == "clear" and queued:
            return Standing("pending", f"{pull.url} waits for another leaf to leave the merge queue", may_follow=True)
        return standing

    def _on_early_ci(self, proposal: Proposal, details: PullDetails, head: str) -> Standing:
        """It stays on its footing while CI runs, where it shows its own diff. If more is amiss, it moves as usual."""
        pull, rules = details.pull, self._rules()
        if self._early_ci.is_whole(details.ci, rules) and not self._was_draft(proposal, details):
            standing = self._waiting.standing(proposal, details, rules, head)
            if standing.kind == "clear" and pull.base != self.name:
                self._footings.retarget(proposal, pull)
                return Standing("pending", f"{pull.url} has a new base")
            if standing.kind in ("clear", "pending"):
                return standing
        self._place(proposal, pull, head)
        return self._unless_carried(proposal, pull, head) or Standing("pending", f"{pull.url} has a new base")

    def _unless_open(self, proposal: Proposal, pull: Pull) -> Standing | None:
        """Where a pull request stands unless it is open and goes to the target, or to its footing."""
        branch, url, base, ours = proposal.branch, pull.url, pull.base, self._footings.base_for(proposal)
        if pull.state == "merged" and base == self.name:
            return Standing("merged", url, pull.merge_commit)
        if pull.state == "merged":
            self._memos.update(branch, merged_elsewhere=url)
            return Standing("refused", f"{url} was merged into {base}; `replay` opens another for {self.name}")
        if pull.state == "closed":
            return Standing("refused", f"{url} was closed; reopen it to let the leaf land")
        if base != ours:
            return Standing("approval", f"{url} now goes to {base}, and is held until its base is {ours} again")
        return None

    def _unless_carried(self, proposal: Proposal, pull: Pull, head: str) -> Standing | None:
        """Where a pull request stands if the commit that it shows does not carry the proposal."""
        branch, commit = proposal.branch, proposal.commit
        if self._branches.carries(self._remote.fetch(branch, pull.tip), commit, head):
            return None
        # Either people added to it, or the forge does not show our last push yet.
        tip = self._branches.publish(proposal, head)
        if self._branches.carries(tip, commit, head):
            return Standing("pending", f"{pull.url} does not show the last push yet")
        return Standing("amended", f"people pushed to {pull.url}", tip, self._branches.replaced(branch, tip, head))

    def _pushed_past_draft(self, proposal: Proposal, details: PullDetails, head: str) -> bool:
        """CI may skip a draft and ignore that it is ready, but a push starts it. Push once each time it is readied."""
        if details.pull.draft:
            self._memos.update(proposal.branch, was_draft=True)
            return False
        if details.in_queue or not self._was_draft(proposal, details):
            return False
        if self._branches.push_for_ci(proposal, details.pull.tip, head):
            self._memos.update(proposal.branch, was_draft=False, pushed_after=details.readied)
        return True

    def _was_draft(self, proposal: Proposal, details: PullDetails) -> bool:
        """Since the last push for CI."""
        memo = self._memos.read(proposal.branch)
        return bool(memo.get("was_draft")) or details.readied != memo.get("pushed_after", "")

    # Merge

    def land(self, proposal: Proposal, head: str, merged: str) -> None:
        with self._lock:
            now, look = self._look([proposal], afresh=True)
            kind, tree = self._standing(proposal, look, now).kind, self._git.tree(merged)
            if now != head or kind not in ("clear", "behind") or self._git.merge(head, proposal.commit).tree != tree:
                return
            details = look.pulls[self._numbers[proposal.branch]]
            if kind == "clear" and self._branches.merges_to(tree, details.pull.tip, head, head):
                self._merge(proposal, details, head)
            else:
                self._branches.update(proposal, details.pull, tree, head)

    def _merge(self, proposal: Proposal, details: PullDetails, head: str) -> None:
        pull = details.pull
        subject, _, body = proposal.message.partition("\n")
        subject = safe_title(self._offers.corrected_title(proposal.branch, pull)) or subject
        method = self._footings.merge_method(pull, head, self._rules(), self._method())
        try:
            if self._rules().queue and isinstance(self._adapter, QueueAdapter):
                self._adapter.enqueue(pull)
            else:
                self._adapter.merge(pull, method, f"{subject} (#{pull.number})", body.strip())
        except MergeBlocked as blocked:
            self._known_rules = None
            if blocked.needs == "update":
                self._was_refused_as_behind = True
            else:
                self._waiting.note_refusal(details, blocked.said)
        except (ForgeRefused, Unanswered):
            self._known_rules = None
            if (tries := self._refusals.pop((pull.tip, head), 0) + 1) == _MERGE_TRIES:
                raise
            self._refusals[pull.tip, head] = tries
            time.sleep(self._settings.write_gap_s * tries)

    # Tidy

    def still_open(self, branches: Collection[str]) -> dict[str, str]:
        found = self._adapter.pulls(branches)
        return {branch: pull.url for branch, pulls in found.items() for pull in pulls if pull.state == "open"}

    def withdraw(self, branch: str) -> None:
        with self._lock, suppress(StepFailed):
            pull = self._offers.find(branch, self.name)
            self._numbers.pop(branch, None)
            # Deleting the branch would close a pull request that a person has given another base.
            if not pull or pull.base == self.name:
                merged_tip = self._adapter.last_tip(pull) if pull and pull.state == "merged" else None
                self._branches.remove(branch, merged_tip, self.head())
                self._footings.remove(branch)
                self._memos.forget(branch)

    def deliver(self, title: str, body: str) -> str:
        if self.name == self._base:
            return ""
        head, base = self.head(), self._remote.base_commit(self._base)
        if self._git.is_ancestor(head, base):
            return ""

        def is_past(pull: Pull) -> bool:
            return pull.state != "open" and self._adapter.last_tip(pull) != head

        epic = Proposal(int(self.name.rpartition("-")[2]), self.name, head, title, body, "")
        pull = self._offers.offer(epic, self._base, base, (), is_past)
        if pull.state == "open" and (needed := self._adapter.rules(self._base).approvals):
            details = self._adapter.look(self._base, [pull.number], afresh=True).pulls.get(pull.number)
            if details and not details.conversation.has_reviewer:
                self._offers.ask_reviewers(epic, pull, needed)
        todo = {"open": f"Review and merge {pull.url}", "closed": f"Reopen, review and merge {pull.url}"}
        return todo.get(pull.state, "")


class QueueingPullTarget(PullTarget):
    """On a forge with a merge queue."""

    def follow(self, proposal: Proposal, head: str, ahead: Sequence[int], onto: str, merged: str) -> None:
        with self._lock:
            now, look = self._look([proposal], afresh=True)
            queued = [branch.rpartition("-")[2] for branch in look.queue]
            if now != head or queued != list(map(str, ahead)) or not self._standing(proposal, look, now).may_follow:
                return
            details = look.pulls[self._numbers[proposal.branch]]
            # A branch that must be reshaped waits until it is first, when `land` does that.
            if self._branches.merges_to(self._git.tree(merged), details.pull.tip, head, onto):
                self._merge(proposal, details, head)

    def take_out(self, proposal: Proposal) -> None:
        with self._lock:
            for details in self._look([proposal], afresh=True)[1].pulls.values():
                queue.take_out(self._adapter, self._memos, proposal.branch, details)
