"""A run that a release began goes on under today's code, and no finished call is paid for again."""

import signal
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.proof.test_proof import EMPTY, SHOWS, code, start
from tests.support.held_gate import HeldGate
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.world import finding, wait_until

pytestmark = pytest.mark.long

PLAIN_LEAF = {"implement": 1, "review": 2}
LEAF_WITH_A_FIX = {"implement": 1, "review": 4, "skeptic": 1, "fix": 1, "verify": 1}
"""Where the release began the review of the fix. Today that is one call."""


def two_leaves(world, release):
    release.lend_agent(world)
    small_workflow(world, lenses={"correctness": "Is it right?", "tests": "Is it tested?"})
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2])


def raise_blocking_finding(world):
    world.script(role="review", leaf=2, lens="tests", round=1, output={"findings": [finding("blocking")]})


def answered(world, leaf):
    """The calls that gave an answer, by role."""
    return Counter(call["role"] for call in world.calls(leaf=leaf) if call["ended"])


def running_steps(world):
    with closing(sqlite3.connect(f"file:{world.state / 'journal.sqlite'}?mode=ro", uri=True)) as journal:
        return journal.execute("SELECT count(*) FROM steps WHERE status = 'running'").fetchone()[0]


def kill_release_during(world, release, calls_so_far, **call):
    """Kill the release's wave when this call is at work, and all the earlier ones are in its journal."""
    world.script(**call, times=1, wait_for="never")
    wave = release.start(world, "wave", 1)
    wait_until(lambda: len(world.calls()) == calls_so_far and world.calls(**call) and running_steps(world) == 1)
    wave.kill()
    wave.wait()


def finish_today(world, calls_of_leaf_2):
    world.wave()
    assert world.landed() == [2, 3]
    assert [world.is_closed(number) for number in (1, 2, 3)] == [True] * 3
    assert answered(world, 2) == calls_of_leaf_2
    assert answered(world, 3) == PLAIN_LEAF


@pytest.mark.parametrize(
    ("call", "calls_so_far"),
    [({"role": "review", "lens": "correctness"}, 3), ({"role": "fix"}, 5), ({"role": "verify"}, 6)],
    ids=["review", "fix", "verify"],
)
def test_a_kill_in_the_pipeline(world, release, call, calls_so_far):
    two_leaves(world, release)
    raise_blocking_finding(world)
    kill_release_during(world, release, calls_so_far, **call)
    finish_today(world, LEAF_WITH_A_FIX | {"review": 3})
    assert world.read("a.txt") == "a\n# leaf 2"
    assert world.read("leaf_2.txt") == "# fixed"


def test_a_kill_in_the_second_round_keeps_its_lenses_apart_and_its_findings_unjoined(world, release):
    two_leaves(world, release)
    small_workflow(world, rounds=2, lenses={"correctness": "Is it right?", "tests": "Is it tested?"})
    raise_blocking_finding(world)
    world.script(role="review", leaf=2, lens="correctness", round=1, output={"findings": [finding(title="Other")]})
    kill_release_during(world, release, 10, role="review", lens="tests", round=2)
    finish_today(world, LEAF_WITH_A_FIX | {"skeptic": 2, "verify": 2})


def test_an_unproven_change_whose_lenses_are_paid_is_fixed_after_them(world, release):
    if release.commit == "cd93531":
        pytest.skip("it had no proof")
    release.lend_agent(world)
    start(world, code(a=2) | EMPTY)
    world.script(role="review", round=1, output={"findings": [finding(file="code.py")]})
    world.script(role="fix", write=SHOWS)
    kill_release_during(world, release, 5, role="verify")
    world.wave()
    assert answered(world, 2) == LEAF_WITH_A_FIX | {"review": 2}


def hold_under_release(world, release):
    two_leaves(world, release)
    raise_blocking_finding(world)
    world.script(role="verify", output={"holds": False})
    release.run(world, "wave", 1, code=1)


def test_a_leaf_held_on_a_finding_stays_held_until_it_is_approved(world, release):
    hold_under_release(world, release)
    world.wave(code=1)
    assert world.states() == {2: "held", 3: "blocked"}
    assert "A fault" in world.rows()[2]["reason"]
    world.run("approve", 1, 2)
    finish_today(world, LEAF_WITH_A_FIX)


def test_an_approval_given_under_the_release_still_counts(world, release):
    hold_under_release(world, release)
    release.run(world, "approve", 1, 2)
    finish_today(world, LEAF_WITH_A_FIX)
    assert len(world.rows()[2]["deferred"]) == 1


