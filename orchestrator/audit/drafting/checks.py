"""What code checks in a diagnosis of a goal: its files, and its order. Pure."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from orchestrator.core.errors import UsageError
from orchestrator.planning.footprint import Tree

Answer = Mapping[str, Any]

# They may all share one file, and GitHub lets an issue have 50 blockers.
MOST_LEAVES = 50


class BadDraft(Exception):
    """Why an answer cannot be filed, in words for the agent and the user."""


def ordered_leaves(causes: Sequence[Answer]) -> list[Answer]:
    """The leaves of all causes as one list, each after those that it needs, which it names by their new places."""
    leaves: list[Answer] = []
    needs: list[list[int]] = []
    if not 0 < (count := sum(len(cause["leaves"]) for cause in causes)) <= MOST_LEAVES:
        raise BadDraft(f"It has {count} leaves, and must have 1 to {MOST_LEAVES}.")
    for cause in causes:
        needs += [[len(leaves) + place for place in _needs(leaf, cause["leaves"])] for leaf in cause["leaves"]]
        leaves += cause["leaves"]
    try:
        TopologicalSorter(dict(enumerate(needs))).prepare()
    except CycleError as error:
        circle = " → ".join(f'"{leaves[place]["title"]}"' for place in error.args[1])
        raise BadDraft(f"Its `needs` form a cycle: {circle}.") from None
    order: list[int] = []
    while len(order) < count:
        order.append(next(n for n in range(count) if n not in order and set(needs[n]) <= set(order)))
    return [{**leaves[n], "needs": [order.index(need) + 1 for need in needs[n]]} for n in order]


def _needs(leaf: Answer, siblings: Sequence[Answer]) -> list[int]:
    titles = [sibling["title"] for sibling in siblings]
    places = []
    for need in leaf.get("needs") or ():
        if need in titles:
            places.append(titles.index(need))
        elif str(need).isdecimal() and 1 <= int(need) <= len(siblings):
            places.append(int(need) - 1)
        else:
            raise BadDraft(f'"{leaf["title"]}" needs `{need}`, which is no leaf of its cause.')
    return places


def check_files(leaves: Sequence[Answer], tree: Tree) -> None:
    """Each file exists, or a leaf says that it makes it."""
    said_new = {entry for leaf in leaves for entry in leaf.get("new_files") or ()}
    for leaf in leaves:
        check_paths(leaf, tree)
        if unknown := [entry for entry in absent(leaf["files"], tree) if entry not in said_new]:
            raise BadDraft(f'"{leaf["title"]}" names {", ".join(unknown)}: not in the repository, nor in `new_files`.')


def check_paths(leaf: Answer, tree: Tree) -> None:
    if not leaf["files"] or not all(entry.strip() and "`" not in entry for entry in leaf["files"]):
        raise BadDraft(f'"{leaf["title"]}" needs `files`: plain paths from the repository\'s root.')
    try:
        tree.footprint(leaf["files"])
    except UsageError as error:
        raise BadDraft(f'"{leaf["title"]}": {error.message}') from None


def absent(entries: Sequence[str], tree: Tree) -> list[str]:
    """The paths and globs that match no file."""
    return [entry for entry in entries if tree.files.isdisjoint(tree.footprint([entry]).files)]
