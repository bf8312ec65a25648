"""What a person does with git stands: a revert, reset, rebase, amend or deleted branch."""

import pytest

from tests.support import person
from tests.support.repos import commit, git
from tests.support.world import finding, wait_until

with_and_without_state = pytest.mark.parametrize("keeps_state", [True, False], ids=["with state", "state lost"])


@pytest.fixture
def local(world):
    person.use_short_workflow(world)
    world.leaf(2, "two.txt")
    return world


@pytest.fixture
def hosted(github):
    person.use_short_workflow(github)
    github.leaf(2, "two.txt")
    return github


@pytest.fixture
def landed(local):
    """Leaf 2 has landed, and leaf 3, which needs it, has not started."""
    local.leaf(3, "three.txt", blocked_by=[2])
    local.wave("--only", 2)
    return local


@pytest.fixture
def held(local):
    """Leaf 2 waits for the approval of ci.cfg, and has also written a file that nobody wants."""
    local.configure(protected_paths=["ci.cfg"])
    local.script(role="implement", times=1, write={"two.txt": "work\n", "ci.cfg": "wanted\n", "dump.sql": "rows\n"})
    local.wave(code=1)
    return local


def files(world):
    return world.git("ls-tree", "-r", "--name-only", world.target).split()


def hosted_files(github):
    return github.hub.bare.git("ls-tree", "-r", "--name-only", github.target).split()


def undo(world, how):
    """Take leaf 2, the newest landing, off the target."""
    match how:
        case "revert":
            person.revert(world, world.target, "HEAD")
        case "reset":
            person.reset(world, world.target, "HEAD^")
        case "delete":
            person.delete(world, world.target)


@with_and_without_state
@pytest.mark.parametrize("how", ["revert", "reset", "delete"])
def test_an_undone_leaf_holds_back_its_dependent_and_the_epic_until_a_replay(landed, how, keeps_state):
    undo(landed, how)
    if not keeps_state:
        person.lose_state(landed)
    landed.wave(code=1)
    assert landed.states() == {2: "reverted", 3: "blocked"}
    assert "two.txt" not in files(landed)
    assert not landed.calls(leaf=3)
    assert not landed.is_closed(1)

    landed.run("replay", 1, 2)
    assert landed.read("two.txt") == "# leaf 2"


@with_and_without_state
def test_a_reverted_leaf_does_not_come_back_when_its_issue_is_reopened(landed, keeps_state):
    undo(landed, "revert")
    person.set_state(landed, 2, "open")
    if not keeps_state:
        person.lose_state(landed)
    landed.wave(code=1)
    assert landed.states() == {2: "reverted", 3: "blocked"}
    assert "two.txt" not in files(landed)
    assert not landed.is_closed(2)


def test_a_persons_revert_reopens_the_issue_and_all_above_it(local):
    local.issue(5, "An umbrella", parent=1)
    local.leaf(2, "two.txt", parent=5)
    local.wave()
    undo(local, "revert")
    local.wave(code=1)
    assert [number for number in (1, 2, 5) if local.is_closed(number)] == []


def test_a_revert_of_the_revert_makes_the_leaf_landed_again(landed):
    undo(landed, "revert")
    landed.wave(code=1)
    person.revert(landed, landed.target, "HEAD")
    landed.wave()
    assert landed.states() == {2: "landed", 3: "landed"}
    assert len(landed.calls(role="implement", leaf=2)) == 1


def test_a_revert_of_our_own_revert_closes_the_issue_that_we_reopened(local):
    local.wave()
    local.run("revert", 1, 2)
    person.revert(local, local.target, "HEAD")
    local.wave()
    assert local.states() == {2: "landed"}
    assert local.is_closed(2)


def test_a_landing_that_lost_its_trailers_can_still_be_reverted_and_brought_back(local):
    local.wave()
    with person.checked_out(local, local.target) as folder:
        git(folder, "commit", "--quiet", "--amend", "-m", "My own words")
    undo(local, "revert")
    person.set_state(local, 2, "open")
    local.wave(code=1)
    assert "two.txt" not in files(local)

    person.revert(local, local.target, "HEAD")
    local.wave()
    assert local.states() == {2: "landed"}


