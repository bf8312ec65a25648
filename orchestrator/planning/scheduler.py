"""Which leaves start now, and why each other one waits. Pure, and cheap enough to ask after every event.

No leaf starts before what it needs is done, or on files that are held, unless it can stand on the leaves that it waits
for: they are reviewed, and only wait to land. No lane stays free while a leaf could take it.
So lanes are not drained for a leaf that runs alone, which would stall the epic behind one slow approval. It starts
when nothing is held: at the latest when the others, each of which starts once, have run out.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.planning.epic import Epic, Leaf
from orchestrator.planning.footprint import Footprint, clashes

_NO_FILES = Footprint()
# Up to this many held footprints are compared one by one. A long merge queue, or `plan`, needs an index.
_FEW_HOLDERS = 8


@dataclass(frozen=True)
class Board:
    """Where a run stands. Leaves that the epic shows as closed need not be repeated here."""

    done: frozenset[int] = frozenset()
    """Landed, completed, or skipped with their dependents released."""
    stopped: Mapping[int, str] = field(default_factory=dict)
    """Leaves that hold their dependents back: failed, held, skipped, reverted, or closed as not planned."""
    active: frozenset[int] = frozenset()
    """Running or ready, so not to be started."""
    held: Mapping[int, Footprint] = field(default_factory=dict)
    """Files held, by leaves of other epics too. A leaf that holds files and is not active was interrupted."""
    footprints: Mapping[int, Footprint] = field(default_factory=dict)
    """Scouted footprints. A leaf with none here or in the epic counts as touching nothing."""
    free_lanes: int = 0
    only: frozenset[int] | None = None
    stands_on: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """For each leaf in a stack, all the unlanded leaves under it, the lowest first."""
    firm: frozenset[int] = frozenset()
    """The leaves that another may stand on: they are reviewed, as are all under them, and only wait to land."""
    stack_depth: int = 0
    refused: Mapping[int, frozenset[int]] = field(default_factory=dict)
    """Leaves that a leaf has tried to stand on together. It waits until that set has changed."""


@dataclass(frozen=True)
class Wait:
    reason: str
    blocked: bool = False
    """Whether a stopped leaf holds it back, directly or not."""
    on: tuple[int, ...] = ()


_FOR_A_LANE = Wait("waits for a free lane")


@dataclass(frozen=True)
class Decision:
    start: tuple[int, ...]
    waits: dict[int, Wait]
    stands_on: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For the leaves that start on unlanded ones: all of those, the lowest first."""


def schedule(epic: Epic, order: Sequence[int], board: Board) -> Decision:
    """Start interrupted leaves first, then others by `order`. Each leaf that is still to start gets a reason."""
    done, stopped = _settled(epic, board)
    idle = [n for n in _complete(epic, order) if n not in done and n not in stopped and n not in board.active]
    waits = _dependency_waits(epic, idle, done, stopped)
    ahead = _ahead(epic, idle, board)
    waits = {n: Wait(f"waits for {_some(on)}", False, on) for n, on in ahead.items() if on} | waits
    # What each leaf waits for whatever its files are, where it could stand on all of that.
    below = {
        n: (*wait.on, *ahead.get(n, ()))
        for n, wait in waits.items()
        if len(wait.on) <= board.stack_depth and not epic.leaves[n].outside
        if _stack(board, n, (*wait.on, *ahead.get(n, ())))
    }
    waits = {n: wait for n, wait in waits.items() if n not in below}
    # An interrupted leaf that has since gained a blocker must not keep that blocker from its files.
    held = {n: files.without(epic.unreserved) for n, files in board.held.items() if n not in waits or not waits[n].on}
    held |= {n: reserved_by(epic, board, n) for n in sorted(board.active) if n in epic.leaves and n not in held}
    start: list[int] = []
    stands_on: dict[int, tuple[int, ...]] = {}
    candidates = sorted((n for n in idle if n not in waits), key=lambda n: n not in board.held)
    footprints = {n: reserved_by(epic, board, n) for n in candidates}
    rivals = _rivals(footprints | held) if len(held) + board.free_lanes > _FEW_HOLDERS else None
    # Work on a stack may have to be done again. A small leaf that none needs loses nothing by going last.
    needed = frozenset[int]().union(*{epic.leaves[n].needs for n in idle}) if board.firm else frozenset()
    may_yield = {n for n in candidates if n not in needed and n not in board.held and epic.leaves[n].size == "small"}
    stood_on = {lower for stack in board.stands_on.values() for lower in stack}
    queue = deque(candidates)
    while queue:
        number = queue.popleft()
        files = footprints[number]
        near = held if rivals is None else {n: held[n] for n in rivals(number, held)}
        if number in stood_on:
            # A leaf that stands on this one lands after it, and so keeps no file from it.
            near = {n: theirs for n, theirs in near.items() if number not in board.stands_on.get(n, ())}
        file_wait = None if number in board.held else _file_wait(files, near)
        on = (*board.stands_on.get(number, ()), *below.get(number, ()), *(file_wait.on if file_wait else ()))
        stack = _stack(board, number, on)
        if board.only is not None and number not in board.only:
            waits[number] = Wait("left out by --only")
        elif on and not stack:
            waits[number] = file_wait or Wait(f"waits for {_some(dict.fromkeys(on))}", False, on)
        elif stack and number in may_yield:
            may_yield.remove(number)
            queue.append(number)
        elif len(start) >= board.free_lanes:
            waits[number] = _FOR_A_LANE
        else:
            start.append(number)
            held[number] = files
            if stack:
                stands_on[number] = stack
    return Decision(tuple(start), waits, stands_on)


