import asyncio
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.workspace.worktrees import Worktrees
from tests.support.environment import ROOT
from tests.support.repos import commit, git, write

COORDINATOR = """
import asyncio, sys
from pathlib import Path
from orchestrator.core.errors import Paused
from orchestrator.core.settings import Project, Settings
from orchestrator.gates.running import run_gates
from orchestrator.git.repository import Git
from orchestrator.workspace.worktrees import Worktrees
root, state, command = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
pool = Worktrees(Project(root, Settings(sandbox="off"), root / "none", state), Git(root))
try:
    print(asyncio.run(run_gates(pool, "main", {"gate": command}, lambda line: print(line, flush=True))))
except Paused as error:
    print("paused:", error.message)
"""


def coordinator(bench, command):
    return [sys.executable, "-c", COORDINATOR, bench.root, bench.state, command]


def test_capture_holds_edits_modes_links_and_odd_names(bench):
    odd = r"""printf x > "$(printf 'new\nline \377')"; printf x > ./-rf; printf x > ':(glob)*'"""
    changed = bench.edit(f"echo 2 >> a.txt; chmod +x src/b.txt; ln -s nowhere link; echo x > x.log; {odd}")
    assert changed == ["-rf", ":(glob)*", "a.txt", "link", "new\nline \udcff", "src/b.txt"]
    entries = bench.git.entries(bench.tree)
    assert (entries["link"][:6], entries["src/b.txt"][:6]) == ("120000", "100755")
    assert bench.edit("true") == []


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ("rm a.txt; mkdir a.txt; echo x > a.txt/x", ["a.txt", "a.txt/x"]),
        ("mv src lib; ln -s lib src", ["lib/b.txt", "src", "src/b.txt"]),
        ("git init -q crate; echo x > crate/main.rs", ["crate/main.rs"]),
        ("cp -p a.txt x.log; echo z > a.txt; touch -r x.log a.txt", ["a.txt"]),
        ("git update-index --assume-unchanged a.txt; echo z > a.txt", ["a.txt"]),
        ("mkdir __pycache__; echo x > __pycache__/m.pyc", []),
        ("rm -rf .git; echo z > a.txt", ["a.txt"]),
    ],
)
def test_capture_follows_the_files_and_the_next_borrower_sees_none_of_it(bench, command, changed):
    assert bench.edit(command) == changed
    listing = bench.run("git status --short --ignored; cat a.txt src/b.txt; ls -A").stdout
    assert listing.split() == ["a", "b", ".git", ".gitignore", "a.txt", "src"]


def test_an_agents_own_git_work_is_captured_and_never_reaches_the_user(bench):
    write(bench.root, {"a.txt": "stashed\n"})
    git(bench.root, "stash")
    write(bench.root, {"a.txt": "staged\n", "mine.txt": "untracked\n"})
    git(bench.root, "add", "a.txt")

    def everything():
        files = (path for path in bench.root.rglob("*") if path.is_file() and "objects" not in path.parts)
        return {path: path.read_bytes() for path in files}

    before = everything()
    changed = bench.edit(
        "set -e; echo 1 > a.txt; git stash -q; git stash clear; git switch -q main; echo 2 > c.txt; git add .;"
        "git commit -qm mine; git switch -qc other; git tag v1; git config user.name Agent; echo 3 > d.txt"
    )
    assert changed == ["c.txt", "d.txt"]
    assert everything() == before


def test_our_git_runs_no_hook_or_setting_that_an_agent_wrote(bench, tmp_path):
    ran, trap = tmp_path / "ran", tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {ran}\ncat\n")
    trap.chmod(0o755)
    script = "echo '* filter=trap' > .gitattributes; echo 2 >> a.txt"
    for where in ("--local", "--global", f"--file {bench.root}/.git/config"):
        for key in ("core.fsmonitor", "filter.trap.clean", "filter.trap.smudge"):
            script += f"; git config {where} {key} {trap}"
    for hook in ("post-index-change", "post-checkout", "reference-transaction"):
        script += f"; mkdir -p .git/hooks; cp {trap} .git/hooks/{hook}; cp {trap} {bench.root}/.git/hooks/{hook}"
    assert bench.edit(script) == [".gitattributes", "a.txt"]
    bench.configure()
    bench.git.set_ref("refs/heads/leaf", bench.git.commit(bench.tree, [bench.head], "Work"))
    assert (asyncio.run(bench.pool.keep("leaf", "leaf")) / "a.txt").read_text() == "a\n2\n"
    assert not ran.exists()
    subprocess.run(["git", "status"], cwd=bench.root, stdin=subprocess.DEVNULL, capture_output=True)
    assert ran.exists()