@pytest.mark.parametrize(
    ("amended", "code", "left"),
    [(["mine.txt"], 0, {"mine.txt"}), (["two.txt"], 0, set()), (["mine.txt", "two.txt"], 2, {"mine.txt", "two.txt"})],
)
def test_revert_keeps_other_work_that_a_person_amended_into_the_landing(landed, amended, code, left):
    person.amend(landed, landed.target, dict.fromkeys(amended, landed.read("two.txt") + "\nmore\n"))
    landed.run("revert", 1, 2, code=code)
    assert {"mine.txt", "two.txt"} & set(files(landed)) == left


@pytest.mark.parametrize(("leaf", "states"), [(3, ["landed", "reverted"]), (2, ["reverted", "landed"])])
def test_revert_undoes_one_of_two_leaves_that_were_squashed_under_the_firsts_message(landed, leaf, states):
    landed.wave()
    with person.checked_out(landed, landed.target) as folder:
        git(folder, "reset", "--quiet", "--soft", "HEAD^")
        git(folder, "commit", "--quiet", "--amend", "--no-edit")
    landed.run("revert", 1, leaf)
    assert list(landed.states().values()) == states
    assert [name in files(landed) for name in ("two.txt", "three.txt")] == [state == "landed" for state in states]


def test_a_revert_still_counts_after_a_rebase_has_changed_the_commits_ids(landed):
    undo(landed, "revert")
    person.rebase_on_newer_main(landed, landed.target)
    landed.wave(code=1)
    assert landed.states() == {2: "reverted", 3: "blocked"}


def test_after_a_reset_the_issue_stays_closed_and_reopening_it_lands_the_leaf_again_for_free(landed):
    undo(landed, "reset")
    landed.wave(code=1)
    assert landed.is_closed(2)

    calls = len(landed.calls(leaf=2))
    person.set_state(landed, 2, "open")
    landed.wave()
    assert landed.landed() == [2, 3]
    assert len(landed.calls(leaf=2)) == calls


def test_a_leaf_that_was_reset_away_and_pruned_is_implemented_again_when_it_is_reopened(local):
    local.wave()
    undo(local, "reset")
    local.run("clean")
    local.git("reflog", "expire", "--expire=now", "--all")
    local.git("prune", "--expire=now")
    person.set_state(local, 2, "open")
    assert "git has pruned" in local.wave().text
    assert local.landed() == [2]


def test_a_leaf_that_was_reset_away_lands_again_with_the_repairs_that_it_had(local):
    local.configure(gates={"test": 'test ! -e two.txt || test ! -e three.txt || test "$(wc -l < peace)" -ge 2'})
    local.leaf(3, "three.txt")
    local.script(role="fix", leaf=3, append={"peace": "a step\n"})
    local.wave("--no-merge", "--only", 2)
    local.wave("--no-merge", "--only", 3)
    local.wave()
    assert len(local.calls(role="fix")) == 2

    calls = len(local.calls())
    person.reset(local, local.target, "HEAD^")
    person.set_state(local, 3, "open")
    local.wave()
    assert local.landed() == [2, 3]
    assert len(local.calls()) == calls


def test_a_rebase_that_drops_one_leaf_leaves_the_later_one_landed(local):
    local.wave()
    local.leaf(3, "three.txt")
    local.wave()
    person.drop(local, local.target, person.landing_of(local, 2))
    local.wave(code=1)
    assert local.states() == {2: "reverted", 3: "landed"}
    assert "two.txt" not in files(local)


@with_and_without_state
def test_a_rebased_target_keeps_its_leaf_landed_and_gets_no_second_deferred_issue(local, keeps_state):
    local.script(role="review", round=1, output={"findings": [finding(title="Stubborn", file="two.txt")]})
    local.script(role="verify", output={"holds": False})
    local.wave()
    person.rebase_on_newer_main(local, local.target)
    if not keeps_state:
        person.lose_state(local)
    local.wave()
    assert local.states() == {2: "landed"}
    assert [path.name for path in local.issues.glob("*.md") if "Stubborn" in path.read_text()] == ["3.md"]


def test_a_commit_that_leaves_the_target_while_an_author_works_does_not_come_back(local):
    local.git("branch", local.target)
    person.add_commit(local, local.target, {"leaked.env": "by mistake\n"})
    local.script(role="implement", wait_for="reset")
    wave = local.start("wave", 1)
    wait_until(local.calls)
    person.reset(local, local.target, "main")
    local.release("reset")
    local.finish(wave)
    assert local.git("diff", "--name-only", "main", local.target) == "two.txt"


