"""`replay`, `skip`, `approve`, `revert`, `clean` and `logs`."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.github import GitHubWorld
from tests.support.repos import commit, write
from tests.support.world import finding, wait_until


@pytest.fixture(autouse=True)
def leaves(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2])


@pytest.fixture
def failed(world):
    """Leaf 2 has failed at one lens, which would now answer."""
    world.script(role="review", leaf=2, lens="tests", times=3, exit=1)
    world.wave(code=1)
    return world.rows()[2]


@pytest.fixture
def held(world):
    world.script(role="review", leaf=2, lens="tests", times=1, output={"findings": [finding("blocking")]})
    world.script(role="verify", times=2, output={"holds": False})
    world.wave(code=1)
    return world.rows()[2]


def new_calls(world, *args, **options):
    before = len(world.calls())
    world.run(*args, **options)
    return world.calls()[before:]


def roles(calls):
    return [call["role"] for call in calls]


def test_status_says_all_about_a_failure_and_replay_pays_only_for_the_failed_step(world, failed):
    assert (failed["stage"], failed["next"]) == ("review", "orchestrator replay epic-1 2")
    assert "review/tests" in failed["reason"] and "exit status 1" in Path(failed["transcript"]).read_text()
    assert "# leaf 2" in (Path(failed["worktree"]) / "a.txt").read_text()
    assert "# leaf 2" in world.git("show", f"{failed['branch']}:a.txt")

    [call] = new_calls(world, "replay", 1, 2, "--model", "stronger", "--note", "Mind the gap.")
    assert (call["context"]["lens"], call["model"]) == ("tests", "stronger") and "Mind the gap." in call["prompt"]
    assert world.states() == {2: "landed", 3: "waiting"} and not Path(failed["worktree"]).exists()
    assert new_calls(world, "replay", 1, 2) == []
    logs = world.run("logs", 1, 2).stdout
    assert "an earlier attempt" in logs and "exit status 1" in logs and "cost $0.01" in logs and "test passed" in logs


def test_replay_from_review_keeps_the_implementation(world, failed):
    assert roles(new_calls(world, "replay", 1, 2, "--from", "review")) == ["review"] * 5


def test_replay_from_implement_takes_the_current_target_and_issue(world, failed):
    world.leaf(4, "c.txt")
    world.wave(code=1)
    world.leaf(2, "a.txt", body="The new wish.")
    world.script(role="implement", shell="cp c.txt a.txt")
    calls = new_calls(world, "replay", 1, 2, "--from", "implement")
    assert "The new wish." in calls[0]["prompt"] and world.read("a.txt") == "# leaf 4"


def test_a_killed_replay_carries_on_and_does_not_rewind_again(world, failed):
    world.script(role="review", wait_for="go")
    before = len(world.calls(role="review"))
    replay = world.start("replay", 1, 2, "--from", "implement")
    wait_until(lambda: len(world.calls(role="review")) == before + 5)
    os.kill(replay.pid, signal.SIGKILL)
    replay.wait()
    world.release("go")
    assert set(roles(new_calls(world, "replay", 1, 2, "--from", "implement"))) == {"review"}


@pytest.mark.parametrize("flags", [[], ["--from", "implement"], ["--from", "fix"]])
def test_a_persons_commits_are_kept_and_reviewed(world, failed, flags):
    commit(Path(failed["worktree"]), {"mine.txt": "by a person\n"})
    reviews = [call for call in new_calls(world, "replay", 1, 2, *flags) if call["role"] == "review"]
    assert len(reviews) == 5 and all("+by a person" in call["prompt"] for call in reviews)
    assert world.read("mine.txt") == "by a person"
    assert "Root cause" in world.git("log", "-1", world.target)


def test_replay_refuses_to_drop_uncommitted_work(world, failed):
    write(Path(failed["worktree"]), {"mine.txt": "half done"})
    assert "not committed" in world.run("replay", 1, 2, code=2).stderr
    assert (Path(failed["worktree"]) / "mine.txt").exists() and world.states()[2] == "failed"


def test_replay_asks_again_after_red_gates_and_after_an_empty_diff(world):
    world.script(role="implement", times=1, write={"a.txt": "BROKEN"})
    world.script(role="implement", times=1, write={})
    world.wave(code=1)
    assert roles(new_calls(world, "replay", 1, 2, code=1)) == ["implement", "fix", "fix"]
    world.script(role="fix", write={"a.txt": "whole"})
    assert roles(new_calls(world, "replay", 1, 2)) == ["fix"] + ["review"] * 5


def test_replay_runs_the_landing_gates_afresh(world):
    mended = world.folder / "mended"
    world.configure(gates={"slow": {"run": f"! grep -q leaf a.txt || test -e {mended}", "when": "landing"}})
    world.wave(code=1)
    mended.touch()
    assert world.rows()[2]["stage"] == "land" and new_calls(world, "replay", 1, 2) == []


def test_approve_releases_a_held_leaf_and_its_finding_is_deferred(world, held):
    assert held["next"] == "orchestrator approve epic-1 2" and new_calls(world, "wave", 1, code=1) == []
    world.run("approve", 1, 2)
    assert {call["leaf"] for call in new_calls(world, "wave", 1)} == {3}
    assert len(world.rows()[2]["deferred"]) == 1


def test_replay_of_a_held_leaf_tries_the_last_fix_again(world, held):
    assert roles(new_calls(world, "replay", 1, 2))[:2] == ["fix", "verify"] and world.rows()[2]["deferred"] == []


def test_a_persons_fix_of_a_held_leaf_is_verified(world, held):
    commit(Path(held["worktree"]), {"a.txt": "mended by a person\n"})
    assert roles(new_calls(world, "replay", 1, 2)) == ["verify"] + ["review"] * 5
    assert world.rows()[2]["deferred"] == []


def test_a_commit_added_before_an_approval_is_reviewed_too(world, held):
    commit(Path(held["worktree"]), {"mine.txt": "by a person\n"})
    world.run("approve", 1, 2)
    calls = new_calls(world, "wave", 1, "--only", 2)
    assert roles(calls) == ["review"]
    assert len(calls[0]["context"]["lenses"]) == 5
    assert "+by a person" in calls[0]["prompt"]
    assert world.read("mine.txt")


def test_skip_keeps_dependents_blocked_unless_released(world, failed):
    world.run("skip", 1, 2)
    world.wave(code=1)
    assert world.states() == {2: "skipped", 3: "blocked"}
    world.run("skip", 1, 2, "--release")
    world.wave()
    assert world.states() == {2: "skipped", 3: "landed"} and not world.is_closed(2) and not world.is_closed(1)
    world.run("replay", 1, 2)


def test_steering_works_beside_a_running_wave(world):
    for n in (4, 5, 6):
        world.leaf(n, f"{n}.txt")
    world.script(role="implement", leaf=2, times=3, exit=1)
    world.script(role="implement", leaf=4, wait_for="never")
    world.script(role="implement", leaf=5, write={".orchestrator/note": "x"})
    wave = world.start("wave", 1)
    wait_until(lambda: world.states() == {2: "failed", 3: "blocked", 4: "running", 5: "held", 6: "landed"})
    assert "process" in world.run("replay", 1, 4, "--from", "implement", code=3).stderr
    world.run("replay", 1, 2)
    world.run("approve", 1, 5)
    world.run("revert", 1, 6)
    wait_until(lambda: sorted(world.landed()) == [2, 3, 5, 6])
    world.run("skip", 1, 4)
    world.finish(wave, code=1)
    assert world.states() == {2: "landed", 3: "landed", 4: "skipped", 5: "landed", 6: "reverted"}
    assert not Path(f"/proc/{world.calls(leaf=4)[0]['pid']}").exists()


def test_revert_undoes_a_leaf_reopens_it_and_names_its_dependents(world):
    world.wave()
    assert "#3" in world.run("revert", 1, 2).stderr
    assert (world.read("a.txt"), world.read("b.txt")) == ("a", "b\n# leaf 3")
    assert not world.is_closed(2) and not world.is_closed(1) and world.is_closed(3)
    head = world.git("rev-parse", world.target)
    world.run("revert", 1, 2)
    assert new_calls(world, "wave", 1, code=1) == [] and world.git("rev-parse", world.target) == head
    assert world.states() == {2: "reverted", 3: "landed"}
    assert roles(new_calls(world, "replay", 1, 2))[0] == "implement"
    assert world.read("a.txt") == "a\n# leaf 2" and world.is_closed(1)


def test_a_revert_that_would_be_red_does_not_land(world):
    world.configure(gates={"test": "! grep -q leaf b.txt || grep -q leaf a.txt"})
    world.wave()
    assert "not reverted" in world.run("revert", 1, 2, code=1).stdout
    assert world.states() == {2: "landed", 3: "landed"} and world.is_closed(2) and "leaf" in world.read("a.txt")


def test_a_revert_can_mend_a_red_target(world):
    world.wave()
    world.configure(gates={"test": "! grep leaf b.txt"})
    world.run("revert", 1, 3)
    assert world.read("b.txt") == "b" and world.states()[3] == "reverted"


def test_clean_removes_unlanded_work_only_by_force(world, failed):
    for flags in ([], ["--force", "--dry-run"]):
        assert failed["branch"] in world.run("clean", *flags).stdout
        assert Path(failed["worktree"]).exists() and world.git("branch", "--list", failed["branch"])
    assert not list(world.state.glob("worktrees/edit-*"))
    world.run("clean", "--force")
    assert not Path(failed["worktree"]).exists()
    assert world.git("for-each-ref", "--format=%(refname:short)").split() == ["main", world.target]
    world.git("gc", "--prune=now", "--quiet")
    assert roles(new_calls(world, "replay", 1, 2))[0] == "implement"


def test_logs_follow_a_live_leaf_whose_work_clean_leaves_alone(world):
    world.script(role="review", wait_for="go")
    wave = world.start("wave", 1, "--only", 2)
    wait_until(lambda: world.calls(role="review"))
    logs = world.start("logs", 1, 2, "--follow")
    wait_until(lambda: "Your lens" in Path(f"{logs.log}.out").read_text())
    assert "in hand" in world.run("clean", "--force").stdout
    world.release("go")
    world.finish(wave)
    said = world.finish(logs).stdout
    assert said.count('"findings": []') >= 5 and said.endswith("#2 is landed.\n")


def test_a_persons_commit_that_a_repair_took_in_survives_a_replay(world, held):
    commit(Path(held["worktree"]), {"mine.txt": "by a person\n"})
    world.run("replay", 1, 2, "--from", "land", code=1)
    world.run("replay", 1, 2)
    assert world.read("mine.txt") == "by a person"


def test_a_running_wave_lets_go_of_a_leaf_that_steering_finds_taken_out_of_the_epic(world):
    world.leaf(4, "c.txt", blocked_by=[2])
    world.script(role="implement", leaf=2, wait_for="go")
    wave = world.start("wave", 1)
    wait_until(lambda: world.calls(leaf=2))
    world.issue(3, "No longer in the epic")
    world.run("skip", 1, 4)
    world.release("go")
    wait_until(lambda: wave.poll() is not None or world.calls(leaf=3))
    assert not world.calls(leaf=3)
    world.finish(wave)


def test_a_reverted_leaf_whose_issue_is_closed_and_reopened_is_still_reverted(world):
    world.wave("--only", 2)
    world.run("revert", 1, 2)
    world.leaf(2, "a.txt", state="closed")
    world.wave("--only", 2)
    world.leaf(2, "a.txt")
    world.wave(code=1)
    assert world.states() == {2: "reverted", 3: "blocked"}


@pytest.fixture
def hosted(tmp_path_factory):
    """Leaf 2 on GitHub, which takes two commits: the author's and a fix."""
    made = GitHubWorld(tmp_path_factory.mktemp("hosted"))
    made.leaf(2, "a.txt")
    made.script(role="review", leaf=2, lens="tests", round=1, output={"findings": [finding()]})
    yield made
    made.close()