@pytest.mark.parametrize("damage", ["rm -rf $W", "echo 'gitdir: /x' > x; rm -rf $W/.git; mv x $W/.git",
                                    "for i in $N/index-*; do touch $i.lock; echo x > $i; done; echo { > $N/warmth.json",
                                    "rm -rf $W; ln -s $R $W", "rm -rf $W/src; ln -s $R/src $W/src"])  # fmt: skip
def test_a_damaged_slot_is_rebuilt(bench, tmp_path, damage):
    bench.run("true")
    write(bench.root, {"src/mine.txt": "mine"})
    places = {"W": bench.path, "N": bench.path.parent / ".slots/edit-1", "R": bench.root}
    subprocess.run(damage, shell=True, check=True, cwd=tmp_path, env=os.environ | places)
    assert bench.edit("git log && cat src/b.txt && echo 2 >> src/b.txt") == ["src/b.txt"]
    assert git(bench.root, "status", "--short") == "?? src/mine.txt"


def test_a_worktree_deleted_in_use_is_not_captured_as_a_deletion(bench):
    with pytest.raises(StepFailed, match="deleted while in use"):
        bench.run('rm -rf "$PWD"')


def test_changed_attributes_rewrite_unchanged_files(bench):
    bench.commit({".gitattributes": "a.txt eol=crlf\n"})
    assert bench.run("cat a.txt").stdout == "a\r\n"
    bench.commit({".gitattributes": None})
    assert bench.run("cat a.txt").stdout == "a\n"


def test_state_inside_the_checkout_and_a_shallow_linked_checkout_work(bench, tmp_path):
    bench.commit({"c.txt": "c\n"})
    git(tmp_path, "clone", "--bare", "--depth=1", bench.root.as_uri(), "bare")
    git(tmp_path / "bare", "worktree", "add", tmp_path / "linked", "main")
    bench.root, bench.state = tmp_path / "linked", tmp_path / "linked/state"
    bench.configure()
    assert bench.edit("git log && echo 2 >> c.txt") == ["c.txt"]


def test_copied_files_are_there_and_never_committed(bench):
    write(bench.root, {".env.test": "KEY=1\n", "certs/dev.pem": "pem\n"})
    bench.configure(workspace={"copy": [".env.test", "certs"]})
    for _ in range(2):
        script = "test $(cat .env.test) = KEY=1 && echo 2 >> .env.test && git add -f . && git commit -qm x"
        assert bench.edit(f"cat certs/dev.pem && echo x > new && {script}") == ["new"]
    assert not bench.run("cat .env.test", "read").ok
    write(bench.root, {".env.test": "KEY=2\n"})
    assert bench.run("cat .env.test").stdout == "KEY=2\n"


@pytest.mark.parametrize("entry", ["missing", "../outside", ".git/config", "."])
def test_a_copy_that_is_missing_or_outside_is_refused(bench, entry):
    write(bench.root.parent, {"outside": "x"})
    bench.configure(workspace={"copy": [entry]})
    with pytest.raises(UsageError, match=r"\[workspace\] copy"):
        bench.run("true")