@with_and_without_state
def test_a_ready_leaf_does_not_bring_back_the_commit_that_it_started_on(local, keeps_state):
    local.git("branch", local.target)
    person.add_commit(local, local.target, {"leaked.env": "by mistake\n"})
    local.wave("--no-merge")
    person.reset(local, local.target, "main")
    if not keeps_state:
        person.lose_state(local)
    local.wave()
    assert local.git("diff", "--name-only", "main", local.target) == "two.txt"


@pytest.mark.parametrize(("how", "keeps_state"), [("merge", True), ("rebase", False)])
def test_a_removed_commit_does_not_come_back_by_a_branch_that_a_person_brought_up_to_date(local, how, keeps_state):
    local.wave("--no-merge")
    person.add_commit(local, local.target, {"leaked.env": "by mistake\n"})
    with person.checked_out(local, person.branch_of(local, 2)) as folder:
        git(folder, how, "--quiet", local.target)
    person.reset(local, local.target, "main")
    if not keeps_state:
        person.lose_state(local)
    local.wave()
    assert local.git("diff", "--name-only", "main", local.target) == "two.txt"


@with_and_without_state
@pytest.mark.parametrize("after_a_landing", [False, True])
def test_of_a_branch_that_was_rebased_on_the_base_only_the_leafs_own_change_lands(local, after_a_landing, keeps_state):
    local.leaf(3, "three.txt")
    local.git("branch", local.target)
    if after_a_landing:
        local.wave("--only", 3)
    local.wave("--no-merge", "--only", 2)
    person.rebase_on_newer_main(local, person.branch_of(local, 2))
    if not keeps_state:
        person.lose_state(local)
    local.wave("--only", 2)
    assert local.git("show", "--format=", "--name-only", person.landing_of(local, 2)) == "two.txt"


def test_what_a_person_merged_into_a_leafs_branch_is_reviewed_and_lands(local):
    local.git("branch", local.target)
    local.wave("--no-merge")
    commit(local.repo, {"needed.txt": "a helper\n"})
    with person.checked_out(local, person.branch_of(local, 2)) as folder:
        git(folder, "merge", "--quiet", "--no-edit", "main")
    local.wave()
    assert "needed.txt" in files(local)
    assert "+a helper" in local.calls(role="review")[-1]["prompt"]


@with_and_without_state
def test_a_branch_that_was_reset_to_a_removed_landing_does_not_bring_it_back(landed, keeps_state):
    landed.leaf(4, "four.txt")
    landed.wave("--no-merge", "--only", 4)
    person.reset(landed, person.branch_of(landed, 4), landed.target)
    undo(landed, "delete")
    if not keeps_state:
        person.lose_state(landed)
    landed.run("wave", 1, "--only", 4, code=None)
    assert "two.txt" not in files(landed)


def test_a_branch_that_was_reset_to_a_persons_removed_commit_does_not_bring_it_back(local):
    local.git("branch", local.target)
    person.add_commit(local, local.target, {"leaked.env": "by mistake\n"})
    local.wave("--no-merge")
    branch = person.branch_of(local, 2)
    person.reset(local, branch, local.target)
    person.add_commit(local, branch, {"two.txt": "by hand\n"})
    undo(local, "delete")
    local.wave()
    assert local.git("diff", "--name-only", "main", local.target) == "two.txt"


def test_a_commit_that_a_person_takes_back_while_it_is_reviewed_does_not_land(local):
    local.wave("--no-merge")
    branch = person.branch_of(local, 2)
    person.add_commit(local, branch, {"wanted.txt": "wanted\n"})
    person.add_commit(local, branch, {"second-thought.txt": "unwanted\n"})
    local.script(role="review", times=1, wait_for="reset")
    reviews = len(local.calls(role="review"))
    wave = local.start("wave", 1)
    wait_until(lambda: len(local.calls(role="review")) > reviews)
    person.reset(local, branch, "HEAD^")
    local.release("reset")
    local.finish(wave)
    assert local.git("diff", "--name-only", "main", local.target).split() == ["two.txt", "wanted.txt"]


def test_a_ready_leaf_does_not_land_once_its_blocker_has_left_the_target(landed):
    landed.wave("--no-merge")
    undo(landed, "reset")
    landed.wave(code=1)
    assert landed.landed() == []


def test_a_ready_leaf_waits_for_a_blocker_that_a_person_had_closed_and_has_reopened(local):
    local.leaf(3, "three.txt", blocked_by=[2])
    person.set_state(local, 2, "closed")
    local.wave("--no-merge")
    calls = len(local.calls(leaf=3))
    person.set_state(local, 2, "open")
    local.wave()
    assert local.landed() == [2, 3]
    assert len(local.calls(leaf=3)) == calls