def _stack(board: Board, number: int, on: Sequence[int]) -> tuple[int, ...]:
    """These leaves and all under them, the lowest first. Nothing, if this leaf may not stand on them."""
    if not on or not board.firm.issuperset(on):
        return ()
    stack = tuple(dict.fromkeys(n for top in on for n in (*board.stands_on.get(top, ()), top)))
    if len(stack) > board.stack_depth or board.refused.get(number) == frozenset(stack):
        return ()
    return stack


def waves(epic: Epic, order: Sequence[int], board: Board) -> list[list[int]]:
    """The leaves that can run, each in the first group that follows what it needs and shares none of its files."""
    leaves = runnable(epic, order, board)
    groups: list[list[int]] = []
    members: list[int] = []
    wave_of: dict[int, int] = {}
    earliest: dict[frozenset[int], int] = {}
    for position, clash in enumerate(clashes([reserved_by(epic, board, n) for n in leaves])):
        number = leaves[position]
        needs = follows(epic.leaves[number])
        if needs not in earliest:
            earliest[needs] = 1 + max((wave_of.get(n, -1) for n in needs), default=-1)
        wave = next((w for w in range(earliest[needs], len(groups)) if not members[w] & clash), len(groups))
        if wave == len(groups):
            groups.append([])
            members.append(0)
        groups[wave].append(number)
        members[wave] |= 1 << position
        wave_of[number] = wave
    return [sorted(group) for group in groups]


def runnable(epic: Epic, order: Sequence[int], board: Board) -> list[int]:
    """The leaves that will land if nothing more goes wrong: each after what it needs, and otherwise by `order`."""
    leaves = _in_order(epic, order, board, lambda leaf: leaf.needs)
    if not any(epic.leaves[n].after for n in leaves):
        return leaves
    will_run = frozenset(leaves)
    return _in_order(epic, order, board, lambda leaf: leaf.needs | (leaf.after & will_run))


def follows(leaf: Leaf) -> frozenset[int]:
    """The leaves that go before it, needed or not."""
    return leaf.needs | leaf.after if leaf.after else leaf.needs


def _in_order(epic: Epic, order: Sequence[int], board: Board, before: Callable[[Leaf], frozenset[int]]) -> list[int]:
    done, stopped = _settled(epic, board)
    begun_first = sorted(_complete(epic, order), key=lambda n: n not in board.active and n not in board.held)
    # Leaves under one umbrella share one set of needs, so counting by set keeps this linear.
    waiting = defaultdict(list)
    for place, n in enumerate(begun_first):
        wanted = not epic.leaves[n].outside and (board.only is None or n in board.only)
        if n not in done and n not in stopped and (wanted or n in board.active):
            waiting[before(epic.leaves[n])].append((place, n))
    missing = {needs: len(needs - done) for needs in waiting}
    needed_by = defaultdict(list)
    for needs in waiting:
        for n in needs:
            needed_by[n].append(needs)

    ready = sorted(entry for needs, count in missing.items() if not count for entry in waiting[needs])
    result = []
    while ready:
        result.append(heapq.heappop(ready)[1])
        for needs in needed_by[result[-1]]:
            missing[needs] -= 1
            for entry in () if missing[needs] else waiting[needs]:
                heapq.heappush(ready, entry)
    return result


