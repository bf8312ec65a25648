"""Epics built in memory. Issue 1000 is the epic, in the repository acme/shop."""

import json
from pathlib import Path

from orchestrator.core.issues import Issue, marks
from orchestrator.planning.epic import load_epic
from orchestrator.planning.footprint import Tree

EPIC, LEAF = 1000, 500
SAMPLES = json.loads((Path(__file__).parents[1] / "data" / "issue-forms.json").read_text())
TREE = next(sample["tree"] for sample in SAMPLES if "tree" in sample)


def issue(number, body="", **fields):
    return Issue(number, fields.pop("title", f"Issue {number}"), body, keys=tuple(marks(body)), **fields)


def load(*issues, tree=TREE, overrides=None, completed=(), missing=(), fetches=None, **options):
    """An issue that is not given exists, open and empty. The epic, if not given, has all the others as children."""
    known = {EPIC: issue(EPIC, children=tuple(each.number for each in issues))} | {each.number: each for each in issues}

    def fetch(numbers):
        if fetches is not None:
            fetches.append(sorted(numbers))
        return {n: known.get(n) or issue(n) for n in numbers if n not in missing}

    return load_epic(
        EPIC,
        fetch=fetch,
        completed=lambda refs: set(refs) & set(completed),
        tree=Tree(tree),
        repo="acme/shop",
        overrides=overrides or {},
        **options,
    )


def children(body):
    return set(load(issue(EPIC, body)).leaves)


def blockers(body):
    return set(load(issue(LEAF, body)).leaves[LEAF].blocked_by)


def files(body):
    footprint = load(issue(LEAF, body)).leaves[LEAF].footprint
    return set(footprint.files if footprint else ())


def edges(epic):
    """Each as (blocked, blocker)."""
    return {(n, blocker) for n, leaf in epic.leaves.items() for blocker in leaf.blocked_by}
