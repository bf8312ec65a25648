"""A footing is one commit on the target's head that adds the reviewed changes of the leaves under a leaf. Blocking.

It is that leaf's base. So the leaf's own diff is all that is reviewed, and all that is ever moved onto the target.
"""

from collections.abc import Sequence

from orchestrator.git.merging import applied
from orchestrator.git.repository import Git
from orchestrator.leaf.record import Footing, LeafRecord, Support
from orchestrator.leaf.stacks import named
from orchestrator.runs.context import RunContext
from orchestrator.tracking import trailers


def footing_at(git: Git, commit: str) -> Footing | None:
    """What this commit says of itself, so that it needs no journal."""
    supports = tuple(Support(leaf, version) for leaf, version in trailers.supports_in(git.message(commit)))
    if supports and len(parents := git.parents(commit)) == 1:
        return Footing(parents[0], supports)
    return None


def lay_footing(run: RunContext, leaf: int, lower: Sequence[LeafRecord], head: str) -> str | None:
    """None if those changes conflict with the target or with one another."""
    git, tree, supports = run.git, run.git.tree(head), []
    for record in lower:
        assert record.change
        merge = applied(git, record.change.base, record.change.commit, tree)
        if merge.conflicts:
            return None
        tree = merge.tree
        supports.append((record.id, record.change.version))
    style = run.commit_style
    subject = style.title(leaf, f"Stand on {named(record.id for record in lower)}")
    text = trailers.footing_message(run.number, subject, supports, style.signer)
    return run.steps.keep(leaf, git.commit(tree, [head], text))
