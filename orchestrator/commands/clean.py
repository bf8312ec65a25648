"""`clean`: idle worktrees and landed leaves' bulk go. Unlanded work goes only by force, and never from under a run."""

import re
from collections.abc import AsyncIterator, Collection, Iterator
from dataclasses import dataclass

from orchestrator.branch_review.history import REVIEWED_REFS
from orchestrator.commands.bulk import find_bulk, remove_bulk
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.git.repository import Git
from orchestrator.leaf.events import WorkRemoved
from orchestrator.leaf.stages import Stage
from orchestrator.runs.store import Store, epics, run_name
from orchestrator.steps.gate_steps import GateSteps
from orchestrator.steps.worker import open_executor
from orchestrator.workspace.base_hosts import base_of
from orchestrator.workspace.worktrees import Worktrees

_OF_A_LEAF = re.compile(r"refs/heads/orchestrator/(?:leaf|revert)-(\d+)|refs/orchestrator/keep/(\d+)/\w+")
_SNAPSHOT = re.compile(r"refs/orchestrator/snapshots/(\d+)-\w+")


@dataclass(frozen=True)
class Leftover:
    what: str
    spared: str = ""
    """Why it stays."""


async def clean(project: Project, *, force: bool, dry_run: bool) -> AsyncIterator[Leftover]:
    """Each leftover, just before it is removed."""
    git = Git(project.root)
    worktrees = Worktrees(project, git)
    for slot in worktrees.idle():
        yield Leftover(f"the idle worktree {slot}")
    if not dry_run:
        await worktrees.remove_idle()
    if bulk := await _clean_bulk(project, git, dry_run):
        yield bulk
    with Journal(project.state_dir, write=force and not dry_run) as journal:
        for leftover in _clean_reviewed(project, git, journal, force=force, dry_run=dry_run):
            yield leftover
        kept = worktrees.kept()
        by_leaf = _refs_by_leaf(git, journal, list(kept))
        if scratch := by_leaf.pop(0, None):
            what = f"refs to commits that `review` or `init --agent` made only to run them: {len(scratch)}"
            for leftover in _by_force(git, journal, what, scratch, force=force, dry_run=dry_run):
                yield leftover
        for leaf, refs in sorted(by_leaf.items()):
            branches = [ref.removeprefix("refs/heads/") for ref in refs if ref.startswith("refs/heads/")]
            worktree = kept.get(f"leaf-{leaf}")
            parts = [*branches, *([str(worktree)] if worktree else []), f"{len(refs) - len(branches)} kept commits"]
            what = f"unlanded work of #{leaf}: {', '.join(parts)}"
            places = {git.checked_out(branch) for branch in branches} - {None, worktree}
            if places or worktree == project.root:
                yield Leftover(what, f"it is checked out in {next(iter(places), worktree)}")
            elif not force:
                yield Leftover(what, "`clean --force` removes it")
            elif not _forget(journal, leaf, dry_run):
                yield Leftover(what, "a run has it in hand")
            else:
                yield Leftover(what)
                if not dry_run:
                    await worktrees.drop(f"leaf-{leaf}", force=True)
                    git.delete_refs(refs)


async def _clean_bulk(project: Project, git: Git, dry_run: bool) -> Leftover | None:
    with Journal(project.state_dir, write=False) as journal:
        bulk, is_in_use = find_bulk(journal), journal.has_other_writers()
    if not bulk.transcripts and not bulk.gate_runs:
        return None
    if not dry_run and not is_in_use:
        executor = open_executor(project, git)
        try:
            with Journal(project.state_dir, write=True) as journal:
                is_in_use = not remove_bulk(journal, GateSteps(project, git, journal, executor))
        finally:
            await executor.close()
    what = f"{len(bulk.transcripts)} transcripts of landed leaves, and their gates' results for each test"
    return Leftover(what, "a run is under way" if is_in_use else "")


def _clean_reviewed(project: Project, git: Git, journal: Journal, *, force: bool, dry_run: bool) -> Iterator[Leftover]:
    """A commit that is not on the base spares the next review from reading it again, so it goes only by force."""
    refs = git.refs(REVIEWED_REFS)
    merged = {ref for ref, commit in refs.items() if base_of(project, git, commit) == commit}
    if merged:
        yield Leftover(f"`review`'s refs to commits that are on the base: {len(merged)}")
        if not dry_run:
            git.delete_refs(merged)
    if others := refs.keys() - merged:
        what = f"`review`'s refs to commits that are not on the base: {len(others)}"
        yield from _by_force(git, journal, what, others, force=force, dry_run=dry_run)


def _by_force(
    git: Git, journal: Journal, what: str, refs: Collection[str], *, force: bool, dry_run: bool
) -> Iterator[Leftover]:
    """For refs that no leaf owns, and that a later command may use."""
    if not force:
        yield Leftover(what, "`clean --force` removes them")
    elif journal.has_other_writers():
        yield Leftover(what, "a run is under way")
    else:
        yield Leftover(what)
        if not dry_run:
            git.delete_refs(refs)


def _refs_by_leaf(git: Git, journal: Journal, kept: list[str]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {int(name[5:]): [] for name in kept if re.fullmatch(r"leaf-\d+", name)}
    for ref in git.refs("refs/heads/orchestrator/") | git.refs("refs/orchestrator/"):
        if match := _OF_A_LEAF.fullmatch(ref):
            found.setdefault(int(match[1] or match[2]), []).append(ref)
        elif match := _SNAPSHOT.fullmatch(ref):
            found.setdefault(journal.db.value("SELECT leaf FROM steps WHERE id = ?", match[1]) or 0, []).append(ref)
    return found


def _forget(journal: Journal, leaf: int, dry_run: bool) -> bool:
    """Have the journal stop counting on a leaf's commits. False if a process is at work on it, or may soon be."""
    records = [record for epic in epics(journal) if (record := Store(journal, epic).all().get(leaf))]
    for record in records:
        running = journal.lock(run_name(record.epic)).holder() is not None
        if journal.alive(record.claim.owner) or (running and record.state in ("waiting", "ready")):
            return False
    for record in () if dry_run else records:
        with journal.db.transaction():
            journal.retire([step for step in journal.steps(run_name(record.epic), leaf) if step.stage != Stage.SCOUT])
            Store(journal, record.epic).apply(leaf, WorkRemoved())
    return True
