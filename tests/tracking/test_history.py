"""What git says of a landing, after each thing that people do to a branch's history."""

import pytest

from orchestrator.git.repository import Git
from orchestrator.tracking import trailers
from orchestrator.tracking.history import History
from tests.support.repos import commit, git, make_repo

FILLER = "".join(f"line {number}\n" for number in range(9))


class Branch:
    def __init__(self, folder):
        self.repo = make_repo(folder / "repo", {"a.txt": "x = 1\n" + FILLER})
        self.git("switch", "--quiet", "--create", "target")

    def git(self, *args):
        return git(self.repo, *args)

    def land(self, leaf, files):
        return commit(self.repo, files, trailers.message(1, leaf, f"Leaf {leaf}", identity="a-b"))

    def set_x(self, leaf):
        rest = (self.repo / "a.txt").read_text().partition("\n")[2]
        return self.land(leaf, {"a.txt": f"x = {leaf}\n{rest}"})

    def revert(self, *commits, message=None):
        self.git("revert", "--no-commit", *commits)
        self.git("commit", "--quiet", *(["-m", message] if message else ["--no-edit"]))

    def give_new_ids(self):
        self.git("switch", "--quiet", "main")
        commit(self.repo, {"NEWS": "news\n"})
        self.git("rebase", "--quiet", "main", "target")

    def squash_into_main(self, *message):
        self.git("switch", "--quiet", "main")
        self.git("merge", "--quiet", "--squash", "target")
        self.git("commit", "--quiet", *(message or ["--no-edit"]))

    def forget_target(self):
        self.git("branch", "--delete", "--force", "target")
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("prune", "--expire=now")

    def kinds(self, *leaves):
        history, head = History(Git(self.repo)), self.git("rev-parse", "HEAD")
        landings = (history.landing(head, leaf, lambda mark: True) for leaf in leaves)
        return [landing and landing.kind for landing in landings]

    def kind_of_copy(self, leaf, landed):
        landing = History(Git(self.repo)).landing_of_copy(self.git("rev-parse", "HEAD"), leaf, landed)
        return landing and landing.kind


@pytest.fixture
def branch(tmp_path):
    return Branch(tmp_path)


@pytest.mark.parametrize("message", [None, "Back out the new values"])
def test_one_commit_undoes_several_landings_on_one_line(branch, message):
    landings = [branch.set_x(leaf) for leaf in (2, 3, 4, 5)]
    commit(branch.repo, {"a.txt": f"x = 5\n{FILLER}a person's line\n"})
    branch.revert(*reversed(landings[1:]), message=message)
    assert branch.kinds(2, 3, 4, 5) == ["landed", "undone", "undone", "undone"]


def test_one_commit_undoes_two_landings_in_a_file_and_spares_the_one_between(branch):
    first = branch.land(2, {"a.txt": f"two\nx = 1\n{FILLER}"})
    branch.land(3, {"a.txt": f"two\nx = 1\n{FILLER}".replace("line 4", "three")})
    last = branch.land(4, {"a.txt": f"two\nx = 1\n{FILLER}four\n".replace("line 4", "three")})
    branch.revert(last, first, message="Back out two changes")
    assert branch.kinds(2, 3, 4) == ["undone", "landed", "undone"]


def test_further_work_on_a_leafs_lines_is_no_revert(branch):
    branch.set_x(2)
    branch.set_x(3)
    commit(branch.repo, {"a.txt": f"x = 9\n{FILLER}"})
    assert branch.kinds(2, 3) == ["landed", "landed"]


def test_a_revert_of_such_a_revert_brings_all_back_even_under_new_ids(branch):
    landings = [branch.set_x(leaf) for leaf in (2, 3)]
    branch.revert(*reversed(landings))
    branch.revert("HEAD")
    branch.give_new_ids()
    assert branch.kinds(2, 3) == ["landed", "landed"]


def test_a_leaf_that_is_left_out_of_the_revert_of_a_revert_stays_undone(branch):
    landings = [branch.land(leaf, {f"{leaf}.txt": f"{leaf}\n"}) for leaf in (2, 3)]
    branch.revert(*landings)
    branch.revert("HEAD")
    branch.git("rm", "--quiet", "3.txt")
    branch.git("commit", "--quiet", "--amend", "--no-edit")
    assert branch.kinds(2, 3) == ["landed", "undone"]


def test_each_revert_in_a_row_counts_after_the_file_was_renamed(branch):
    unwanted = branch.set_x(2)
    branch.git("mv", "a.txt", "b.txt")
    branch.git("commit", "--quiet", "-m", "Rename it")
    for kind in ("undone", "landed", "undone"):
        branch.revert(unwanted)
        unwanted = "HEAD"
        assert branch.kinds(2) == [kind]


def test_a_landing_that_is_cherry_picked_after_its_revert_stands_until_the_copy_is_reverted(branch):
    landed = branch.set_x(2)
    branch.revert(landed)
    branch.git("cherry-pick", "-x", landed)
    assert branch.kinds(2) == ["landed"]
    branch.revert("HEAD")
    assert branch.kinds(2) == ["undone"]


def test_a_landing_that_is_amended_until_it_is_empty_is_none(branch):
    landed = branch.set_x(2)
    branch.git("checkout", "HEAD^", "--", "a.txt")
    branch.git("commit", "--quiet", "--amend", "--allow-empty", "--no-edit")
    assert branch.kinds(2) == [None]
    assert branch.kind_of_copy(2, landed) is None


def test_a_landing_that_is_amended_with_a_new_message_and_one_more_line_is_known_by_its_lines(branch):
    landed = branch.land(2, {"two.txt": "work\n"})
    (branch.repo / "two.txt").write_text("work\nand more\n")
    branch.git("commit", "--quiet", "--all", "--amend", "-m", "My own words")
    assert branch.kind_of_copy(2, landed) == "landed"
    branch.revert("HEAD")
    assert branch.kind_of_copy(2, landed) == "undone"


@pytest.mark.parametrize("is_pruned", [False, True], ids=["old commits kept", "old commits pruned"])
def test_a_squash_holds_the_leaves_that_stood_until_it_is_reverted(branch, is_pruned):
    two, three = (branch.land(leaf, {f"{leaf}.txt": f"{leaf}\n"}) for leaf in (2, 3))
    branch.revert(two)
    branch.squash_into_main()
    if is_pruned:
        branch.forget_target()
    assert (Git(branch.repo).resolve(three) is None) == is_pruned
    assert [branch.kind_of_copy(2, two), branch.kind_of_copy(3, three)] == [None, "landed"]
    branch.revert("HEAD")
    assert branch.kind_of_copy(3, three) == "undone"
