"""A leaf's change as the forge is offered it."""

from orchestrator.forge.protocol import Proposal
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.steps.history import message
from orchestrator.views import posts
from orchestrator.workspace.inspection import protected


def proposal(run: RunContext, row: LeafRecord, *, draft: bool = False) -> Proposal:
    assert row.change
    title = f"Revert: {row.title}" if row.change.revert else row.title or f"Resolve #{row.id}"
    text = message(run.number, row.id, title, posts.commit_body(row), revert=row.change.revert)
    return Proposal(row.id, row.branch, row.change.commit, posts.title(title), posts.pull_request(row), text, draft)


def propose(run: RunContext, row: LeafRecord, *, draft: bool = False) -> str:
    return run.target.propose(proposal(run, row, draft=draft))


def holds(run: RunContext, row: LeafRecord) -> dict[str, str]:
    """Why a reviewed change may not land without a person's approval."""
    assert row.change
    reasons = {}
    if run.settings.unresolved_blocking == "hold":
        blocking = (finding for finding in row.remaining if finding.severity == "blocking")
        reasons = {f"blocking:{f.id}": f"a blocking finding remains: {f.title} ({f.file})" for f in blocking}
    for path in protected(run.project, row.touched):
        # The approval is of this content, so a later repair that edits the file again is held again.
        blob = run.git.run("ls-tree", row.change.commit, "--", f":(literal){path}").split("\t")[0][-12:]
        reasons[f"protected:{path}:{blob}"] = f"it changes the protected path {path}"
    return {key: reason for key, reason in reasons.items() if key not in row.approved}
