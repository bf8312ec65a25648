"""The fewest "blocked by" links that give an epic's order. Pure."""

from collections.abc import Sequence, Set


def fewest_edges(needs: Sequence[Set[int]], shares: Sequence[Set[int]]) -> list[tuple[set[int], set[int]]]:
    """For each leaf, the links to keep of those that it needs and of those that only order it.

    Both name earlier leaves by position. A need is dropped only for a path of needs, since a link that only orders
    does not hold a leaf back when its blocker fails.
    """
    needed_below: list[set[int]] = []
    all_below: list[set[int]] = []
    kept = []
    for needed, shared in zip(needs, shares, strict=True):
        implied_needs = {far for near in needed for far in needed_below[near]}
        implied = {far for near in (*needed, *shared) for far in all_below[near]}
        kept.append(({*needed} - implied_needs, {*shared} - {*needed} - implied))
        needed_below.append({*needed, *implied_needs})
        all_below.append({*needed, *shared, *implied})
    return kept
