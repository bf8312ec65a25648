"""What a leaf's branch on a forge holds, and whose it is.

The branch's tip need not be the proposed commit itself. It *carries* that commit: it has the same change, perhaps
under a commit that adds the trailers, or merged with a newer target. That is judged by trees, so it needs no state,
and a person's "Update branch" is no amendment while any edit of theirs is.
"""

import re
import time
from collections.abc import Callable

from orchestrator.core.errors import StepFailed
from orchestrator.forge.protocol import Proposal
from orchestrator.forge.pulls.values import Pull
from orchestrator.forge.remote import REFS, TokenRemote, flat
from orchestrator.git.repository import Git

_BASE = "-base"


def trailers(proposal: Proposal) -> list[str]:
    return re.findall(r"^(?:Orchestrator-\w+|Signed-off-by): .+$", proposal.message, re.MULTILINE)


class Branches:
    def __init__(self, git: Git, remote: TokenRemote, target: str, as_one: Callable[[], bool]) -> None:
        """`as_one` tells whether the target is merged by rebase, for which a branch must be one commit."""
        self._git, self._remote, self._target, self._as_one = git, remote, target, as_one
        self._carrying: set[tuple[str, str]] = set()
        self.pushed_at: dict[str, float] = {}

    def carries(self, tip: str, commit: str, head: str) -> bool:
        if tip != commit and (tip, commit) not in self._carrying:
            base = self._git.merge_base(tip, head)
            merged = self._git.merge(base, commit)
            if merged.conflicts or merged.tree != self._git.tree(tip):
                return False
            if not self._git.is_ancestor(self._git.merge_base(commit, head), base):
                return False
            self._carrying.add((tip, commit))
        return True

    def is_amended(self, branch: str, tip: str, commit: str, head: str) -> bool:
        """Whether the tip has commits of other people that are neither in `commit` nor on the target."""
        ours = self._git.refs(_ours(branch))
        # What was the target's when we pushed is nobody's amendment, even if it has left the target since.
        bases = {f"^{base}" for ref, base in ours.items() if ref.endswith(_BASE)}
        beyond = self._git.run("rev-list", tip, f"^{commit}", f"^{head}", *bases, "--").split()
        return not set(beyond) <= set(ours.values())

    def replaced(self, branch: str, tip: str, head: str) -> str:
        """The commit that the branch last carried, if people have taken it out: by an amend, a reset or a rebase."""
        carried = self._git.resolve(_carried(branch))
        if not carried or self._git.is_ancestor(carried, tip) or self.carries(tip, carried, head):
            return ""
        return carried

    def shelve(self, branch: str, commit: str, head: str) -> str:
        """What people took off the branch may be a leak, so it does not come back on the shelf."""
        tip = self._git.resolve(_carried(branch)) and self._remote.tip(branch)
        replaced = tip and self.replaced(branch, tip, head)
        if replaced and self._git.is_ancestor(replaced, commit):
            raise StepFailed(f"it holds {replaced[:12]}, which people took off {branch}")
        return self._remote.shelve(branch, commit)

    def publish(self, proposal: Proposal, head: str) -> str:
        """Have the branch carry the proposal, unless that would drop people's commits. Returns its tip."""
        branch, commit = proposal.branch, proposal.commit
        if not proposal.reviewed:
            return commit
        while True:
            tip = self._remote.tip(branch)
            if tip and self.carries(tip, commit, head):
                self._git.set_ref(_carried(branch), commit)
                return tip
            replaced = tip and self.replaced(branch, tip, head)
            would_bring_back = replaced and self._git.is_ancestor(replaced, commit)
            if tip and (would_bring_back or self.is_amended(branch, tip, commit, head)):
                return tip
            base, tree = self._git.merge_base(commit, head), self._git.tree(commit)
            if self._as_one() and not (tip and self.is_amended(branch, tip, head, head)):
                new = self._git.commit(tree, [base], proposal.message)
            elif tip and self._can_join(proposal.leaf, tip, commit, head):
                new = self._git.commit(tree, [tip, commit], proposal.message_for("Replace the earlier work"))
            elif set(trailers(proposal)) <= set(self._git.message(commit).splitlines()):
                new = commit
            else:
                # With the trailers in the branch, a merge by a person or a queue brings them along too.
                new = self._git.commit(tree, [commit], proposal.message_for("Name the issue in trailers"))
            if self._push(branch, new, tip, head):
                self._git.set_ref(_carried(branch), commit)
                # From here on people may change the branch, and an older copy would bring back what they take out.
                self._remote.clear_shelf(branch)
                return new

    def push_for_ci(self, proposal: Proposal, tip: str, head: str) -> bool:
        """A new commit with the same tree. False if this must be tried again."""
        if self._as_one() and not self.is_amended(proposal.branch, tip, head, head):
            new = self._git.commit(self._git.tree(tip), [self._git.merge_base(tip, head)], proposal.message)
        else:
            new = self._git.commit(self._git.tree(tip), [tip], proposal.message_for("Run CI again"))
        # Made again within the second, it is the same commit. The next look makes another.
        return new != tip and self._push(proposal.branch, new, tip, head)

    def merges_to(self, tree: str, tip: str, head: str, onto: str) -> bool:
        """Whether the forge would make this tree of the branch as it is."""
        if self._as_one() and self._git.run("rev-list", tip, f"^{head}", "--") != tip:
            return False
        return self._git.merge(onto, tip).tree == tree

    def update(self, proposal: Proposal, pull: Pull, tree: str, head: str) -> None:
        """Bring the branch up to `head`, with the gated tree."""
        if not self._as_one():
            updated = self._git.commit(tree, [pull.tip, head], proposal.message_for(f"Merge {self._target}"))
        elif self.is_amended(proposal.branch, pull.tip, head, head):
            raise StepFailed(
                f"{pull.url} has people's commits, and {self._target} is merged by rebase, which needs one commit",
                "Squash them into one that ends with the Orchestrator trailers, or allow squash merging.",
            )
        else:
            updated = self._git.commit(tree, [head], proposal.message)
        self._push(proposal.branch, updated, pull.tip, head)

    def _push(self, branch: str, new: str, tip: str | None, head: str) -> bool:
        """Note the commits that we bring before we bring them: only those may ever be replaced."""
        brought = self._git.run("rev-list", new, f"^{head}", *([f"^{tip}"] if tip else []), "--").split()
        updates = "".join(f"update {_ours(branch)}{time.time_ns()}-{commit} {commit}\n" for commit in brought)
        updates += f"update {_ours(branch)}{head}{_BASE} {head}\n"
        self._git.run("update-ref", "--no-deref", "--stdin", stdin=updates)
        self.pushed_at[new] = time.monotonic()
        return self._remote.push(branch, new, tip)

    def remove(self, branch: str, merged_tip: str | None, head: str) -> None:
        """Delete the branch if all of it is merged or ours."""
        self._remote.clear_shelf(branch)
        if tip := self._remote.tip(branch):
            if tip != merged_tip and self.is_amended(branch, tip, head, head):
                return
            if not self._remote.push(branch, None, tip):
                return
        self._git.delete_refs(self._git.refs(_ours(branch)))
        self._remote.forget(branch)

    def _can_join(self, leaf: int, tip: str, commit: str, head: str) -> bool:
        """Whether a merge with `commit`'s tree spares a forced push, and takes back nothing of the target's."""
        diverged = not self._git.is_ancestor(tip, commit)
        if not diverged or not self._git.is_ancestor(self._git.merge_base(tip, head), commit):
            return False
        # A commit that has left the target must not come back in the branch's history.
        not_its_own = ["-1", "--invert-grep", "--extended-regexp", f"--grep=^Orchestrator-(Leaf|Revert): #{leaf}$"]
        return not self._git.run("rev-list", *not_its_own, tip, f"^{commit}", f"^{head}", "--")


def _ours(branch: str) -> str:
    return f"{REFS}/ours/{flat(branch)}/"


def _carried(branch: str) -> str:
    return f"{_ours(branch)}carried"