@pytest.mark.parametrize("method", ["merge", "rebase"])
@pytest.mark.long
def test_revert_undoes_all_of_a_leaf_that_a_person_merged_and_nothing_else(hosted, method):
    hosted.wave("--no-merge")
    hosted.hub.push("main", {"b.txt": "before\n"})
    hosted.hub.merge(hosted.pull(2), method)
    hosted.hub.push("main", {"README.md": "after\n"})
    hosted.run("revert", 1, 2)
    assert [hosted.read(name) for name in ("a.txt", "b.txt", "README.md")] == ["a", "before", "after"]
    assert "leaf_2.txt" not in hosted.hub.bare.git("ls-tree", "main")


@pytest.mark.long
def test_revert_undoes_all_of_a_leaf_that_a_queue_merged(hosted):
    hosted.hub.protect(queue="merge")
    hosted.wave()
    hosted.run("revert", 1, 2)
    assert hosted.read("a.txt") == "a"


@pytest.mark.long
def test_a_failed_revert_that_a_person_merges_reopens_the_issue(hosted):
    hosted.wave()
    hosted.hub.job("test", lambda *_: "failure")
    hosted.run("revert", 1, 2, code=1)
    hosted.hub.merge(hosted.hub.pulls[-1])
    hosted.wave(code=1)
    assert hosted.states() == {2: "reverted"} and not hosted.is_closed(2)


