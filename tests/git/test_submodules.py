import pytest

from tests.support.repos import commit, git, make_repo

UPDATE = "git submodule update --init --recursive"


@pytest.fixture
def library(bench, tmp_path):
    """The remote of the submodule `vendor/lib`, which has one of its own."""
    git(bench.root, "config", "--global", "protocol.file.allow", "always")
    library = make_repo(tmp_path / "library", {"l.txt": "l\n"})
    git(library, "submodule", "add", make_repo(tmp_path / "deep", {"d.txt": "d\n"}), "deep")
    git(library, "commit", "-m", "Add a submodule")
    git(bench.root, "submodule", "add", library, "vendor/lib")
    git(bench.root, "commit", "-m", "Add a submodule")
    git(bench.root, *UPDATE.split()[1:])
    bench.configure()
    return library


def test_submodules_are_there_inside_the_sandbox_and_put_back_for_the_next_borrower(bench, library, bwrap):
    bench.configure("required")
    edits = bench.edits("git -C vendor/lib log && git status && echo x | tee vendor/lib/new vendor/lib/deep/d.txt")
    assert edits.left_out == "vendor/lib/deep/d.txt, vendor/lib/new"
    assert edits.tree == bench.git.tree(bench.head)
    look = "cat vendor/lib/l.txt vendor/lib/deep/d.txt; git status -s; git -C vendor/lib config a.b c 2>/dev/null"
    done = bench.run(look)
    assert done.stdout == "l\nd\n"
    assert not done.ok


def test_a_commit_that_the_users_submodule_lacks_is_fetched_and_their_files_stay(bench, library):
    newer = commit(library, {"l.txt": "newer\n"})
    git(bench.root, "update-index", "--cacheinfo", f"160000,{newer},vendor/lib")
    git(bench.root, "commit", "-m", "Move the submodule")
    assert bench.run("cat vendor/lib/l.txt", "read").stdout == "newer\n"
    assert (bench.root / "vendor/lib/l.txt").read_text() == "l\n"


@pytest.mark.parametrize("checked_out", [True, False])
def test_a_named_edit_in_a_submodule_is_refused(bench, library, checked_out):
    if not checked_out:
        git(bench.root, "submodule", "deinit", "--all", "--force")
    bench.configure(workspace={"setup": [UPDATE]})
    edits = bench.edits("echo x | tee a.txt vendor/lib/l.txt", "vendor/lib/**/*")
    assert "`vendor/lib/l.txt` must be made in its own repository" in edits.refusal
    assert bench.git.changed(bench.head, edits.tree) == ["a.txt"]


def test_a_pointer_moves_only_to_a_commit_that_the_remote_has(bench, library):
    edits = bench.edits("cd vendor/lib && echo 2 >> l.txt && git commit -qam Mend")
    assert "its remote does not give out" in edits.refusal
    assert edits.tree == bench.git.tree(bench.head)

    newer = commit(library, {"l.txt": "newer\n"})
    edits = bench.edits("cd vendor/lib && git pull -q origin main && echo x > more")
    assert (edits.refusal, edits.left_out) == ("", "vendor/lib/more")
    assert bench.git.entries(edits.tree)["vendor/lib"] == f"160000 commit {newer}"


def test_a_new_submodule_is_refused_and_not_committed_as_plain_files(bench, library):
    edits = bench.edits(f"git submodule add -q {library} second")
    assert edits.refusal == "`second` is a new submodule, which a person must add"
    assert bench.git.changed(bench.head, edits.tree) == [".gitmodules"]


def test_a_link_in_place_of_a_submodule_is_not_followed(bench, library, tmp_path):
    (outside := tmp_path / "outside/lib").mkdir(parents=True)
    assert "`vendor` is a link that leads out" in bench.edits(f"rm -rf vendor; ln -s {outside.parent} vendor").refusal
    assert bench.run("cat vendor/lib/l.txt").stdout == "l\n"
    assert list(outside.iterdir()) == []


def test_an_empty_submodule_is_named_only_by_a_failure_that_mentions_it(bench, library):
    git(bench.root, "submodule", "deinit", "--all", "--force")
    assert UPDATE in bench.advice("cat vendor/lib/l.txt")
    assert bench.advice("cat other.txt") == ""
