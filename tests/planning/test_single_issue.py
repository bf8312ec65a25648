"""An issue with no children is an epic of one leaf."""

import pytest

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import mark
from tests.planning.epics import EPIC, issue, load

FOLLOW_UP = issue(7, mark("deferred:1000:abc"), parent=EPIC, blocked_by=(EPIC,))


def test_a_plain_issue_is_its_own_leaf_with_its_files_and_blockers():
    epic = load(issue(EPIC, "Fix `card.py`.\n\n- [ ] Write a test\n\n## Dependencies\n- #3"))
    assert list(epic.leaves) == [EPIC]
    assert epic.umbrellas == {}
    assert epic.leaves[EPIC].footprint.files == ["src/shop/pay/card.py"]
    assert epic.leaves[EPIC].outside == ("waits for #3, which is open and outside this epic",)


@pytest.mark.parametrize(
    "root",
    [
        issue(EPIC, title="[Epic] Checkout"),
        issue(EPIC, title="Tracking issue for refunds"),
        issue(EPIC, title="Tech debt epic"),
        issue(EPIC, title="Umbrella for the flaky tests"),
        issue(EPIC, labels=("umbrella",)),
        issue(EPIC, "- [ ] #9"),
    ],
)
def test_an_empty_epic_is_not_taken_for_work(root):
    with pytest.raises(UsageError, match="has no leaves"):
        load(root, missing=[9])


@pytest.mark.parametrize("title", ["Cannot close an epic", "Epic titles are cut off", "Fix order tracking"])
def test_an_issue_about_epics_is_a_leaf(title):
    assert list(load(issue(EPIC, title=title)).leaves) == [EPIC]


@pytest.mark.parametrize(
    "body",
    [
        "The cart is empty.\n\n- #9 had the same symptom",
        "## Steps\n- Open the cart\n- Add a hat\n- Pay\n- Wrong total (#8)\n- Wrong mail (#9)",
        f"Order: #8 → #{EPIC} → #9",
    ],
)
def test_issues_that_it_lists_in_passing_are_not_run_in_its_place(body):
    assert list(load(issue(EPIC, body)).leaves) == [EPIC]


@pytest.mark.parametrize("body", ["- #9", "Tidy the cart.\n\n- #9 Cart totals", "- #9 fix the totals"])
def test_a_list_of_one_issue_is_a_list(body):
    assert list(load(issue(EPIC, body)).leaves) == [9]


def test_an_issue_that_is_called_an_epic_may_list_one_child():
    assert list(load(issue(EPIC, "- #9 Cart", title="Epic: checkout")).leaves) == [9]


def test_a_follow_up_makes_no_umbrella_of_it():
    root = issue(EPIC, children=(7,))
    assert list(load(root, FOLLOW_UP).leaves) == [EPIC]
    both = load(root, FOLLOW_UP, include_deferred=True)
    assert {n: set(leaf.needs) for n, leaf in both.leaves.items()} == {7: {EPIC}, EPIC: set()}


def test_a_follow_up_run_alone_still_needs_the_issue_that_it_came_from():
    epic = load(issue(EPIC, mark("deferred:5:abc"), parent=5, blocked_by=(5,)), issue(5, state="closed"))
    assert epic.leaves[EPIC].closed_outside == (5,)


@pytest.mark.long
def test_commands_about_a_leaf_take_a_single_issue_by_its_number_alone(world):
    world.issue(5, "One bug", "Do it.", files=["a.txt"])
    world.epic = 5
    world.script(role="implement", times=1, output={"outcome": "cannot"})
    assert "error" not in world.wave("--verify", code=1).stderr
    assert "+# leaf 5" in world.run("diff", 5).stdout
    assert "== implement" in world.run("logs", 5).stdout
    assert "skipped" in world.run("skip", 5).stdout
    world.run("replay", 5)
    assert world.states() == {5: "landed"}
    world.run("revert", 5)
    assert world.states() == {5: "reverted"}


def test_an_epic_needs_its_leaf_named(world):
    world.leaf(2, "a.txt")
    assert "name one of its leaves" in world.run("approve", 1, code=2).stderr
    assert "name the epic first" in world.run("replay", 2, code=2).stderr


def test_a_wave_lands_and_closes_a_single_issue(world):
    world.issue(5, "One bug", "Do it.", files=["a.txt"])
    world.epic = 5
    world.wave()
    assert world.landed() == [5]
    assert world.is_closed(5)
    calls = len(world.calls())
    world.wave()
    assert len(world.calls()) == calls
    assert world.states() == {5: "landed"}
