"""People change the epic while a run is under way."""

import pytest

from orchestrator.core.issues import mark
from orchestrator.engine.journal import Journal
from orchestrator.runs.store import Store
from orchestrator.tracking import decisions
from tests.support.repos import write
from tests.support.world import finding, wait_until


def begin(world, *args):
    """Start a wave, and return once the author of #2 is at work. It ends on `world.release("go")`."""
    world.script(role="implement", leaf=2, wait_for="go")
    wave = world.start("wave", 1, *args)
    wait_until(lambda: world.calls(leaf=2) or wave.poll() is not None)
    return wave


def hears(wave, words):
    wait_until(lambda: words in "".join(wave.log.with_suffix(end).read_text() for end in (".out", ".err")))


def test_an_added_leaf_lands_while_another_is_still_at_work(world):
    world.leaf(2, "a.txt")
    wave = begin(world)
    world.leaf(3, "b.txt")
    wait_until(lambda: world.is_closed(3))
    world.release("go")
    world.finish(wave)
    assert world.landed() == [3, 2]
    assert world.is_closed(1)


@pytest.mark.parametrize("how", ["taken out", "closed", "deleted"])
def test_an_unwanted_leaf_stops_in_mid_call_and_the_others_land(world, how):
    world.leaf(2, "a.txt", "c.txt")
    world.leaf(3, "b.txt")
    wave = begin(world)
    if how == "deleted":
        (world.issues / "2.md").unlink()
    else:
        world.leaf(2, "a.txt", **({"state": "not_planned"} if how == "closed" else {"parent": None}))
    world.finish(wave)
    assert world.landed() == [3]
    assert [call["role"] for call in world.calls(leaf=2)] == ["implement"]


SLOW_TO_RECONCILE = """
import asyncio, runpy
import orchestrator.runs.following as following

async def reconcile_all(run, usual=following.reconcile_all, **options):
    run.wake.set()
    await asyncio.sleep(2)
    await usual(run, **options)

following.reconcile_all = reconcile_all
runpy.run_module("orchestrator", run_name="__main__")
"""


def test_a_leaf_gets_the_files_of_a_closed_one_whose_lane_ends_while_the_poll_is_still_at_work(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "a.txt")
    world.script(role="implement", leaf=2, wait_for="go")
    wave = world.start("wave", 1, program=("-c", SLOW_TO_RECONCILE))
    wait_until(lambda: world.calls(leaf=2))
    world.leaf(2, "a.txt", state="closed")
    world.finish(wave)
    assert world.landed() == [3]


