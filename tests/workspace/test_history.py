"""Of git, contained code sees its own commit's history and nothing else, and the history is copied only once."""

import os
import shutil

import pytest

from orchestrator.workspace.checkout import Checkout
from orchestrator.workspace.history import History
from tests.support.needs import need
from tests.support.repos import commit, git, make_repo, write

EVERYTHING = "git cat-file --batch-all-objects --batch; git for-each-ref; git reflog --all; cat .git/config"


def hide_secrets(root):
    """One in each place where git keeps what is not the base's."""
    git(root, "checkout", "-qb", "SECRET-branch")
    commit(root, {"branch.txt": "SECRET branch"})
    git(root, "tag", "-am", "SECRET tag", "SECRET-tag")
    git(root, "checkout", "-q", "-")
    commit(root, {"undone.txt": "SECRET reflog"})
    git(root, "reset", "-q", "--hard", "HEAD~")
    git(root, "notes", "add", "-m", "SECRET note")
    write(root, {"stashed.txt": "SECRET stash"})
    git(root, "stash", "-uq")
    write(root, {"staged.txt": "SECRET index"})
    git(root, "add", "staged.txt")
    git(root, "config", "http.extraHeader", "SECRET config")


def lend(bench, slot, commit_id, also=()):
    notes = bench.state / "slots" / slot
    checkout = Checkout(bench.git, bench.state / slot, notes, History(notes, "main", also))
    checkout.aim(commit_id)
    checkout.restore()
    checkout.renew_repository()
    return checkout


def objects_in(checkout):
    return set(git(checkout.path, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())


def reachable(root, *commits):
    return set(git(root, "rev-list", "--objects", "--no-object-names", *commits).split())


def child(bench, parent, name):
    blob = bench.git.run("hash-object", "-w", "--stdin", stdin=name)
    entries = f"{bench.git.run('ls-tree', parent)}\n100644 blob {blob}\t{name}\n"
    return bench.git.commit(bench.git.run("mktree", stdin=entries), [parent], name)


@pytest.mark.parametrize("stored", ["loose", "collected", "in an alternate"])
def test_only_the_history_is_seen_in_the_sandbox(bench, bwrap, tmp_path, stored):
    git(bench.root, "tag", "-am", "One", "v1")
    hide_secrets(bench.root)
    if stored != "loose":
        git(bench.root, "-c", "repack.writeBitmaps=true", "gc", "-q")
    if stored == "in an alternate":
        git(tmp_path, "clone", "-q", "--shared", bench.root, "clone")
        bench.root = tmp_path / "clone"
    bench.configure("off")
    assert "SECRET stash" in bench.run(EVERYTHING).stdout
    bench.configure("required")
    theirs = f"find {tmp_path}/*/.git -type f 2>/dev/null | sed s/^/SECRET/"
    done = bench.run(f"{EVERYTHING}; {theirs}; git fsck && git diff main && git describe")
    assert "SECRET" not in done.stdout
    assert done.stdout.endswith("v1\n")
    assert not bench.run("touch $(cat .git/objects/info/alternates)/pack/new", "gates").ok


def test_a_submodule_shows_only_its_own_history(bench, bwrap, tmp_path):
    git(
        bench.root, "-c", "protocol.file.allow=always", "submodule", "add", make_repo(tmp_path / "l", {"l": "l"}), "lib"
    )
    git(bench.root, "commit", "-m", "Add a submodule")
    hide_secrets(bench.root / "lib")
    bench.configure("required")
    done = bench.run(f"cd lib; {EVERYTHING}; git log -p")
    assert done.ok
    assert "SECRET" not in done.stdout


def test_a_slot_keeps_nothing_of_the_leaf_before_and_has_what_a_conflict_needs(bench):
    first, second = (child(bench, bench.head, name) for name in ("first", "second"))
    lend(bench, "1", first)
    assert objects_in(lend(bench, "1", second)) == reachable(bench.root, second)
    assert objects_in(lend(bench, "2", second, [first])) == reachable(bench.root, first, second)
    assert objects_in(lend(bench, "3", second)) == reachable(bench.root, second)


def test_a_chain_that_lost_a_pack_is_made_anew(bench):
    leaf = child(bench, bench.head, "leaf")
    for slot in "12":
        min(lend(bench, "1", leaf).objects.glob("pack/*.pack")).unlink()
        assert objects_in(lend(bench, slot, leaf)) == reachable(bench.root, leaf)


def test_git_lfs_files_are_there_and_its_store_is_not(bench, bwrap):
    need(shutil.which("git-lfs"), "needs git-lfs")
    git(bench.root, "lfs", "install", "--local")
    bench.commit({".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "weights\n"})
    write(bench.root, {"staged.bin": "SECRET\n"})
    git(bench.root, "add", "staged.bin")
    bench.configure("required")
    done = bench.run(f"grep -rs SECRET . {bench.root} {bench.state}; cat model.bin")
    assert done.stdout == "weights\n"


def test_the_bases_name_stands_where_the_history_left_it(bench):
    fork = bench.head
    leaf = child(bench, fork, "leaf")
    git(bench.root, "update-ref", "refs/remotes/origin/main", bench.commit({"later": "x"}))
    git(bench.root, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    assert git(lend(bench, "1", leaf).path, "rev-parse", "main", "origin/main", "origin/HEAD").split() == [fork] * 3


def test_the_history_is_packed_once_however_many_leaves_land(bench):
    tip = bench.commit({"large": os.urandom(500_000).hex()})
    large = set()
    for number in range(30):
        tip = child(bench, tip, f"leaf-{number}")
        checkout = lend(bench, str(number % 2), tip)
        packs = [pack.stat() for pack in checkout.objects.glob("pack/*.pack")]
        large |= {(pack.st_ino, pack.st_mtime_ns) for pack in packs if pack.st_size > 500_000}
    assert len(large) == 1
    assert len(packs) < 24
    assert objects_in(checkout) == reachable(bench.root, tip)


def test_a_clone_that_is_deepened_shows_its_whole_history(bench, tmp_path):
    bench.commit({"a.txt": "2"})
    git(tmp_path, "clone", "-q", "--depth=1", bench.root.as_uri(), "shallow")
    bench.root = tmp_path / "shallow"
    bench.configure()
    assert git(lend(bench, "1", bench.head).path, "rev-list", "--count", "HEAD") == "1"
    git(bench.root, "fetch", "-q", "--unshallow")
    assert objects_in(lend(bench, "1", bench.head)) == reachable(bench.root, "HEAD")
