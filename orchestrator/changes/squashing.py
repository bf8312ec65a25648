"""Reviewers judge a leaf's last tree, and not the steps that led to it. So those steps reach no branch of the forge.

Blocking.
"""

import re

from orchestrator.changes.branch_notes import step_message
from orchestrator.forge.local.forge import LocalTarget
from orchestrator.git.repository import Git
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.tracking.trailers import NOT_OURS

_MADE_OF = re.compile(r"(?m)^Made of: ([0-9a-f]{40,64})$")


def is_pushed(run: RunContext) -> bool:
    """Whether this run's work leaves the machine. A target of the user's own is taken to push."""
    return type(run.target) is not LocalTarget


def squashed(run: RunContext, record: LeafRecord, base: str, commit: str) -> str:
    """The reviewed tree, on a history that has only the target, people's commits and what was offered before."""
    git = run.git
    if not is_pushed(run):
        return commit
    parents = git.run("rev-list", *NOT_OURS, commit, f"^{base}", "--").split()
    if record.change and git.is_ancestor(record.change.commit, commit):
        parents.insert(0, record.change.commit)
    if not _has_other_trees(git, commit, [*parents, base]):
        return commit
    published = run.target.published(record.branch)
    if published and (shared := git.common_ancestor(published, commit)):
        parents.append(shared)
    parents.append(base)
    if not _has_other_trees(git, commit, parents):
        return commit
    newest = git.run("merge-base", "--independent", *parents).split()
    text = step_message(run, record, base, _subject(run, record, parents), f"Step: reviewed\nMade of: {commit}")
    made = git.commit(git.tree(commit), [parent for parent in dict.fromkeys(parents) if parent in newest], text)
    return run.steps.keep(record.id, made)


def _subject(run: RunContext, record: LeafRecord, parents: list[str]) -> str:
    """What the commit does beyond the one that was offered before, if it follows one."""
    if not record.change or record.change.commit not in parents:
        return record.title
    repair = record.queue.repair
    subjects = {
        "conflict": f"Resolve the conflicts with {run.target.name}",
        "red": "Fix the failing checks",
        "requested": "Make the changes that review asked for",
        "amended": "Take in the commits that people pushed",
        "moved": f"Move onto the new {run.target.name}",
        "remake": "Regenerate files",
    }
    return subjects.get(repair.kind if repair else "", "Revise the change")


def steps_behind(git: Git, commit: str, base: str) -> list[str]:
    """The commits that were squashed into this one's history, as far as this clone has them."""
    return list(filter(git.resolve, _MADE_OF.findall(git.messages(commit, base))))


def _has_other_trees(git: Git, commit: str, beyond: list[str]) -> bool:
    trees = git.run("rev-list", "--no-commit-header", "--format=%T", commit, "--not", *beyond, "--").split()
    return bool(set(trees) - {git.tree(commit)})
