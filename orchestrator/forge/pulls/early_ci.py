"""When the CI that a pull request had while it was stacked counts for the target, so that it need not run again.

A push would start CI anew. So a branch that has the very tree that will land is left as it is, and squashed.
"""

from collections.abc import Collection
from functools import lru_cache

from orchestrator.forge.protocol import Proposal
from orchestrator.forge.pulls.ci import Snapshot, judge
from orchestrator.forge.pulls.stacking import footings_in
from orchestrator.forge.pulls.values import Pull, Rules
from orchestrator.git.repository import Git

# What CI services call the branch that a pull request goes to. A job that reads it may test less for a footing.
_BASE_BRANCH = r"(github|gitea)[._]base_ref|pull_request\.base|change_target|(target|base)_?branch"
# A workflow of another repository, which may read it too.
_WORKFLOW_ELSEWHERE = r"/workflows/[^ ]+\.ya?ml@"


class EarlyCi:
    def __init__(self, git: Git, chosen_method: str | None, ignored: Collection[str]) -> None:
        self._git, self._chosen_method, self._ignored = git, chosen_method, ignored
        self._ran_on_what_lands = lru_cache(maxsize=16)(self._is_what_lands)

    def may_count(self, proposal: Proposal, pull: Pull, head: str, rules: Rules) -> bool:
        """As far as git and the rules tell. The pull request's tip must be in this clone."""
        if proposal.footing or proposal.draft or pull.draft or not self._allow(rules):
            return False
        return self._ran_on_what_lands(pull.tip, proposal.commit, head)

    def is_whole(self, snapshot: Snapshot | None, rules: Rules) -> bool:
        """Whether every required check has really run and passed, or may yet."""
        if not snapshot or snapshot.is_partial:
            return False
        verdict = judge(snapshot, rules.demands(snapshot, self._ignored), {})
        if verdict.failed or verdict.held:
            return False
        return bool(verdict.running) or (verdict.conclusive and not verdict.missing)

    def _allow(self, rules: Rules) -> bool:
        """Some CI runs only for the target. Only where checks are required by name does its absence show."""
        is_named = bool(rules.checks or rules.check_patterns) and not (rules.workflows or rules.scanners)
        return is_named and not (rules.up_to_date or rules.queue) and rules.method(self._chosen_method) == "squash"

    def _is_what_lands(self, tip: str, commit: str, head: str) -> bool:
        git = self._git
        if git.is_ancestor(head, tip):
            return False
        footings = footings_in(git, tip, head)
        if not footings or git.tree(footings[0]) != git.tree(head):
            return False
        merges = (git.merge(head, side) for side in (commit, tip))
        if any(merge.conflicts or merge.tree != git.tree(tip) for merge in merges):
            return False
        nothing = git.run("mktree", stdin="")
        search = f"-G{_BASE_BRANCH}|{_WORKFLOW_ELSEWHERE}"
        return not git.run("diff-tree", "-r", "--name-only", "-i", search, nothing, tip, "--")
