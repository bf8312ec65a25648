"""Seeded properties of the scheduler, over random epics and random runs of them."""

import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.planning.footprint import Footprint
from orchestrator.planning.ordering import LANDING_MINUTES, Model, rank
from orchestrator.planning.scheduler import Board, footprint_of, runnable, schedule, waves
from tests.planning.epics import issue, load
from tests.support.simulation import simulate

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=120)
# Each entry with the files that it stands for, so that overlap is judged here without the code under test.
ENTRIES = {"a.py": {"a"}, "b.py": {"b"}, "d/x.py": {"x"}, "d/y.md": {"y"}, "d/": {"x", "y"}, "d/*.py": {"x"}}
LANES = st.sampled_from([1, 2, 3, 4, 20])


@st.composite
def epics(draw):
    """An epic, a board on which leaves without files run alone, and whether two leaves share a file."""
    numbers = draw(st.permutations(range(1, draw(st.integers(2, 10)))))
    names = {n: draw(st.sets(st.sampled_from([*ENTRIES, f"own{n}.py"]), max_size=2)) for n in numbers}
    leaves = [
        issue(
            n,
            files=tuple(sorted(names[n])),
            blocked_by=tuple(draw(st.sets(st.sampled_from(numbers[:place]), max_size=2))) if place else (),
            size=draw(st.sampled_from(["small", "large"])),
        )
        for place, n in enumerate(numbers)
    ]
    files = {n: set().union(*(ENTRIES.get(name, {name}) for name in names[n])) for n in numbers}
    board = Board(footprints={n: Footprint(everything=True) for n in numbers if not names[n]})
    return load(*leaves), board, lambda a, b: bool(files[a] & files[b] or not files[a] or not files[b])


@SEEDED
@given(epics(), LANES, st.data())
def test_any_run_is_safe_leaves_no_lane_idle_and_isolates_failures(case, lanes, data):
    epic, board, share = case
    order = data.draw(st.permutations(sorted(epic.leaves)))
    running, ready, done, failed = set(), set(), set(), set()
    while True:
        active = running | ready
        now = replace(
            board,
            done=frozenset(done),
            stopped=dict.fromkeys(failed, "failed"),
            active=frozenset(active),
            held={n: footprint_of(epic, board, n) for n in active},
            free_lanes=lanes - len(running),
        )
        decision = schedule(epic, order, now)
        assert sorted([*decision.start, *decision.waits, *active, *done, *failed]) == sorted(epic.leaves)
        assert all(set(epic.leaves[n].blocked_by) <= done for n in decision.start)
        running |= set(decision.start)
        assert len(running) <= lanes
        assert not any(share(a, b) for a, b in combinations(running | ready, 2))
        for n, wait in decision.waits.items():
            could_start = set(epic.leaves[n].blocked_by) <= done and not any(share(n, m) for m in running | ready)
            assert wait.reason
            assert not could_start or len(running) == lanes
        if not running | ready:
            break
        n = data.draw(st.sampled_from(sorted(running | ready)))
        after = failed if data.draw(st.integers(0, 7)) == 7 else ready if n in running else done
        (running if n in running else ready).remove(n)
        after.add(n)

    def held_back(n):
        return any(m in failed or held_back(m) for m in epic.leaves[n].blocked_by)

    assert set(decision.waits) == set(filter(held_back, epic.leaves))
    assert all(wait.blocked for wait in decision.waits.values())


@SEEDED
@given(epics())
def test_waves_hold_each_leaf_once_after_its_blockers_and_apart_from_its_files(case):
    epic, board, share = case
    groups = waves(epic, (), board)
    wave_of = {n: place for place, group in enumerate(groups) for n in group}
    assert sorted(n for group in groups for n in group) == sorted(epic.leaves)
    assert all(wave_of[m] < wave_of[n] for n, leaf in epic.leaves.items() for m in leaf.blocked_by)
    assert not any(share(a, b) for group in groups for a, b in combinations(group, 2))


@SEEDED
@given(epics(), LANES, st.data())
def test_the_model_that_the_search_uses_times_a_run_as_the_real_scheduler_does(case, lanes, data):
    epic, board, _ = case
    leaves = runnable(epic, (), board)
    order = data.draw(st.permutations(range(len(leaves))))
    # No two sums of these are equal, so no two leaves end together.
    minutes = [data.draw(st.integers(1, 40)) + 2.0 ** -(place + 1) for place in range(len(leaves))]
    by_leaf = dict(zip(leaves, minutes, strict=True))
    real = simulate(epic, [leaves[i] for i in order], board, lanes, by_leaf, LANDING_MINUTES)
    assert Model.of(epic, board, leaves, lanes).makespan(order, minutes) == real


@settings(SEEDED, max_examples=25)
@given(epics(), LANES)
def test_the_order_has_every_leaf_and_does_not_depend_on_how_they_were_listed(case, lanes):
    epic, board, _ = case
    order = rank(epic, board, lanes)
    assert sorted(order) == sorted(epic.leaves)
    assert rank(replace(epic, leaves=dict(reversed(epic.leaves.items()))), board, lanes) == order


def test_a_chain_of_shared_files_starts_before_leaves_that_can_run_at_any_time():
    epic = load(*(issue(n, files=("ci.yml" if n > 6 else f"{n}.py",)) for n in range(1, 10)))
    minutes = dict.fromkeys(epic.leaves, 17)
    order = rank(epic, Board(), 3)
    assert set(schedule(epic, order, Board(free_lanes=3)).start) & {7, 8, 9}
    assert simulate(epic, order, Board(), 3, minutes, 3) < simulate(epic, sorted(epic.leaves), Board(), 3, minutes, 3)


def test_epic_1662_takes_at_most_160_simulated_minutes():
    rows = json.loads((Path(__file__).parents[1] / "data" / "epic-1662.json").read_text())["leaves"]
    epic = load(
        *(issue(r["id"], files=tuple(r["files"]), blocked_by=tuple(r["blocked_by"]), size=r["size"]) for r in rows)
    )
    assert simulate(epic, rank(epic, Board(), 3), Board(), 3, {r["id"]: r["agent_minutes"] for r in rows}, 3) <= 160


def test_an_interrupted_leaf_resumes_first_and_only_keeps_the_others_out():
    epic = load(issue(1, files=("a.py",)), issue(2, files=("a.py",)), issue(3), issue(4))
    decision = schedule(
        epic, (1, 2, 3, 4), Board(held={2: epic.leaves[2].footprint}, free_lanes=1, only=frozenset({1, 2, 3}))
    )
    assert decision.start == (2,)
    assert [decision.waits[n].reason for n in (1, 3, 4)] == [
        "shares a.py with #2",
        "waits for a free lane",
        "left out by --only",
    ]
