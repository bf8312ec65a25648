import asyncio

import pytest

from orchestrator.workspace.worktrees import SetupFailed


@pytest.fixture
def runs(bench, tmp_path):
    """Configures a set-up that builds from `a.txt` without naming it, and counts its runs."""
    count = tmp_path / "count"
    bench.commit({"install.sh": "mkdir deps; cat a.txt > deps/built; ls src > deps/listed; echo x > egg-info"})
    bench.configure(workspace={"setup": ["sh install.sh", f"echo >> {count}"]})
    bench.run("true")
    return lambda: len(count.read_text())


def test_setup_stays_warm_and_keeps_nothing_that_came_after_it(bench, runs, tmp_path):
    assert bench.edit("echo x > deps/planted; mkfifo pipe.log; mkdir src/.git") == []
    bench.commit({"src/b.txt": "changed\n", "docs/new.md": "new\n"})
    assert bench.run("ls deps; ls -A src; ls *.log 2>/dev/null").stdout.split() == ["built", "listed", "b.txt"]
    assert runs() == 1


@pytest.mark.parametrize("path", ["uv.lock", "web/package.json", "a.txt", "src/new.txt"])
def test_setup_runs_again_when_a_manifest_or_something_it_read_changes(bench, runs, path):
    bench.commit({path: "new\n"})
    assert bench.run("cat a.txt | cmp - deps/built && ls src | cmp - deps/listed").ok
    assert runs() == 2


@pytest.mark.parametrize("script", ["git ls-files", "git rev-parse HEAD", "test -e docs/extra.md; echo $?"])
def test_setup_runs_again_when_it_asked_git_or_looked_for_a_file_that_has_come(bench, script):
    bench.commit({"install.sh": f"({script}) > made.log", "docs/first.md": "x"})
    bench.configure(workspace={"setup": ["sh install.sh"]})
    bench.run("true")
    bench.commit({"docs/extra.md": "x"})
    assert bench.run(f"({script}) | cmp - made.log").ok


def test_fetching_submodules_leaves_setup_warm(bench):
    bench.configure(workspace={"setup": ["git submodule update --init --recursive", "date +%N > made.log"]})
    first = bench.run("cat made.log").stdout
    bench.commit({"a.txt": "2\n"})
    assert bench.run("cat made.log").stdout == first


@pytest.mark.parametrize("tampering", ["echo z > deps/built", "rm deps/built"])
def test_setup_runs_again_when_its_files_were_changed(bench, runs, tampering):
    bench.run(tampering)
    assert (bench.run("cat deps/built").stdout, runs()) == ("a\n", 2)


def test_other_setup_commands_start_from_nothing(bench, runs):
    bench.configure(workspace={"setup": ["touch other.log"]})
    assert bench.run("test -e other.log && ! test -e deps").ok
    bench.configure()
    assert bench.run("! test -e other.log").ok


def test_what_setup_does_to_tracked_files_is_undone(bench):
    bench.configure(workspace={"setup": ["echo rewritten > a.txt"]})
    assert bench.edit("git diff --exit-code") == []


def test_failed_setup_is_a_red_gate_and_an_editor_may_still_mend_it(bench):
    bench.configure(workspace={"setup": ["touch half; echo no such package; false"]})
    with pytest.raises(SetupFailed, match=r"touch half(?s:.*)\nno such package"):
        bench.run("true")
    [result] = bench.gates(test="true")
    assert (result.name, result.passed, result.output) == ("setup", False, "no such package\n")

    async def mend():
        async with bench.pool.borrow(bench.head, "edit", mending=True) as worktree:
            await worktree.run("echo mended > a.txt", 30)
            return await worktree.capture()

    assert bench.git.changed(bench.head, asyncio.run(mend())) == ["a.txt"]