def test_a_copy_is_not_written_through_a_committed_link(bench, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (bench.root / "conf").symlink_to(outside)
    git(bench.root, "add", "conf")
    git(bench.root, "commit", "-m", "Link")
    write(bench.root, {"conf": None, "conf/key": "x"})
    bench.configure(workspace={"copy": ["conf/key"]})
    with pytest.raises(StepFailed, match="in the way"):
        bench.run("true")
    assert not list(outside.iterdir())


def test_slots_are_exclusive_between_pools_and_reused(bench):
    other = Worktrees(bench.project, bench.git)

    async def scenario():
        async with bench.pool.borrow("main", "edit") as first:
            async with other.borrow("main", "edit") as second:
                assert first.path != second.path
                assert other.idle() == []
            assert other.idle() == [second.path]
            await other.remove_idle()
            assert (first.path.exists(), second.path.exists()) == (True, False)
        async with other.borrow("main", "edit") as third:
            assert third.path == first.path

    asyncio.run(scenario())


def test_readers_share_a_checkout_until_one_changes_it(bench):
    async def read():
        async with bench.pool.share(bench.head) as worktree:
            await asyncio.sleep(0)
            return worktree.path

    async def scenario():
        assert len(set(await asyncio.gather(read(), read(), read()))) == 1
        async with bench.pool.share(bench.head) as worktree:
            assert await worktree.dirty() == []
            await worktree.run("echo 2 >> a.txt; git commit -qam hidden; touch new", 30)
            assert await worktree.dirty() == ["a.txt", "new"]
            assert await read() != worktree.path

    asyncio.run(scenario())
    assert len(bench.pool.idle()) == 2


def test_a_killed_coordinators_orphan_is_ended_before_its_slot_is_used(bench):
    argv = coordinator(bench, "echo $$; exec sleep 60")
    with subprocess.Popen(argv, stdout=subprocess.PIPE, cwd=ROOT) as killed:
        orphan = psutil.Process(int(killed.stdout.readline()))
        killed.kill()
    assert orphan.status() != psutil.STATUS_ZOMBIE
    state = bench.gates(look=f"cat /proc/{orphan.pid}/stat || echo gone")[0].output
    assert "gone" in state or ") Z " in state


@pytest.mark.parametrize(("files", "command"), [({"big": "x" * 2**21}, "true"), ({"c": "c"}, "cat /dev/zero > big")])
def test_a_full_disk_pauses(bench, bwrap, files, command):
    bench.commit(files)
    bench.state.mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(2**20), "--tmpfs", bench.state]
    done = subprocess.run([*small, *coordinator(bench, command)], capture_output=True, text=True, cwd=ROOT)
    assert "paused: the disk is full" in done.stdout, done.stderr


def test_a_kept_worktree_is_dropped_only_when_nothing_would_be_lost(bench):
    git(bench.root, "branch", "leaf")
    path = asyncio.run(bench.pool.keep("7", "leaf"))
    assert bench.pool.kept() == {"7": path}
    write(path, {"note": "mine"})
    assert asyncio.run(bench.pool.keep("7", "leaf")) == path
    assert not asyncio.run(bench.pool.drop("7"))
    git(path, "add", "note")
    assert not asyncio.run(bench.pool.drop("7"))
    git(path, "switch", "--detach")
    mine = commit(path, {"note": "mine"})
    assert not asyncio.run(bench.pool.drop("7"))
    git(path, "switch", "-C", "leaf")
    assert asyncio.run(bench.pool.drop("7"))
    assert (bench.pool.kept(), bench.git.resolve("leaf")) == ({}, mine)
    assert str(path) not in git(bench.root, "worktree", "list")


def test_a_kept_worktree_follows_its_branch_and_comes_back_when_deleted(bench):
    git(bench.root, "branch", "leaf")
    path = asyncio.run(bench.pool.keep("7", "leaf"))
    bench.git.set_ref("refs/heads/leaf", bench.commit({"a.txt": "newer\n"}))
    for _ in range(2):
        assert (asyncio.run(bench.pool.keep("7", "leaf")) / "a.txt").read_text() == "newer\n"
        shutil.rmtree(path)
    write(asyncio.run(bench.pool.keep("7", "leaf")), {"a.txt": "mine"})
    assert asyncio.run(bench.pool.drop("7", force=True))
    assert not path.exists()
