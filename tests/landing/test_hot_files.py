"""Leaves that meet in a file which no issue names."""

import json

import pytest

from orchestrator.git.repository import Git
from orchestrator.runs.hot_files import unreserved_files
from tests.support.repos import commit, git
from tests.support.small_workflow import small_workflow
from tests.support.world import wait_until


def hand_off(world, *leaves, **workflow):
    """Each adds a line to a.txt, on the same base."""
    small_workflow(world, **workflow)
    for leaf in leaves:
        world.leaf(leaf, f"in-{leaf}")
        world.script(role="implement", leaf=leaf, append={f"in-{leaf}": "new\n", "a.txt": f"leaf {leaf}\n"})
    world.wave("--no-merge", "--max-lanes", 1)


def test_repairs_of_one_file_take_turns_and_other_leaves_pass_them(world):
    hand_off(world, 2, 3, 4, 5)
    world.leaf(6, "b.txt")
    world.script(role="resolve", leaf=3, wait_for="go")
    wave = world.start("wave", 1)
    wait_until(lambda: world.landed() == [2, 6] and world.calls(role="resolve"))
    assert world.rows()[5]["reason"] == "waits for its turn on a.txt, after #3"
    world.release("go")
    world.finish(wave)
    assert world.landed() == [2, 6, 3, 4, 5]
    assert [call["leaf"] for call in world.calls(role="resolve")] == [3, 4, 5]


def test_a_repair_that_fails_or_is_left_out_gives_up_its_turn(world):
    hand_off(world, 2, 3, 4, 5)
    world.script(role="resolve", leaf=3, write={})
    world.script(role="resolve", leaf=4, wait_for="go")
    merge = world.start("merge", 1)
    wait_until(lambda: world.calls(role="resolve", leaf=4))
    merge.kill()
    merge.wait()
    world.wave("--only", 5)
    assert world.states() == {2: "landed", 3: "failed", 4: "waiting", 5: "landed"}


def test_a_repair_that_has_gained_a_blocker_lets_that_blocker_land_first(world):
    hand_off(world, 2, 3, 4)
    world.script(role="resolve", leaf=3, times=1, wait_for="never")
    merge = world.start("merge", 1)
    wait_until(lambda: world.calls(role="resolve", leaf=3))
    merge.kill()
    merge.wait()
    world.leaf(3, "in-3", blocked_by=[4])
    world.wave()
    assert world.landed() == [2, 4, 3]


def test_a_conflict_with_our_own_landing_leaves_the_repairs_for_the_leafs_own_faults(world):
    hand_off(world, 2, 3, repairs=1)
    world.configure(gates={"test": "! (test -e in-2 -a -e in-3 -a ! -e peace)"})
    world.script(role="fix", write={"peace": ""})
    world.run("merge", 1)
    assert [call["role"] for call in world.calls() if call["role"] in ("resolve", "fix")] == ["resolve", "fix"]


@pytest.mark.parametrize(("file", "state"), [("a.txt", "failed"), ("b.txt", "landed")])
def test_a_conflict_counts_if_a_person_has_changed_the_file_too(world, file, state):
    hand_off(world, 2, 3, repairs=0)
    world.wave("--only", 2)
    world.git("switch", "-c", "theirs", world.target)
    world.git("branch", "--force", world.target, commit(world.repo, {file: "A person's.\n"}))
    world.run("merge", 1, code=None)
    assert world.states()[3] == state


def test_plan_warns_of_a_file_that_most_commits_touch_until_git_merges_it_by_union(world):
    for number in range(6):
        commit(world.repo, {"News é.md": f"{number}\n", "rare" if number < 3 else f"other-{number}": f"{number}\n"})
    world.leaf(2, "b.txt")
    [warning] = json.loads(world.run("plan", 1, "--json").stdout)["warnings"]
    assert warning.startswith("6 of the last 6 commits change News é.md")
    commit(world.repo, {".gitattributes": "News* merge=union\n"})
    assert json.loads(world.run("plan", 1, "--json").stdout)["warnings"] == []


