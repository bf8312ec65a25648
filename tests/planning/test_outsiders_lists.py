"""An outsider can edit their issue at any time, and must not have other issues worked on that way."""

import pytest

from orchestrator.core.issues import mark
from tests.planning.epics import EPIC, issue, load


def listing(number, *children, **fields):
    return issue(number, "## Sub-issues\n\n" + "".join(f"- [ ] #{child}\n" for child in children), **fields)


def test_an_outsiders_issue_in_a_trusted_epic_brings_in_nothing_by_its_text():
    epic = load(listing(EPIC, 2), listing(2, 7, 8, trusted=False))
    assert epic.leaves.keys() == {2}
    assert any("does not bring #7, #8 into the epic" in warning for warning in epic.warnings)


def test_its_native_children_count_since_only_maintainers_link_them():
    assert load(listing(EPIC, 2), listing(2, 7, 8, trusted=False, children=(7,))).leaves.keys() == {7}


def test_a_vouched_list_counts_and_a_later_edit_adds_nothing_to_it():
    first = load(listing(EPIC, 2), listing(2, 7, trusted=False), is_vouched=lambda each: True)
    assert first.leaves.keys() == {7}
    assert load(listing(EPIC, 2), listing(2, 7, 8, trusted=False), earlier=first).leaves.keys() == {7}


@pytest.mark.parametrize(("is_vouched", "leaves"), [(False, {2, 4}), (True, {2, 4, 7})])
def test_an_outsiders_epic_keeps_the_list_that_its_run_started_with(is_vouched, leaves):
    first = load(listing(EPIC, 2, 3, trusted=False), listing(3, 4))
    edited = listing(EPIC, 2, 3, 7, trusted=False)
    assert load(edited, listing(3, 4), earlier=first, is_vouched=lambda each: is_vouched).leaves.keys() == leaves


def test_an_outsiders_single_issue_does_not_become_an_epic_during_its_run():
    first = load(issue(EPIC, "Mend it.", trusted=False))
    assert load(issue(EPIC, "Mend it.\n\n## Tasks\n\n- [ ] #7\n", trusted=False), earlier=first).leaves.keys() == {EPIC}


def test_our_own_follow_up_counts_in_an_outsiders_list():
    issues = listing(EPIC, 2, 7, trusted=False), issue(7, mark("deferred:2:abc"))
    assert load(*issues, include_deferred=True, last_members=lambda: {EPIC, 2}).leaves.keys() == {2, 7}


def test_an_edit_between_two_commands_adds_no_leaf_until_a_label_vouches_for_it(github):
    github.issue(2, "Asked for", "Do it.", files=["a.txt"])
    github.issue(3, "Nobody asked for this", "Do it.", files=["b.txt"])
    github.issue(4, "Theirs", "## Tasks\n\n- [ ] #2", author="stranger")
    github.run("skip", "epic-4", "2")
    post = github.hub.posts[4]
    github.hub.edit(post, f"{post.body}\n- [ ] #3")
    assert "does not bring #3 into the epic" in github.run("plan", "epic-4").stdout

    post.labels, post.labelled_by, post.labelled_at = ["orchestrator"], "colleague", post.edited_at + 5
    assert "Nobody asked for this" in github.run("plan", "epic-4").stdout