def test_a_skip_from_another_machine_stops_the_leaf_in_mid_call(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt")
    wave = begin(world)
    with Journal(world.state, write=False) as journal:
        record = Store(journal, 1).get(2)
    _, text = decisions.comment(record, decisions.decided_now(record, decisions.SKIP))
    write(world.issues, {"1.comments/theirs.md": f"{text}\n\n{mark('decision:2')}\n"})
    world.finish(wave)
    assert world.states() == {2: "skipped", 3: "landed"}
    assert [call["role"] for call in world.calls(leaf=2)] == ["implement"]


@pytest.mark.parametrize("how", ["cancelled", "deleted", "emptied"])
def test_a_run_ends_with_its_epic_and_never_pays_for_the_epic_itself(world, how):
    world.leaf(2, "a.txt")
    wave = begin(world, "--watch")
    if how == "cancelled":
        world.issue(1, "The epic", state="not_planned")
    elif how == "deleted":
        (world.issues / "1.md").unlink()
    else:
        world.leaf(2, "a.txt", parent=None)
    world.finish(wave, code=1)
    assert len(world.calls()) == 1
    assert world.landed() == []


def test_a_cancelled_umbrella_ends_its_own_leaves_and_an_emptied_one_is_no_leaf(world):
    for umbrella, leaf in ((7, 2), (8, 3)):
        world.issue(umbrella, "Part", parent=1)
        world.leaf(leaf, "a.txt", parent=umbrella, blocked_by=[2] * (leaf == 3))
    world.leaf(4, "b.txt")
    wave = begin(world)
    world.leaf(3, "a.txt", parent=None)
    world.issue(7, "Part", parent=1, state="not_planned")
    world.finish(wave, code=1)
    assert world.landed() == [4]
    assert {call["leaf"] for call in world.calls()} == {2, 4}


def test_a_new_blocker_holds_a_reviewed_change_which_lands_later_for_nothing(world):
    world.leaf(2, "a.txt")
    world.issue(9, "Migrate first")
    wave = begin(world)
    world.issue(1, "The epic", blocked_by=[9])
    world.release("go")
    world.finish(wave, code=1)
    assert world.landed() == []
    assert world.rows()[2]["reason"] == "waits for #9, which is open and outside this epic"
    paid = len(world.calls())
    world.issue(9, "Migrate first", state="closed")
    world.wave()
    assert world.landed() == [2]
    assert len(world.calls()) == paid


def test_no_fix_is_paid_for_while_a_landed_blocker_is_reopened(world):
    world.leaf(2, "a.txt", blocked_by=[3])
    world.leaf(3, "b.txt")
    world.script(role="review", leaf=2, output={"findings": [finding()]})
    wave = begin(world)
    wait_until(lambda: world.is_closed(3))
    world.leaf(3, "b.txt")
    world.release("go")
    world.finish(wave, code=1)
    assert world.landed() == [3]
    assert world.calls(role="fix") == []


@pytest.mark.parametrize("fault", ["cycle", "front matter", "footprint"])
def test_a_bad_edit_holds_only_its_own_leaves(world, fault):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2])
    world.leaf(4, "c.txt", blocked_by=[3])
    wave = begin(world)
    if fault == "cycle":
        world.leaf(3, "b.txt", blocked_by=[2, 4])
    elif fault == "footprint":
        world.leaf(3, "../b.txt", blocked_by=[2])
    else:
        (world.issues / "3.md").write_text("---\nparent: [\n")
    hears(wave, "dependency cycle" if fault == "cycle" else "goes on with what it can read")
    world.release("go")
    world.finish(wave, code=1)
    assert world.landed() == [2]
    assert len(world.calls(role="implement")) == 1
    assert not world.is_closed(1)


OWN_FORGE = """
from pathlib import Path
from orchestrator import LocalForge

class Elsewhere(LocalForge):
    def issues(self, numbers):
        found = super().issues(numbers)
        return {n: issue for n, issue in found.items() if not Path(__file__).with_name(f"deleted-{n}").exists()}
"""

REOPENS_AT_ONCE = """
from orchestrator import LocalForge

class Reopens(LocalForge):
    def close(self, number):
        super().close(number)
        if number == 2:
            self.reopen(number)
"""


def use_forge(world, source, name):
    (world.folder / "own_forge.py").write_text(source)
    world.configure(forge={"kind": f"own_forge:{name}"})
    return {"PYTHONPATH": str(world.folder)}


def test_a_users_forge_that_keeps_its_issues_elsewhere_is_read_again_without_a_feed(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2])
    world.script(role="implement", leaf=2, shell=f"touch {world.folder}/deleted-1")
    world.wave(env=use_forge(world, OWN_FORGE, "Elsewhere"), code=1)
    assert world.landed() == []
    assert world.calls(leaf=3) == []


def test_an_issue_that_is_closed_and_reopened_between_two_looks_keeps_its_epic_open(world):
    world.leaf(2, "a.txt")
    world.wave(env=use_forge(world, REOPENS_AT_ONCE, "Reopens"), code=1)
    assert not world.is_closed(1)


@pytest.mark.long
def test_on_github_a_watching_run_polls_for_nothing_and_ends_with_its_epic(github):
    github.hub.protect(approvals=1)
    github.leaf(2, "a.txt")
    wave = github.start("wave", 1, "--watch")
    hears(wave, "needs an approval")
    wait_until(lambda: [r.unchanged for r in github.server.requests if r.name == "issues/list-for-repo"][-1])
    github.hub.close(1, "not_planned")
    github.finish(wave, code=1)
    assert github.landed() == []
