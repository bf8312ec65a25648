"""A leaf's change as the forge is offered it."""

from collections.abc import Iterable
from dataclasses import replace

from orchestrator.changes.branches import has_left_the_forge
from orchestrator.changes.ci_files import changed_ci_files
from orchestrator.changes.squashing import is_pushed
from orchestrator.changes.stopping import Held
from orchestrator.forge.protocol import Proposal, Shelf
from orchestrator.git import leaks
from orchestrator.leaf.clearance import holds_on
from orchestrator.leaf.holds import Hold, HoldKind
from orchestrator.leaf.record import LeafRecord
from orchestrator.review.inspection import protected
from orchestrator.runs.context import RunContext
from orchestrator.views import posts


def proposal(run: RunContext, record: LeafRecord, *, draft: bool = False) -> Proposal:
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
        subject_form=run.commit_style.title(record.id, "{title}"),
        supersedes=record.on_target.commit or "",
        footing=record.change.base if record.change.footing else "",
    )


def propose(run: RunContext, record: LeafRecord, *, draft: bool = False) -> str | None:
    """The one door to a leaf's branch on the forge, for a change that is through review. Blocking.

    Returns its address, or None if its base must not go to the forge. Raises `Held` if CI must not run it yet.
    """
    assert record.change
    if is_pushed(run) and (holds := unapproved(run, record)) and keeps_from_ci(run, record, holds):
        raise Held(holds)
    if record.change.footing and not run.survey.can_stack:
        return None
    if has_left_the_forge(run, record.change.ground, record.branch):
        return None
    if is_pushed(run) and not isinstance(run.target, Shelf):
        # A forge of the user's own pushes by itself.
        there = filter(None, [record.change.base, run.target.published(record.branch)])
        leaks.require_clean(run.git, record.change.commit, list(there))
    return run.target.propose(proposal(run, record, draft=draft))


def back_to_draft(run: RunContext, record: LeafRecord) -> str:
    """Keep people from merging what an earlier attempt offered. Nothing is pushed. Returns its address. Blocking."""
    published = run.target.published(record.branch)
    if not published:
        return record.url
    return run.target.propose(replace(proposal(run, record, draft=True), commit=published, reviewed=False))


def unapproved(run: RunContext, record: LeafRecord) -> tuple[Hold, ...]:
    """Why the change needs a person's approval. A revert was asked for. Blocking."""
    if record.reverting:
        return ()
    return holds_on(record, protected_content(run, record), let_through=run.settings.unresolved_blocking == "land")


def keeps_from_ci(run: RunContext, record: LeafRecord, holds: Iterable[Hold]) -> bool:
    """Whether review has not passed the change, or it alters what CI runs. Blocking."""
    in_ci = _ci_files(run, record)
    return any(hold.kind == HoldKind.BLOCKING or hold.subject.rpartition(":")[0] in in_ci for hold in holds)


def _ci_files(run: RunContext, record: LeafRecord) -> tuple[str, ...]:
    assert record.change
    if not (run.settings.protect_ci and is_pushed(run)):
        return ()
    return changed_ci_files(run.git, record.change.base, record.change.commit)


def protected_content(run: RunContext, record: LeafRecord) -> dict[str, str]:
    """For each protected path that the change touches, the end of the id of its new content. Blocking."""
    assert record.change
    commit = record.change.commit
    return {
        path: run.git.run("ls-tree", commit, "--", f":(literal){path}").split("\t")[0][-12:]
        for path in dict.fromkeys([*protected(run.project, record.touched), *_ci_files(run, record)])
    }
