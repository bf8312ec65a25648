"""`clean`: idle worktrees go. Work that has not landed goes only by force, and never while a process has it in hand."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from msgspec.structs import replace

from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs import reconcile
from orchestrator.runs.store import Leaves, epics, run_name
from orchestrator.workspace.git import Git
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
    with Journal(project.state_dir, write=force and not dry_run) as journal:
        kept = worktrees.kept()
        for leaf, refs in sorted(_refs_by_leaf(git, journal, list(kept)).items()):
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
    rows = [row for epic in epics(journal) if (row := Leaves(journal, epic).all().get(leaf))]
    for row in rows:
        running = journal.lock(run_name(row.epic)).holder() is not None
        if journal.alive(row.owner) or (running and row.state in ("waiting", "ready")):
            return False
    for row in () if dry_run else rows:
        with journal.db.transaction():
            journal.retire([step for step in journal.steps(run_name(row.epic), leaf) if step.stage != "scout"])
            Leaves(journal, row.epic).save([_without_work(row)])
    return True


def _without_work(row: LeafRecord) -> LeafRecord:
    if row.state in ("landed", "reverted"):
        return replace(row, tip=None)
    if row.reverting and not row.settled:
        return replace(row, **reconcile.LET_GO, state="landed", change=None, settled=True, stage="", reason="")
    row = replace(row, **reconcile.LET_GO, tip=None, change=None, repair=None, restart=None, proposed=None)
    row = replace(row, findings=(), touched=(), worktree="", redo="", holds=(), approved=(), repairs_used=0)
    if row.state in ("failed", "held"):
        again = f"orchestrator replay {run_name(row.epic)} {row.id}"
        return replace(row, state="failed", reason=f"{row.reason}\nIts work was removed by `clean`.", next=again)
    return replace(row, state="waiting", stage="", reason="") if row.state in ("ready", "waiting") else row
