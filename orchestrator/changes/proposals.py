"""A leaf's change as the forge is offered it."""

from orchestrator.forge.protocol import Proposal
from orchestrator.leaf.record import LeafRecord
from orchestrator.review.inspection import protected
from orchestrator.runs.context import RunContext
from orchestrator.views import posts


def proposal(run: RunContext, record: LeafRecord, *, draft: bool = False, reviewed: bool = True) -> Proposal:
    assert record.change
    revert = record.change.revert
    title = f"Revert: {record.title}" if revert else record.title or f"Resolve #{record.id}"
    return Proposal(
        leaf=record.id,
        branch=record.branch,
        commit=record.change.commit,
        title=posts.title(run.commit_style.title(record.id, title)),
        body=posts.pull_request(record),
        message=run.commit_style.message(record, title, posts.commit_body(record), revert=revert),
        draft=draft,
        reviewed=reviewed,
        supersedes=record.on_target.commit or "",
    )


def propose(run: RunContext, record: LeafRecord, *, draft: bool = False, reviewed: bool = True) -> str | None:
    """Publish the change and return its address, or None if its history must not be published. Blocking."""
    assert record.change
    if _has_left_the_forge(run, record.change.base, record.branch):
        return None
    return run.target.propose(proposal(run, record, draft=draft, reviewed=reviewed))


def _has_left_the_forge(run: RunContext, base: str, branch: str) -> bool:
    """A person may have removed `base` from the target because it leaks something. A push would put it back."""
    if run.git.is_ancestor(base, run.target.head()):
        return False
    published = run.target.published(branch)
    return not (published and run.git.is_ancestor(base, published))


def protected_content(run: RunContext, record: LeafRecord) -> dict[str, str]:
    """For each protected path that the change touches, the end of the id of its new content. Blocking."""
    assert record.change
    commit = record.change.commit
    return {
        path: run.git.run("ls-tree", commit, "--", f":(literal){path}").split("\t")[0][-12:]
        for path in protected(run.project, record.touched)
    }
