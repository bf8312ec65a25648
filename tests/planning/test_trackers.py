"""An issue that stands for other issues has them as leaves, or is refused. It is never a leaf itself."""

import pytest

from orchestrator.core.errors import UsageError
from tests.planning.epics import EPIC, LEAF, children, edges, issue, load

RUNS = "Checkout & refunds: #11, #12\n\nMail — #13"


@pytest.mark.parametrize(
    "name", ["**T{}", "**Step {}**", "WP-{}", "1.{}", "[M{}]", "T{}.", "**T{}:**", "Task {}", "(a)", "B", "**S{}a**"]
)
def test_a_step_name_may_stand_before_each_child(name):
    end = "**" * (name.count("**") == 1)
    rows = [f"- [ ] {name.format(n)} #1{n}{end} — Drop the old flag" for n in (1, 2, 3)]
    assert children("\n".join(["## To do", *rows])) == {11, 12, 13}


def test_a_row_with_a_step_name_keeps_its_blockers():
    epic = load(issue(EPIC, "- [ ] **T1 #11** — Drop it\n- [ ] **T2 #12** — Tag it (after #11)"))
    assert edges(epic) == {(12, 11)}


@pytest.mark.parametrize(
    "opening",
    [
        "This is the tracking issue for the spring clean.",
        "<!-- template -->\n## Summary\n\nThis is an **umbrella issue**.",
        "Meta-issue for the spring clean.",
        "We want less debt. This epic collects the work.",
        "This issue tracks the remaining issues of the clean-up.",
    ],
)
def test_an_opening_that_calls_it_a_tracker_makes_its_runs_children_and_it_is_refused_without_any(opening):
    assert children(f"{opening}\n\n{RUNS}\n\nFound in: #9") == {11, 12, 13}
    with pytest.raises(UsageError, match="looks like a tracker"):
        load(issue(EPIC, opening))


@pytest.mark.parametrize("body", [RUNS, "What is left.\n\n#11 #12 #13"])
def test_little_more_than_references_is_refused(body):
    with pytest.raises(UsageError, match="looks like a tracker"):
        load(issue(EPIC, body))


@pytest.mark.parametrize(
    "fields", [{"title": "Epic: mail"}, {"type": "Epic"}, {"labels": ("tracker",)}, {"body": "This is a tracker."}]
)
def test_a_child_that_is_a_tracker_of_nothing_waits(fields):
    [reason] = load(issue(LEAF, **fields)).leaves[LEAF].outside
    assert reason.startswith("looks like a tracker")


@pytest.mark.parametrize(
    "body",
    [
        "Tracking issue: #5\n\nFix the cart.",
        "Tracking issue for the clean-up: #5",
        "> This is the tracking issue for it.\n\nFix the cart.",
        "This issue tracks the crash in the cart.",
        "The tracker for parcels is slow.",
        "This is a tracker bug: parcels vanish.",
        "Fix the cart.\n\nRelated: #3, #4, #5",
        "Fix the cart.\n\nReported in: #3, #4, #5",
        "Fix the cart.\n\nDepends on: #3, #4, #5",
    ],
)
def test_a_task_that_only_speaks_of_trackers_or_other_issues_is_a_leaf(body):
    assert list(load(issue(EPIC, body)).leaves) == [EPIC]
