"""What every target on a server does in the same way, whichever forge keeps its pull requests."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Generic, Protocol, TypeVar

from orchestrator.core.errors import SetupFault, StepFailed, UsageError
from orchestrator.core.settings import ForgeSettings
from orchestrator.forge.address import parse_remote
from orchestrator.forge.branches import Branches
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.remote import TokenRemote
from orchestrator.forge.text import safe_title
from orchestrator.git.repository import Git

# Reading GitHub's rules takes up to four requests, so this costs 48 an hour. A merge that is refused reads them again.
_RULES_REMEMBERED_S = 300


class BranchRules(Protocol):
    def method(self, chosen: str | None) -> str:
        """How leaves are merged. Raises `UsageError` if there is no way."""


R = TypeVar("R", bound=BranchRules)


class RemoteTarget(ABC, Generic[R]):
    def __init__(self, git: Git, remote: TokenRemote, settings: ForgeSettings, base: str, name: str) -> None:
        self.name, self.poll_s = name, settings.poll_s
        self._git, self._remote, self._settings, self._base = git, remote, settings, base
        self._branches, self._memos = Branches(git, remote), Memos(git)
        self._lock = threading.RLock()
        self._known_rules: tuple[R, float] | None = None

    def prepare(self) -> None:
        repo, remote = self._remote.repo, self._settings.remote
        for address in map(parse_remote, {self._remote.url, self._remote.push_url}):
            if address.repo and not self._is_our_repository(address.repo):
                raise UsageError(
                    f"the remote `{remote}` is {address.repo}, but pull requests are to be opened in {repo}",
                    f"Name a remote for {repo} in [forge] remote: landing from a fork is not supported.",
                )
        if not self._remote.tip(self.name):
            self._remote.push(self.name, self._base_commit(), None)
        self._method()

    def head(self) -> str:
        return self._remote.tip(self.name) or self._base_commit()

    def published(self, branch: str) -> str | None:
        """Work on a leaf starts with this, so it also refuses a branch that could never be pushed."""
        tip = self._remote.tip(branch)
        if not tip and (other := self._remote.in_the_way(branch)):
            message = f"the branch `{other}` on {self._remote.forge} is in the way of {branch}"
            raise StepFailed(message, "Rename or delete it.", refusal=f"branch {other}")
        return tip

    def annotate(self, branch: str, message: str, lines: Collection[str]) -> None:
        with self._lock:
            self._branches.annotate(branch, message, lines, self.head())

    @abstractmethod
    def _read_rules(self) -> R: ...

    def _rules(self) -> R:
        known = self._known_rules
        if not known or known[1] <= time.monotonic():
            known = self._known_rules = self._read_rules(), time.monotonic() + _RULES_REMEMBERED_S
        return known[0]

    def _method(self) -> str:
        return self._rules().method(self._settings.merge_method)

    def _is_our_repository(self, repo: str) -> bool:
        return repo.lower() == self._remote.repo.lower()

    def _publish(self, proposal: Proposal, head: str) -> str:
        return self._branches.publish(proposal, head, as_one=self._method() == "rebase")

    def _unless_open(self, branch: str, url: str, state: str, base: str, merge_commit: str) -> Standing | None:
        """Where a pull request stands unless it is open and goes to the target. `state` is open, closed or merged."""
        if state == "merged" and base == self.name:
            return Standing("merged", url, merge_commit)
        if state == "merged":
            self._memos.update(branch, merged_elsewhere=url)
            return Standing("refused", f"{url} was merged into {base}; `replay` opens another for {self.name}")
        if state == "closed":
            return Standing("refused", f"{url} was closed; reopen it to let the leaf land")
        if base != self.name:
            return Standing("approval", f"{url} now goes to {base}, and is held until its base is {self.name} again")
        return None

    def _merged_elsewhere(self, branch: str) -> str | None:
        """The address of a pull request that failed its leaf by being merged into another branch."""
        return self._memos.read(branch).get("merged_elsewhere")

    def _push_for_ci(self, proposal: Proposal, tip: str, head: str) -> bool:
        """CI may skip a draft and ignore that it is ready, but a push starts it. False if this must be tried again."""
        as_one = self._method() == "rebase" and not self._branches.is_amended(proposal.branch, tip, head, head)
        parent = self._git.merge_base(tip, head) if as_one else tip
        # Made again within the second, it is the same commit. The next look makes another.
        new = self._git.commit(self._git.tree(tip), [parent], proposal.message)
        return new != tip and self._branches.push(proposal.branch, new, tip, head)

    def _renewing_ci(self, proposal: Proposal, standing: Standing, tip: str, head: str) -> Standing:
        """An outdated result is `behind`, since an update starts CI. With nothing to update, an empty commit does."""
        if standing.kind != "behind" or not self._git.is_ancestor(head, tip):
            return standing
        self._push_for_ci(proposal, tip, head)
        return Standing("pending", standing.detail)

    def _merges_to(self, tree: str, tip: str, head: str) -> bool:
        """Whether the forge would make this tree of the branch as it is."""
        return self._suits_method(tip, head) and self._git.merge(head, tip).tree == tree

    def _suits_method(self, tip: str, head: str) -> bool:
        return self._method() != "rebase" or self._git.run("rev-list", tip, f"^{head}", "--") == tip

    def _update(self, proposal: Proposal, url: str, tree: str, tip: str, head: str) -> None:
        """Bring the branch up to `head`, with the gated tree."""
        as_one = self._method() == "rebase"
        if as_one and self._branches.is_amended(proposal.branch, tip, head, head):
            raise StepFailed(
                f"{url} has people's commits, and {self.name} is merged by rebase, which needs one commit",
                "Squash them into one that ends with the Orchestrator trailers, or allow squash merging.",
            )
        updated = self._git.commit(tree, [head] if as_one else [tip, head], proposal.message)
        self._branches.push(proposal.branch, updated, tip, head)

    def _unless_carried(self, proposal: Proposal, url: str, shown: str, head: str) -> Standing | None:
        """Where a pull request stands if the commit that it shows does not carry the proposal."""
        branch, commit = proposal.branch, proposal.commit
        if self._branches.carries(shown, commit, head):
            return None
        # Either people added to it, or the forge does not show our last push yet.
        tip = self._publish(proposal, head)
        if self._branches.carries(tip, commit, head):
            return Standing("pending", f"{url} does not show the last push yet")
        return Standing("amended", f"people pushed to {url}", tip, self._branches.replaced(branch, tip, head))

    def _is_change_after(self, proposal: Proposal, merged: str | None) -> bool:
        """Whether the proposal is a further change on top of a commit that landed."""
        landed = merged and self._git.resolve(merged)
        if not landed or not self._git.is_ancestor(landed, proposal.commit):
            return False
        return self._git.tree(proposal.commit) != self._git.tree(self._git.merge_base(proposal.commit, self.head()))

    def _base_commit(self) -> str:
        return self._remote.base_commit(self._base)


def merge_method(whose: str, allowed: Sequence[str], chosen: str | None) -> str:
    if not allowed or (chosen and chosen not in allowed):
        raise UsageError(
            f"{whose} allows {' or '.join(allowed) or 'no merge method that we can use'}"
            + f", not {chosen}" * bool(chosen),
            "Change [forge] merge_method, or allow squash merging in the repository's settings and rules.",
        )
    return chosen or allowed[0]


def merge_message(proposal: Proposal, number: int, corrected_title: str) -> tuple[str, str]:
    """The subject, which names the pull request, and the rest."""
    subject, _, rest = proposal.message.partition("\n")
    return f"{safe_title(corrected_title) or subject} (#{number})", rest.strip()


def standings_of(proposals: Sequence[Proposal], standing: Callable[[Proposal], Standing]) -> dict[int, Standing]:
    """A `SetupFault` is raised only if no leaf can land: one that can may be the one that mends the check."""
    found, faults = {}, []
    for proposal in proposals:
        try:
            found[proposal.leaf] = standing(proposal)
        except SetupFault as fault:
            found[proposal.leaf] = Standing("pending", fault.message)
            faults.append(fault)
    if faults and not any(each.kind in ("clear", "merged") for each in found.values()):
        raise faults[0]
    return found