def footprint_of(epic: Epic, board: Board, number: int) -> Footprint:
    """The best that is known: what the leaf holds, else what its issue names, else what a scout found."""
    return board.held.get(number) or epic.leaves[number].footprint or board.footprints.get(number) or _NO_FILES


def reserved_by(epic: Epic, board: Board, number: int) -> Footprint:
    """The part of its footprint that keeps other leaves waiting."""
    return footprint_of(epic, board, number).without(epic.unreserved)


def _complete(epic: Epic, order: Sequence[int]) -> list[int]:
    return [n for n in dict.fromkeys((*order, *epic.leaves)) if n in epic.leaves]


def _settled(epic: Epic, board: Board) -> tuple[set[int], dict[int, str]]:
    done = set(board.done)
    stopped = {n: why for n, why in board.stopped.items() if n not in done}
    for n, leaf in epic.leaves.items():
        if leaf.state == "open" or n in done or n in stopped or n in board.active:
            continue
        if leaf.state == "closed":
            done.add(n)
        else:
            stopped[n] = "closed as not planned"
    return done, stopped


def _dependency_waits(epic: Epic, idle: list[int], done: set[int], stopped: Mapping[int, str]) -> dict[int, Wait]:
    culprit = {n: n for n in stopped}
    by_needs: dict[frozenset[int], tuple[Wait | None, int | None]] = {}
    waits = {}
    pending = set(idle)
    for number in (n for n in epic.needs_first if n in pending):
        leaf = epic.leaves[number]
        if leaf.needs not in by_needs:
            on = tuple(sorted(leaf.needs - done))
            cause = next((culprit[n] for n in on if n in culprit), None)
            if cause is not None:
                verb = "" if stopped[cause] == "failed" else "is "
                wait = Wait(f"blocked by #{cause}, which {verb}{stopped[cause]}", True, on)
                by_needs[leaf.needs] = wait, cause
            else:
                by_needs[leaf.needs] = Wait(f"waits for {_some(on)}", False, on) if on else None, None
        found, cause = by_needs[leaf.needs]
        if cause is not None:
            culprit[number] = cause
        elif leaf.outside:
            found = Wait("; ".join(leaf.outside), False, found.on if found else ())
        if found:
            waits[number] = found
    return waits


def _ahead(epic: Epic, idle: list[int], board: Board) -> dict[int, tuple[int, ...]]:
    """A leaf waits for those that only go first, as long as they can still land. One that has begun carries on."""
    ordered = [epic.leaves[n] for n in idle if epic.leaves[n].after and n not in board.held]
    will_run = set(runnable(epic, (), board)) if ordered else set()
    return {leaf.id: tuple(sorted(leaf.after & will_run)) for leaf in ordered}


def _rivals(footprints: Mapping[int, Footprint]) -> Callable[[int, Iterable[int]], list[int]]:
    """A function that tells which of some leaves share a file with one leaf."""
    bit = {n: 1 << position for position, n in enumerate(footprints)}
    masks = dict(zip(footprints, clashes(list(footprints.values())), strict=True))
    return lambda number, others: [n for n in others if masks[number] & bit[n]] if masks[number] else []


def _file_wait(files: Footprint, held: Mapping[int, Footprint]) -> Wait | None:
    shared = {n: name for n, theirs in held.items() if (name := files.overlap(theirs))}
    if not shared:
        return None
    on = tuple(sorted(shared))
    if files.everything:
        return Wait(f"its files are unknown, so it runs alone, after {_some(on)}", False, on)
    if held[on[0]].everything:
        return Wait(f"waits for #{on[0]}, which runs alone", False, on)
    return Wait(f"shares {shared[on[0]]} with #{on[0]}", False, on)


def _some(numbers: Iterable[int]) -> str:
    names = [f"#{n}" for n in numbers]
    return ", ".join(names) if len(names) <= 6 else f"{', '.join(names[:5])} and {len(names) - 5} more"