def test_with_merge_union_no_agent_is_needed(world):
    commit(world.repo, {".gitattributes": "a.txt merge=union\n"})
    hand_off(world, 2, 3)
    world.run("merge", 1)
    assert world.read("a.txt").split("\n") == ["a", "leaf 2", "leaf 3"]
    assert not world.calls(role="resolve")


def share_a_changelog(world):
    small_workflow(world)
    for leaf in (2, 3, 4):
        world.leaf(leaf, f"in-{leaf}", "CHANGES.md")
        world.script(role="implement", leaf=leaf, append={f"in-{leaf}": "new\n", "CHANGES.md": f"- Mend {leaf}\n"})


def test_a_changelog_reserves_nothing_and_needs_no_agent(world):
    commit(world.repo, {"CHANGES.md": "- Start\n"})
    share_a_changelog(world)
    world.wave("--no-merge")
    assert set(world.states().values()) == {"ready"}
    world.run("merge", 1)
    assert world.read("CHANGES.md").split("\n") == ["- Start", *(f"- Mend {leaf}" for leaf in world.landed())]
    assert len(world.calls()) == 6


@pytest.mark.long
def test_pull_requests_that_meet_in_a_changelog_are_updated_with_no_agent(github):
    github.hub.push("main", {"CHANGES.md": "- Start\n"})
    share_a_changelog(github)
    github.hub.protect(checks=["test"])
    github.hub.job("test")
    github.wave()
    assert sorted(github.read("CHANGES.md").split("\n")) == ["- Mend 2", "- Mend 3", "- Mend 4", "- Start"]
    assert len(github.calls()) == 6


def test_a_file_reserves_nothing_if_it_merges_by_union_or_nearly_every_commit_adds_to_it(world):
    commit(world.repo, {".gitattributes": "ids merge=union\n", "ids": "1\n"})
    for number in range(1, 7):
        head = commit(world.repo, {"grows.py": "x\n" * number, "rewritten.py": f"{number}\n"})
    assert unreserved_files(Git(world.repo), head) == {"ids", "grows.py"}


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_whose_remote_is_away_shows_no_habit(world, tmp_path, left_out):
    for number in range(1, 7):
        head = commit(world.repo, {"grows.py": "x\n" * number})
    world.git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", f"--filter={left_out}", world.repo.as_uri(), "partial")
    git(tmp_path / "partial", "remote", "set-url", "origin", (tmp_path / "away").as_uri())
    assert unreserved_files(Git(tmp_path / "partial"), head) == set()


def number_migrations(world, *leaves):
    commit(world.repo, {"db/1_start.sql": "\n"})
    world.configure(gates={"test": 'test -z "$(ls db | cut -d_ -f1 | uniq -d)"'})
    small_workflow(world, repairs=1)
    for leaf in leaves:
        world.leaf(leaf, f"db/*_{leaf}.sql")
        add = f"rm -f db/*_{leaf}.sql; echo {leaf} > db/$(( $(ls db | wc -l) + 1 ))_{leaf}.sql"
        world.script(role="implement", leaf=leaf, write={}, shell=add)
        world.script(role="fix", leaf=leaf, write={}, shell=add)


def test_leaves_that_clash_through_no_shared_file_need_one_repair_each(world):
    number_migrations(world, 2, 3, 4, 5)
    world.wave("--no-merge")
    world.wave()
    assert len(world.landed()) == 4
    assert len(world.calls(role="fix")) == 3


def test_a_green_repair_that_our_next_landing_voids_is_not_counted(world):
    number_migrations(world, 2, 3, 4)
    world.wave("--no-merge", "--only", 2, "--only", 3)
    world.wave("--only", 2)
    mend = "mv db/2_3.sql db/3_3.sql"
    world.script(role="fix", leaf=3, times=1, write={}, shell=mend, wait_for="go")
    wave = world.start("wave", 1)
    wait_until(lambda: world.landed() == [2, 4])
    world.release("go")
    world.finish(wave)
    assert world.landed() == [2, 4, 3]
    assert len(world.calls(role="fix")) == 2
