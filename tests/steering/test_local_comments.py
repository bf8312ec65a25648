import time

import pytest

from tests.support import person
from tests.support.small_workflow import small_workflow
from tests.support.world import finding, wait_until


@pytest.fixture(autouse=True)
def small(world):
    small_workflow(world)


def ours(world, leaf, kind):
    paths = sorted(world.issues.glob(f"{leaf}.comments/{kind}*.md"), key=lambda path: path.stat().st_mtime_ns)
    return [path.read_text() for path in paths]


def during_the_work(world, *comments):
    world.script(role="implement", wait_for="go")
    wave = world.start("wave", "epic-1")
    wait_until(lambda: world.calls(role="implement"))
    for leaf, text in comments:
        person.comment(world, leaf, text)
    world.release("go")
    return wave


def test_nothing_lands_past_a_comment_during_the_work(world):
    world.leaf(2, "a.txt")
    answer = {"summary": "Kept it.", "rule": "Never drop a column."}
    world.script(role="fix", write={"a.txt": "kept\n"}, output=answer)
    world.finish(during_the_work(world, (2, "We never drop columns."), (2, "Thanks!")))
    [fix] = world.calls(role="fix")
    assert "We never drop columns." in fix["prompt"]
    assert "We never drop columns." in world.calls(role="review")[-1]["prompt"]
    assert world.read("a.txt") == "kept"
    [reply] = ours(world, 2, "read")
    assert reply.startswith("Kept it.")
    assert "/orchestrator remember Never drop a column." in reply


def test_a_skip_during_the_work_comes_before_the_landing(world):
    world.leaf(2, "a.txt")
    world.finish(during_the_work(world, (2, "/orchestrator skip")), code=None)
    assert world.states() == {2: "skipped"}
    assert world.landed() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_command_counts_as_windows_saves_it(world, encoding):
    world.leaf(2, "a.txt")
    (world.issues / "2.comments").mkdir()
    (world.issues / "2.comments/mine.md").write_bytes("/orchestrator skip\r\n".encode(encoding))
    world.wave(code=None)
    assert world.states() == {2: "skipped"}


def test_an_issue_is_not_closed_as_done_past_a_comment(world):
    world.leaf(2, "a.txt")
    world.script(role="implement", wait_for="go", write={}, output={"outcome": "already_done"})
    wave = world.start("wave", "epic-1")
    wait_until(lambda: world.calls(role="implement"))
    person.comment(world, 2, "It is still broken on Sundays.")
    world.release("go")
    world.finish(wave, code=1)
    assert not world.is_closed(2)


def test_approve_covers_only_a_hold_that_was_shown_and_outlasts_the_state_folder(world):
    world.configure(protected_paths=["a.txt"])
    world.leaf(2, "a.txt")
    person.comment(world, 2, "/orchestrator approve")
    world.wave(code=1)
    [hold] = ours(world, 2, "held")
    assert "protected path a.txt" in hold
    assert "`/orchestrator approve`" in hold
    assert world.landed() == []

    person.comment(world, 2, "/orchestrator approve\n/orchestrator dance")
    person.lose_state(world)
    world.wave()
    assert world.landed() == [2]
    early, *later = ours(world, 2, "command")
    assert "Not done" in early
    assert "Not done" not in "".join(later)
    assert "- `/orchestrator replay [NOTE]`" in "".join(later)


def test_approvals_of_a_finding_and_of_a_later_hold_outlast_the_state_folder_together(world):
    world.leaf(2, "a.txt")
    world.script(role="review", times=1, output={"findings": [finding("blocking", "A hole")]})
    world.script(role="verify", output={"holds": False})
    world.wave(code=1)
    assert "A hole" in ours(world, 2, "held")[0]
    person.comment(world, 2, "/orchestrator approve")
    world.configure(protected_paths=["a.txt"])
    world.wave(code=1)
    assert "A hole" not in ours(world, 2, "held")[1]

    person.comment(world, 2, "/orchestrator approve")
    person.lose_state(world)
    world.wave()
    assert world.landed() == [2]


def test_an_approve_from_before_the_hold_that_is_read_after_it_lifts_nothing(world):
    world.configure(protected_paths=["a.txt"])
    world.leaf(2, "a.txt")
    world.wave(code=1)
    [hold] = world.issues.glob("2.comments/held*")
    person.comment(world, 2, "/orchestrator approve")
    time.sleep(0.02)
    hold.touch()
    world.wave(code=1)
    assert "before the present hold" in ours(world, 2, "command")[0]


def test_a_failure_is_on_the_issue_and_each_command_acts_once_even_without_the_state_folder(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2])
    world.script(role="implement", leaf=2, times=2, write={}, output={"outcome": "cannot", "summary": "No table."})
    world.script(role="implement", leaf=3, write={}, output={"outcome": "cannot", "summary": f"See {world.repo}/x."})
    world.wave(code=1)
    person.comment(world, 2, "/orchestrator replay Look again.")
    world.wave(code=1)
    world.wave(code=1)
    assert len(world.calls(role="implement")) == 2
    assert ["No table." in text for text in ours(world, 2, "failed")] == [True, True]

    person.comment(world, 2, "/orchestrator replay Use the other table.")
    world.wave(code=1)
    assert "Use the other table." in world.calls(role="implement", leaf=2)[-1]["prompt"]
    # That author never had the first note.
    assert ["Look again." in call["prompt"] for call in world.calls(role="fix")] == [True]
    assert "See ./x." in ours(world, 3, "failed")[0]

    person.comment(world, 2, "/orchestrator revert")
    world.run("merge", "epic-1", code=None)
    assert world.states()[2] == "reverted"
    calls = len(world.calls())
    person.lose_state(world)
    world.wave(code=1)
    assert world.states()[2] == "reverted"
    assert len(world.calls()) == calls
    assert len(ours(world, 2, "command")) == 3


def test_nothing_lands_past_a_correction_on_the_epic(world):
    world.leaf(2, "a.txt")
    world.script(role="fix", write={"a.txt": "kept\n"})
    world.finish(during_the_work(world, (1, "We never drop columns."), (1, "Thanks!")))
    [fix] = world.calls(role="fix")
    assert "We never drop columns." in fix["prompt"]
    assert world.read("a.txt") == "kept"
    [reply] = ours(world, 1, "passed-on")
    assert "too late" not in reply


def test_comments_above_a_leaf_reach_its_author_and_each_gets_one_answer(world):
    world.issue(3, "An umbrella", parent=1)
    world.leaf(2, "a.txt", parent=3)
    person.comment(world, 1, "/orchestrator skip #2")
    person.comment(world, 1, "/orchestrator remember Money is never a float")
    person.comment(world, 3, "We never drop columns.")
    world.wave()
    [author] = world.calls(role="implement")
    assert "We never drop columns." in author["prompt"]
    assert "Money is never a float" in author["prompt"]
    assert not world.calls(role="fix")
    assert world.landed() == [2]
    refusal, _ = ours(world, 1, "command")
    assert "Comment on that leaf's issue" in refusal

    person.comment(world, 1, "Keep the old name too.")
    assert "too late for #2" in world.wave().stderr
    assert "too late" not in world.wave().stderr
    [reply] = ours(world, 1, "passed-on")
    assert "too late for #2" in reply
    assert len(ours(world, 1, "command")) == 2