def test_a_ready_leaf_waits_for_a_blocker_that_a_person_has_named_since(local):
    local.wave("--no-merge")
    local.leaf(3, "three.txt")
    path = local.issues / "2.md"
    path.write_text(path.read_text().replace("---\n", "---\nblocked_by: [3]\n", 1))
    local.wave()
    assert local.landed() == [3, 2]


@with_and_without_state
def test_a_file_that_a_person_amended_away_does_not_land(held, keeps_state):
    person.amend(held, person.branch_of(held, 2), {"dump.sql": None})
    if not keeps_state:
        person.lose_state(held)
        held.wave(code=1)
    held.run("approve", 1, 2)
    held.wave()
    assert held.git("diff", "--name-only", "main", held.target).split() == ["ci.cfg", "two.txt"]


@pytest.mark.parametrize("how", [person.reset, person.revert])
def test_a_fix_that_a_person_took_off_a_ready_leafs_branch_does_not_land(local, how):
    local.script(role="review", times=1, output={"findings": [finding(file="two.txt")]})
    local.script(role="fix", times=1, write={"unwanted.txt": "a poor fix\n"})
    local.wave("--no-merge")
    how(local, person.branch_of(local, 2), "HEAD^" if how is person.reset else "HEAD")
    local.wave()
    assert local.read("two.txt") == "# leaf 2"
    assert "unwanted.txt" not in files(local)


def test_a_leaf_whose_branch_was_deleted_is_held_and_replay_does_it_over(local):
    local.script(role="implement", times=1, write={"two.txt": "unwanted\n"})
    local.wave("--no-merge")
    person.delete(local, person.branch_of(local, 2))
    local.wave(code=1)
    assert local.states() == {2: "held"}
    assert local.landed() == []

    local.run("replay", 1, 2)
    assert local.read("two.txt") == "# leaf 2"


@with_and_without_state
@pytest.mark.long
def test_on_github_a_leaf_that_was_pushed_off_the_base_is_reverted(hosted, keeps_state):
    hosted.leaf(3, "three.txt", blocked_by=[2])
    before = hosted.hub.bare.tip("main")
    hosted.wave("--only", 2)
    hosted.hub.move("main", before)
    if not keeps_state:
        person.lose_state(hosted)
    hosted.wave(code=1)
    assert hosted.states() == {2: "reverted", 3: "blocked"}
    assert hosted.hub.bare.tip("main") == before
    assert not hosted.is_closed(1)


@pytest.mark.long
def test_on_github_a_commit_that_was_pushed_off_the_base_is_not_published_with_a_leafs_branch(hosted):
    bare, clone = hosted.hub.bare, hosted.folder / "clone"
    before, published = bare.tip("main"), set()
    git(hosted.folder, "clone", "--quiet", "--branch", "main", bare.path, clone)
    leak = commit(clone, {"leaked.env": "by mistake\n"})
    git(clone, "push", "--quiet")
    hosted.script(role="implement", wait_for="reset")
    wave = hosted.start("wave", 1)
    wait_until(hosted.calls)
    hosted.hub.move("main", before)
    hosted.server.hooks.append(lambda when, request: published.update(bare.git("rev-list", "--branches").split()))
    hosted.release("reset")
    hosted.finish(wave)
    assert hosted.landed() == [2]
    assert before in published
    assert leak not in published


@with_and_without_state
@pytest.mark.long
def test_on_github_a_file_that_was_amended_away_by_a_force_push_does_not_land(hosted, keeps_state):
    hosted.script(role="implement", times=1, write={"two.txt": "work\n", "dump.sql": "rows\n"})
    hosted.wave("--no-merge")
    branch, clone = hosted.pull(2).head, hosted.folder / "clone"
    git(hosted.folder, "clone", "--quiet", "--branch", branch, hosted.hub.bare.path, clone)
    git(clone, "rm", "--quiet", "dump.sql")
    git(clone, "commit", "--quiet", "--amend", "--no-edit")
    git(clone, "push", "--quiet", "--force")
    hosted.hub.follow_branches()
    if not keeps_state:
        person.lose_state(hosted)
    hosted.wave()
    assert hosted.read("two.txt") == "work"
    assert "dump.sql" not in hosted_files(hosted)