@pytest.mark.parametrize(("when", "landed"), [("before", []), ("after", [2])], ids=["before", "after"])
def test_a_kill_as_the_target_moves(world, release, when, landed):
    two_leaves(world, release)
    # The first move makes the branch.
    wave = release.start_with_fuse(world, f"{when} moving refs/heads/{world.target} 2", "wave", 1)
    world.finish(wave, code=-signal.SIGKILL)
    assert answered(world, 2) == PLAIN_LEAF
    assert world.landed() == landed
    finish_today(world, PLAIN_LEAF)


@pytest.mark.parametrize(
    ("call", "calls_so_far", "reviews"),
    [({"role": "resolve"}, 4, 3), ({"role": "review", "repair": 1, "lens": "tests"}, 6, 4)],
    ids=["resolve", "review"],
)
def test_a_kill_in_a_repair(world, release, call, calls_so_far, reviews):
    two_leaves(world, release)
    release.run(world, "wave", 1, "--no-merge")
    world.git("checkout", "--quiet", "-B", world.target, "main")
    commit(world.repo, {"a.txt": "a\nby a person\n"})
    world.git("checkout", "--quiet", "main")
    kill_release_during(world, release, calls_so_far, **call)
    finish_today(world, {"implement": 1, "review": reviews, "resolve": 1})
    assert sorted(world.read("a.txt").splitlines()) == ["# leaf 2", "a", "by a person"]


def test_a_kill_in_the_merge_queue(world, release):
    release.lend_agent(world)
    with closing(HeldGate(world, (2, 3), wave=lambda *flags: release.run(world, "wave", 1, *flags))) as gate:
        merge = release.start(world, "merge", 1)
        wait_until(lambda: "2" in gate.running())
        gate.say("2")
        wait_until(lambda: world.landed() == [2] and "23" in gate.running())
        merge.kill()
        merge.wait()
        paid = len(world.calls())
        gate.say("all")
        world.run("merge", 1)
    assert world.landed() == [2, 3]
    assert len(world.calls()) == paid
    # A release's green may have come from a shared build folder, so the target is gated once more.
    assert sorted(name for name, _ in gate.runs()) == ["2", "2", "23", "23"]


def test_failed_skipped_and_reverted_leaves_stay_so_until_they_are_replayed(world, release):
    release.lend_agent(world)
    small_workflow(world)
    for number in (2, 3, 4, 5):
        world.leaf(number, f"{number}.txt")
    world.leaf(6, "6.txt", blocked_by=[3])
    world.leaf(7, "7.txt", blocked_by=[5])
    world.script(role="review", leaf=2, exit=1)
    release.run(world, "wave", 1, "--only", 2, "--only", 4, code=1)
    release.run(world, "revert", 1, 4)
    release.run(world, "skip", 1, 3)
    release.run(world, "skip", 1, 5, "--release")
    paid = len(world.calls())

    world.wave(code=1)
    assert world.states() == {2: "failed", 3: "skipped", 4: "reverted", 5: "skipped", 6: "blocked", 7: "landed"}
    assert {call["leaf"] for call in world.calls()[paid:]} == {7}
    assert not world.is_closed(4)

    world.script(role="review", leaf=2)
    world.run("replay", 1, 2)
    world.run("replay", 1, 4)
    assert len(world.calls(leaf=2, role="implement")) == 1
    assert world.read("2.txt") == "# leaf 2"
    assert world.read("4.txt") == "# leaf 4"


def test_a_kill_on_github_with_the_branch_pushed(github, release):
    two_leaves(github, release)
    raise_blocking_finding(github)
    kill_release_during(github, release, 5, role="fix")
    # Only the first release opens a draft before review.
    assert github.counts()["pulls"] == (release.commit == "cd93531")
    finish_today(github, LEAF_WITH_A_FIX | {"review": 3})
    assert github.duplicates() == []


def test_a_kill_on_github_before_the_answer_to_a_merge_arrives(github, release):
    def kill_after_merge(when, request):
        if (when, request.name) == ("after", "pulls/merge"):
            wave.kill()
            wave.wait()

    two_leaves(github, release)
    github.server.hooks.append(kill_after_merge)
    wave = release.start(github, "wave", 1)
    github.finish(wave, code=-signal.SIGKILL)
    github.server.hooks.remove(kill_after_merge)
    assert github.landed() == [2]
    finish_today(github, PLAIN_LEAF)
    assert github.duplicates() == []