def test_revert_takes_one_leaf_out_of_a_merged_epic_and_refuses_a_squashed_one(world):
    world.wave()
    both = world.git("log", "--format=%B", f"main..{world.target}")
    merged, squashed = (
        world.git("commit-tree", f"{world.target}^{{tree}}", "-p", "main", *rest)
        for rest in (["-p", world.target, "-m", "Merge the epic"], ["-m", both])
    )
    world.git("branch", "--force", world.target, merged)
    world.run("revert", 1, 2)
    assert (world.read("a.txt"), world.read("b.txt")) == ("a", "b\n# leaf 3")
    world.git("branch", "--force", world.target, squashed)
    assert "#3 as well" in world.run("revert", 1, 2, code=2).stderr


@pytest.mark.long
def test_revert_cuts_a_merged_and_deleted_epic_branch_anew(hosted):
    hosted.configure(forge={"target": "epic-branch"})
    hosted.wave()
    hosted.hub.merge(hosted.hub.pulls[-1], "merge")
    hosted.hub.bare.git("update-ref", "-d", f"refs/heads/{hosted.target}")
    hosted.run("revert", 1, 2)
    assert hosted.read("a.txt") == "a"


@pytest.mark.long
def test_a_wave_without_watch_does_not_wait_for_another_processs_approval(hosted):
    hosted.leaf(3, "b.txt")
    hosted.hub.protect(approvals=1)
    hosted.wave("--no-merge", "--only", 2)
    merge = hosted.start("merge", 1, "--watch")
    wait_until(lambda: "approval" in hosted.rows()[2]["reason"])
    wave = hosted.start("wave", 1)
    wait_until(lambda: "approval" in hosted.rows()[3]["reason"])
    assert wave.wait(15) == 1
    for leaf in (2, 3):
        hosted.hub.review(hosted.pull(leaf))
    hosted.finish(merge)
    assert sorted(hosted.landed()) == [2, 3]
