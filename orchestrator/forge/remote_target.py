"""What every target on a server does with git alone, whichever forge keeps its pull requests."""

import threading
from collections.abc import Callable, Collection, Sequence

from orchestrator.core.errors import SetupFault, StepFailed, UsageError
from orchestrator.forge.branches import Branches
from orchestrator.forge.protocol import Proposal, Standing
from orchestrator.forge.remote import TokenRemote
from orchestrator.workspace.git import Git


class RemoteTarget:
    def __init__(self, git: Git, remote: TokenRemote, repo: str, base: str, name: str) -> None:
        self.name = name
        self._git, self._remote, self._repo, self._base = git, remote, repo, base
        self._branches = Branches(git, remote)
        self._lock = threading.RLock()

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

    def _merges_to(self, tree: str, tip: str, head: str, *, as_one: bool) -> bool:
        """Whether the forge would make this tree of the branch as it is."""
        shaped = not as_one or self._git.run("rev-list", tip, f"^{head}", "--") == tip
        return shaped and self._git.merge(head, tip).tree == tree

    def _update(self, proposal: Proposal, url: str, tree: str, tip: str, head: str, *, as_one: bool) -> None:
        """Bring the branch up to `head`, with the gated tree."""
        if as_one and self._branches.is_amended(proposal.branch, tip, head, head):
            raise StepFailed(
                f"{url} has people's commits, and {self.name} is merged by rebase, which needs one commit",
                "Squash them into one that ends with the Orchestrator trailers, or allow squash merging.",
            )
        updated = self._git.commit(tree, [head] if as_one else [tip, head], proposal.message)
        self._branches.push(proposal.branch, updated, tip, head)

    def _unless_carried(self, proposal: Proposal, url: str, shown: str, head: str, *, as_one: bool) -> Standing | None:
        """Where a pull request stands if the commit that it shows does not carry the proposal."""
        branch, commit = proposal.branch, proposal.commit
        if self._branches.carries(shown, commit, head):
            return None
        # Either people added to it, or the forge does not show our last push yet.
        tip = self._branches.publish(proposal, head, as_one=as_one)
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
        if commit := self._remote.tip(self._base):
            return commit
        raise UsageError(
            f"the base `{self._base}` is no branch of {self._repo}",
            "Push it, or set `base` in the settings to the branch that work starts from.",
        )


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
