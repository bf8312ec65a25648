"""Each answer that is given without a process is the one that git gives."""

import asyncio

import pytest

from orchestrator.core.errors import UsageError
from orchestrator.git.repository import Git, GitError
from tests.support.repos import git

BRANCH = "orchestrator/epic-1"


def child_with(bench, files, parent=None, message="Work"):
    """One of our own commits, with the tree that these files give on main."""
    before = bench.head
    tree = git(bench.root, "rev-parse", f"{bench.commit(files)}^{{tree}}")
    git(bench.root, "reset", "--quiet", "--hard", before)
    return bench.git.commit(tree, [parent or before], message)


@pytest.mark.parametrize("message", ["One line", "Subject\n\nBody é \udcff\r\n\nKey: value\n\n\n", "\n\nLate start"])
def test_our_own_messages_read_as_git_reads_them(bench, message):
    first = child_with(bench, {"a.txt": "1\n"}, message=message)
    second = child_with(bench, {"a.txt": "2\n"}, first, "Second\n\nMore")
    merge = bench.git.commit(bench.git.tree(second), [second, bench.head], "Merge")
    fresh = Git(bench.root)
    assert bench.git.message(first) == fresh.message(first)
    for commit, beyond in [(second, bench.head), (second, first), (first, second), (merge, first)]:
        assert bench.git.messages(commit, beyond) == fresh.messages(commit, beyond)


def test_merges_of_our_own_commits_are_those_of_git(bench):
    first = child_with(bench, {"a.txt": "1\n"})
    second = child_with(bench, {"a.txt": "2\n", "new.txt": "new\n"}, first)
    rival = child_with(bench, {"a.txt": "rival\n"})
    fresh = Git(bench.root)
    for ours, theirs in [(bench.head, second), (second, first), (rival, second)]:
        assert bench.git.merge(ours, theirs) == fresh.merge(ours, theirs)
    assert bench.git.merge(rival, second).conflicts == ("a.txt",)


def test_a_change_is_taken_as_it_is_only_onto_the_same_tree(bench):
    change = child_with(bench, {"a.txt": "1\n"})
    twin = bench.git.commit(bench.git.tree(bench.head), [], "The same files")
    other = child_with(bench, {"other.txt": "other\n"})
    assert bench.git.apply(bench.head, change, twin).tree == bench.git.tree(change)
    assert bench.git.changed(bench.head, bench.git.apply(bench.head, change, other).tree) == ["a.txt", "other.txt"]


def test_a_commit_of_ours_that_git_has_pruned_is_not_found(bench):
    commit = child_with(bench, {"a.txt": "1\n"})
    assert bench.git.resolve(commit) == commit
    git(bench.root, "prune", "--expire=now")
    assert bench.git.resolve(commit) is None


@pytest.mark.parametrize(
    "commands",
    [
        [["checkout", "--quiet", BRANCH]],
        [["worktree", "add", "--quiet", "../linked", BRANCH]],
        [["symbolic-ref", "refs/heads/alias", f"refs/heads/{BRANCH}"], ["symbolic-ref", "HEAD", "refs/heads/alias"]],
        [["-c", "core.preferSymlinkRefs=true", "checkout", "--quiet", BRANCH]],
        [["checkout", "--quiet", BRANCH], ["-c", "sequence.editor=echo break >", "rebase", "--quiet", "-i", "HEAD"]],
        [["checkout", "--quiet", BRANCH], ["bisect", "start"], ["checkout", "--quiet", "--detach"]],
    ],
)
def test_a_branch_in_use_is_found_however_it_is_used(bench, commands):
    git(bench.root, "branch", BRANCH)
    assert bench.git.checked_out(BRANCH) is None
    for command in commands:
        git(bench.root, *command)
    assert bench.git.checked_out(BRANCH) is not None


def test_readers_share_a_look_for_edits_only_if_it_began_after_they_asked(bench, monkeypatch):
    async def read():
        async with bench.pool.share(bench.head) as worktree:
            real, looks, late = worktree._blocking, [], []

            async def edit_after_the_first_look(action):
                looks.append(await real(action))
                if len(looks) == 1:
                    (worktree.path / "a.txt").write_text("edited\n")
                    late.extend(asyncio.create_task(worktree.dirty()) for _ in range(4))
                    await asyncio.sleep(0)
                return looks[-1]

            monkeypatch.setattr(worktree, "_blocking", edit_after_the_first_look)
            return await worktree.dirty(), await asyncio.gather(*late), len(looks)

    assert asyncio.run(read()) == ([], [["a.txt"]] * 4, 2)


def test_a_missing_git_and_a_missing_folder_are_told_apart(bench, tmp_path, monkeypatch):
    with pytest.raises(GitError, match=r"cannot run git in .*gone"):
        Git(tmp_path / "gone")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="cannot run git"):
        Git(bench.root)


@pytest.mark.parametrize("oddity", ["none", "symbolic", "misnamed", "locked", "many"])
def test_refs_are_those_that_git_lists(bench, oddity):
    refs, older = bench.root / ".git/refs", bench.head
    git(bench.root, "tag", "-a", "-m", "Noted", "v1.0")
    for name in ("packed", "moved", "gone", "deep/er/é"):
        git(bench.root, "branch", name)
    if oddity == "many":
        lines = "".join(f"create refs/heads/many/{n} {older}\n" for n in range(1200))
        bench.git.run("update-ref", "--stdin", stdin=lines)
    git(bench.root, "pack-refs", "--all")
    newer = bench.commit({"a.txt": "newer\n"})
    git(bench.root, "branch", "-f", "moved", newer)
    git(bench.root, "branch", "-D", "gone")
    git(bench.root, "branch", "deep/loose")
    if oddity == "symbolic":
        git(bench.root, "symbolic-ref", "refs/heads/alias", "refs/heads/packed")
    if oddity in ("misnamed", "locked"):
        (refs / "heads" / {"misnamed": "main 2", "locked": "packed.lock"}[oddity]).write_text(f"{newer}\n")
    listed = bench.git.run("for-each-ref", "--format=%(refname) %(objectname)")
    everything = dict(line.split(" ") for line in listed.split("\n"))
    assert everything["refs/heads/moved"] == newer
    for prefix in ("refs/heads/", "refs/heads/m", "refs/heads/deep/", "refs/tags/", "refs/heads/packed/", "refs/no/"):
        assert bench.git.refs(prefix) == {ref: to for ref, to in everything.items() if ref.startswith(prefix)}
