"""The local forge, and its target branch."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.issues import Draft


def test_children_are_found_by_their_parent_and_an_edit_is_seen(local, world):
    world.leaf(2)
    world.leaf(10)
    (world.issues / "README.md").write_text("No issue.")
    forge = local.forge()
    assert {n: issue.children for n, issue in forge.issues([1, 2, 99]).items()} == {1: (2, 10), 2: ()}
    world.leaf(10, parent=2)
    assert forge.issues([2])[2].children == (10,)


def test_many_writers_of_one_key_file_one_issue(local, world):
    forges = [local.forge() for _ in range(8)]
    drafts = [Draft(f"key:{n % 2}", "A: #1 *", "Text", 1, (1,), ("*.py",), "large") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(lambda forge, draft: forge.file(draft), forges, drafts))
    filed = forges[0].filed("key:")
    assert sorted(numbers) == [2] * 4 + [3] * 4 and filed["key:0"].number == numbers[0]
    issue = filed["key:1"]
    assert (issue.title, issue.parent, issue.blocked_by, issue.files) == ("A: #1 *", 1, (1,), ("*.py",))


def test_our_comment_is_replaced_in_place_and_only_peoples_reach_an_agent(local, world):
    forge = local.forge()
    forge.comment(1, "status/1", "Old")
    forge.comment(1, "status/1", "New")
    [ours] = (world.issues / "1.comments").iterdir()
    ours.with_name("note.md").write_text("Mind the rounding.")
    assert ours.read_text().startswith("New") and [c.body for c in forge.brief(1).comments] == ["Mind the rounding."]


def test_closing_keeps_a_persons_reason(local, world):
    world.leaf(2, state="not_planned")
    forge = local.forge()
    forge.close(1)
    forge.close(2)
    assert [issue.state for issue in forge.issues([1, 2]).values()] == ["closed", "not_planned"]


def test_two_files_for_one_issue_and_a_missing_folder_are_named(local, world):
    shutil.copy(world.issues / "1.md", world.issues / "01.md")
    with pytest.raises(UsageError, match="are both issue 1"):
        local.forge().issues([1])
    assert [check.status for check in local.forge().checks()] == ["failed"]
    with pytest.raises(UsageError, match="elsewhere does not exist"):
        local.forge(issues="elsewhere").issues([1])


def test_the_target_moves_only_from_the_gated_head(local, world):
    base, first, second = local.target.head(), local.change(2), local.change(3)
    local.land(first)
    local.target.land(second, base, second.commit)
    assert world.landed() == [2] and world.git("rev-parse", "main") == base
    assert local.target.deliver("", "") == "On main, run: git merge orchestrator/epic-1"


def test_a_target_that_is_checked_out_is_not_moved(local, world):
    leaf = local.change()
    local.target.prepare()
    world.git("checkout", "--quiet", world.target)
    with pytest.raises(FailedClosed, match="is checked out"):
        local.land(leaf)
    assert world.landed() == []


def test_a_persons_words_in_our_comment_file_are_read_and_never_overwritten(local, world):
    forge = local.forge()
    forge.comment(1, "note", "Ours")
    path = world.issues / "1.comments" / "note.md"
    path.write_text(path.read_text().replace("Ours", "Ours. Keep the column."))
    forge.comment(1, "note", "Ours again")
    [read] = forge.brief(1).comments
    assert "Keep the column." in read.body
