"""What a stacked leaf's branch stands on after a person has merged into it, rebased it or squashed it. Blocking.

It may then hold several footings, the branch of a leaf below, and a newer target. None of that is the leaf's work,
so its base is the merge of them all.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from orchestrator.changes import branches
from orchestrator.changes.branch_notes import base_of, step_message
from orchestrator.changes.footings import footing_at
from orchestrator.git import hunks
from orchestrator.git.grafting import scratch_commit
from orchestrator.git.merging import applied, merged
from orchestrator.git.repository import Git
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import named
from orchestrator.runs.context import RunContext
from orchestrator.steps.steps import keep_prefix
from orchestrator.tracking import trailers


@dataclass(frozen=True)
class _Commit:
    parents: list[str]
    text: str

    def is_step_of(self, leaves: Collection[int]) -> bool:
        return any(mark.leaf in leaves and mark.is_step for mark in trailers.marks_in(self.text))


def true_base(run: RunContext, record: LeafRecord, commit: str, head: str, former: str = "") -> str:
    """As `base_of`, but it need not be in the commit's history. `former` is the base of what the commit replaces."""
    git = run.git
    target = footing.ground if (footing := footing_at(git, head)) else head
    history = _history(git, commit, target)
    noted = [base for each in history.values() for base in trailers.bases_in(each.text)]
    recorded = record.change.base if record.change else ""
    named_bases = dict.fromkeys(filter(None, [former, *noted, recorded]))
    footings = {base: footing for base in filter(git.resolve, named_bases) if (footing := footing_at(git, base))}
    lower = {support.leaf for footing in footings.values() for support in footing.supports}
    lower.update(record.stands_on, (leaf for each in history.values() for leaf, _ in trailers.supports_in(each.text)))
    if not lower or not history:
        return base_of(run, record, commit, head)
    ground = git.merge_base(target, commit)
    parts = _others_work(run, record, commit, target, history, lower)
    if not parts and not git.resolve(keep_prefix(record.id) + commit):
        parts = _squashed_in(git, commit, ground, {base: footing.ground for base, footing in footings.items()})
    if not parts:
        return base_of(run, record, commit, head)
    newest = git.run("merge-base", "--independent", ground, *parts).split()
    if len(newest) == 1 and footing_at(git, newest[0]):
        return newest[0]
    return _mixed_footing(run, record.id, ground, newest, sorted(lower), commit)


def standing_on(run: RunContext, record: LeafRecord, base: str, commit: str, head: str) -> str:
    """The commit, or a child with the same tree, whose history says that this is its base."""
    if base_of(run, record, commit, head) == base:
        return commit
    text = step_message(run, record, base, record.title)
    return run.steps.keep(record.id, run.git.commit(run.git.tree(commit), [base, commit], text))


def _history(git: Git, commit: str, target: str) -> dict[str, _Commit]:
    """Parents first."""
    options = ["--topo-order", "--reverse", "-z", "--no-show-signature", "--format=%H %P%n%B"]
    history = {}
    for entry in filter(None, git.run("log", *options, commit, f"^{target}", "--").split("\0")):
        ids, _, text = entry.partition("\n")
        own, *parents = ids.split()
        history[own] = _Commit(parents, text)
    return history


def _others_work(
    run: RunContext, record: LeafRecord, commit: str, target: str, history: dict[str, _Commit], lower: Collection[int]
) -> list[str]:
    """The footings and the lower leaves' commits whose content the commit has."""
    git = run.git
    kept = set(git.refs(keep_prefix(record.id)).values())
    of_lower = _commits_of(run, lower, target)
    has_own_step: set[str] = set()
    for each, entry in history.items():
        if entry.is_step_of([record.id]) or has_own_step.intersection(entry.parents):
            has_own_step.add(each)
    found, reached = [], {commit}
    for each, entry in reversed(history.items()):
        if each not in reached:
            continue
        is_lowers = each not in has_own_step and (each in of_lower or entry.is_step_of(lower))
        if is_lowers or trailers.supports_in(entry.text):
            found.append(each)
        elif base := _moved_onto(git, each, entry, record.id, kept):
            reached.add(base)
        else:
            reached.update(entry.parents)
    return found


def _commits_of(run: RunContext, leaves: Iterable[int], target: str) -> set[str]:
    """Those of their branches that the target lacks, which people may have made."""
    tips = [branches.head(run.git, LeafRecord(run.number, leaf)) for leaf in leaves]
    return set(run.git.run("rev-list", *filter(None, tips), f"^{target}", "--").split())


def _moved_onto(git: Git, commit: str, entry: _Commit, leaf: int, kept: Collection[str]) -> str | None:
    """The base that a step of ours names. An older base may be in its history, and no longer in its content."""
    may_be_rebased = len(entry.parents) == 1 and commit not in kept
    if may_be_rebased or not entry.is_step_of([leaf]):
        return None
    noted = filter(git.resolve, trailers.bases_in(entry.text)[:1])
    return next((base for base in noted if git.is_ancestor(base, commit)), None)


def _squashed_in(git: Git, commit: str, ground: str, footings: dict[str, str]) -> list[str]:
    """The one of these footings, each with its own ground, that the commit differs from less than from the target."""
    trees = [applied(git, under, footing, ground).tree for footing, under in footings.items()]
    nearest = min([git.tree(ground), *trees], key=lambda tree: _distance(git, tree, commit))
    return [] if nearest == git.tree(ground) else [scratch_commit(git, nearest, ground)]


def _distance(git: Git, old: str, new: str) -> int:
    """In files and lines."""
    return sum(1 + len([*edit.added(), *edit.removed()]) for edit in hunks.between(git, old, new))


def _mixed_footing(run: RunContext, leaf: int, ground: str, parts: list[str], lower: list[int], commit: str) -> str:
    """It names versions that those leaves never had, so the leaf is moved off it before anything is pushed."""
    git, (mixed, *others) = run.git, parts
    for other in others:
        mixed = git.commit(merged(git, mixed, other).tree, [mixed, other], "Scratch")
    style = run.commit_style
    subject = style.title(leaf, f"Stand on what was brought in from {named(lower)}")
    text = trailers.footing_message(run.number, subject, [(number, commit) for number in lower], style.signer)
    return run.steps.keep(leaf, git.commit(git.tree(mixed), [ground], text))
