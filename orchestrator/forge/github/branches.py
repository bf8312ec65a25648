"""What a leaf's branch on GitHub holds, and whose it is.

The branch's tip need not be the proposed commit itself. It *carries* that commit: it has the same change, perhaps
under a commit that adds the trailers, or merged with a newer target. That is judged by trees, so it needs no state,
and a person's "Update branch" is no amendment while any edit of theirs is.
"""

import re
import time

from orchestrator.forge.github.remote import REFS, Remote, flat
from orchestrator.forge.protocol import Proposal
from orchestrator.workspace.git import Git


def trailers(proposal: Proposal) -> list[str]:
    return re.findall(r"^Orchestrator-\w+: .+$", proposal.message, re.MULTILINE)


class Branches:
    def __init__(self, git: Git, remote: Remote) -> None:
        self._git, self._remote = git, remote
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
        beyond = self._git.run("rev-list", tip, f"^{commit}", f"^{head}", "--").split()
        return bool(beyond) and not set(beyond) <= set(self._git.refs(_ours(branch)).values())

    def publish(self, proposal: Proposal, head: str, *, as_one: bool) -> str:
        """Have the branch carry the proposal, unless that would drop people's commits. Returns its tip."""
        branch, commit = proposal.branch, proposal.commit
        while True:
            tip = self._remote.tip(branch)
            if tip and (self.carries(tip, commit, head) or self.is_amended(branch, tip, commit, head)):
                return tip
            base, tree = self._git.merge_base(commit, head), self._git.tree(commit)
            if as_one and not (tip and self.is_amended(branch, tip, head, head)):
                new = self._git.commit(tree, [base], proposal.message)
            elif tip and self._can_join(tip, commit, head):
                new = self._git.commit(tree, [tip, commit], proposal.message)
            elif set(trailers(proposal)) <= set(self._git.run("log", "-1", "--format=%B", commit).splitlines()):
                new = commit
            else:
                # With the trailers in the branch, a merge by a person or a queue brings them along too.
                new = self._git.commit(tree, [commit], proposal.message)
            if self.push(branch, new, tip, head):
                return new

    def push(self, branch: str, new: str, tip: str | None, head: str) -> bool:
        """Note the commits that we bring before we bring them: only those may ever be replaced."""
        brought = self._git.run("rev-list", new, f"^{head}", *([f"^{tip}"] if tip else []), "--").split()
        updates = "".join(f"update {_ours(branch)}{time.time_ns()}-{commit} {commit}\n" for commit in brought)
        self._git.run("update-ref", "--no-deref", "--stdin", stdin=updates)
        self.pushed_at[new] = time.monotonic()
        return self._remote.push(branch, new, tip)

    def remove(self, branch: str, merged_tip: str | None, head: str) -> None:
        """Delete the branch if all of it is merged or ours."""
        if tip := self._remote.tip(branch):
            if tip != merged_tip and self.is_amended(branch, tip, head, head):
                return
            if not self._remote.push(branch, None, tip):
                return
        self._git.delete_refs(self._git.refs(_ours(branch)))
        self._remote.forget(branch)

    def _can_join(self, tip: str, commit: str, head: str) -> bool:
        """Whether a merge with `commit`'s tree spares a forced push, and takes back nothing of the target's."""
        diverged = not self._git.is_ancestor(tip, commit)
        return diverged and self._git.is_ancestor(self._git.merge_base(tip, head), commit)


def _ours(branch: str) -> str:
    return f"{REFS}/ours/{flat(branch)}/"
