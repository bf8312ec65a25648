"""A stacked pull request goes to a branch of its own, which holds its footing. It never goes to another leaf's branch.

So it shows its own diff, though it may stand on several leaves. Deleting a lower branch neither closes nor retargets
it, and a person who merges it too early changes no other leaf.
"""

from collections.abc import Callable

from orchestrator.core.errors import StepFailed
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Proposal
from orchestrator.forge.pulls.adapter import Adapter
from orchestrator.forge.pulls.values import Pull, Rules
from orchestrator.git.merging import applied
from orchestrator.git.repository import Git

FOOTINGS = "orchestrator/under-"
_FOOTING_TRAILER = "\nOrchestrator-Stands-On: "


def footing_branch(branch: str) -> str:
    return branch.replace("orchestrator/", FOOTINGS, 1)


def merged_into_footing(branch: str, pull: Pull) -> bool:
    """That lands nothing, so another pull request is opened."""
    return pull.state == "merged" and pull.base == footing_branch(branch)


def footings_in(git: Git, tip: str, head: str) -> list[str]:
    """Those in a branch's history, newest first."""
    return git.run("rev-list", "--date-order", f"--grep=^{_FOOTING_TRAILER.strip()}", tip, f"^{head}", "--").split()


class FootingBranches:
    def __init__(self, adapter: Adapter, git: Git, target: str) -> None:
        self._adapter, self._remote, self._git, self._target = adapter, adapter.remote, git, target
        self._memos = Memos(git)

    def base_for(self, proposal: Proposal) -> str:
        return footing_branch(proposal.branch) if proposal.footing else self._target

    def is_misplaced(self, proposal: Proposal, pull: Pull) -> bool:
        """Whether it goes to the wrong one of our two bases. Any other is a person's choice."""
        ours = (self._target, footing_branch(proposal.branch))
        return pull.state == "open" and pull.base in ours and pull.base != self.base_for(proposal)

    def place(self, proposal: Proposal, pull: Pull | None, head: str, publish: Callable[[], object]) -> None:
        """Publish a proposal, and have its pull request go to the right base.

        Retargeting starts no CI, so it goes first, unless the branch as it is would offer the target a dropped leaf.
        """
        if not proposal.reviewed:
            return
        if proposal.footing:
            self._push(proposal, pull)
        if not pull or not self.is_misplaced(proposal, pull):
            publish()
        elif proposal.footing or self._brings_only_its_own(proposal, head):
            self.retarget(proposal, pull)
            publish()
        else:
            publish()
            # People's commits may have kept the push from happening.
            if self._brings_only_its_own(proposal, head):
                self.retarget(proposal, pull)

    def needs_new_commit(self, branch: str, pull: Pull) -> bool:
        """Whether nothing has been pushed since it was sent to the target. CI may run only for the target."""
        return self._memos.read(branch).get("retargeted_at") == pull.tip

    def merge_method(self, pull: Pull, head: str, rules: Rules, usual: str) -> str:
        """Only a squash keeps the branch's history off the target."""
        # People's commits keep a footing in it, whose changes the target may never have had.
        if usual == "squash" or all(self._has_landed(each, head) for each in footings_in(self._git, pull.tip, head)):
            return usual
        if rules.queue or "squash" not in rules.methods:
            raise StepFailed(
                f"{pull.url} has dropped work of another leaf in its history, which only a squash leaves out",
                "Squash its commits into one that ends with the Orchestrator trailers, or allow squash merging.",
            )
        return "squash"

    def _has_landed(self, footing: str, head: str) -> bool:
        git, ground = self._git, self._git.parents(footing)[0]
        paths = [f":(literal){path}" for path in git.changed(ground, footing)]
        for commit in git.run("rev-list", "--first-parent", head, f"^{ground}", "--", *paths).split():
            merge = applied(git, ground, footing, commit)
            if not merge.conflicts and merge.tree == git.tree(commit):
                return True
        return False

    def remove(self, branch: str) -> None:
        """Only once the leaf has landed: GitHub would close an open pull request, and Gitea would retarget it."""
        name = footing_branch(branch)
        if not self._remote.has_seen(name):
            return
        tip = self._remote.tip(name)
        if tip and self._is_footing(tip):
            self._remote.push(name, None, tip)
        self._remote.forget(name)

    def _push(self, proposal: Proposal, pull: Pull | None) -> None:
        name = footing_branch(proposal.branch)
        while (tip := self._remote.tip(name)) != proposal.footing:
            is_our_merge = pull is not None and merged_into_footing(proposal.branch, pull) and tip == pull.merge_commit
            if tip and not is_our_merge and not self._is_footing(tip):
                raise StepFailed(
                    f"people have pushed to {name}, which only shows what #{proposal.leaf} stands on",
                    f"Move their commits to {proposal.branch}, and reset {name} to before them.",
                )
            self._remote.push(name, proposal.footing, tip)

    def retarget(self, proposal: Proposal, pull: Pull) -> None:
        if not proposal.footing:
            # So that `remove` knows of it in any clone.
            self._remote.tip(pull.base)
            self._memos.update(proposal.branch, retargeted_at=self._remote.tip(proposal.branch))
        self._adapter.retrying(lambda: self._adapter.retarget(pull, self.base_for(proposal)))

    def _brings_only_its_own(self, proposal: Proposal, head: str) -> bool:
        """One that conflicts brings nothing, since nobody can merge it."""
        tip = self._remote.tip(proposal.branch)
        if not tip:
            return False
        as_it_is = self._git.merge(head, tip)
        return bool(as_it_is.conflicts) or as_it_is.tree == self._git.merge(head, proposal.commit).tree

    def _is_footing(self, commit: str) -> bool:
        return _FOOTING_TRAILER in self._git.message(commit)
