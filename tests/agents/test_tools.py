"""The tool loop's tools, as a model meets them."""

import pytest

from tests.agents.rig import CLEAN, DONE, REVIEW
from tests.support.models import Reply, use
from tests.support.repos import commit, git


def results(rig, *uses):
    """What one turn of these tool calls gives, and the call's answer."""
    answered = rig.on("anthropic").ask(sum(uses, Reply()), DONE)
    return rig.requests[-1].results, answered


def test_output_stays_bounded_in_a_repository_of_3000_files(rig):
    files = {f"src/{n // 100}/m{n}.py": f"import os\nvalue_{n} = {n}\n" for n in range(3000)}
    commit(rig.root, files | {"min.js": "import " + "x" * 500_000})

    (listing, common, rare, minified, wide, loud), _ = results(
        rig,
        use("search"),
        use("search", pattern="import"),
        use("search", pattern="value_2999 =", path="*.py"),
        use("read", path="min.js"),
        use("read", path="src/7", start_line=99),
        use("run", command="seq 500000; exit 3"),
    )
    for found in (listing, common):
        assert len(found.splitlines()) == 101
        assert found.endswith("Narrow the pattern or the path.]")
    assert len(common) < 4000
    assert rare == "src/29/m2999.py:2:value_2999 = 2999"
    assert len(minified) < 2100
    assert wide == "99\tm798.py\n100\tm799.py"
    assert len(loud) < 24_100
    assert loud.startswith("1\n2\n")
    assert loud.endswith("500000\n\nExit status 3.")


def test_a_read_is_a_range_that_says_how_to_go_on(rig):
    commit(rig.root, {"long.txt": "".join(f"line {n}\n" for n in range(1, 10_001)), "image": b"\x89\0\0"})

    (start, middle, greedy, beyond, binary), _ = results(
        rig,
        use("read", path="long.txt"),
        use("read", path="long.txt", start_line=5000, lines=2),
        use("read", path="long.txt", lines=10_000),
        use("read", path="long.txt", start_line=10_001),
        use("read", path="image"),
    )
    assert start.endswith("400\tline 400\n[Lines 1 to 400 of 10000. Go on with start_line=401.]")
    assert middle.splitlines()[:2] == ["5000\tline 5000", "5001\tline 5001"]
    assert len(greedy) <= 24_000
    assert "Go on with" in greedy
    assert "left out" not in greedy
    assert beyond == "long.txt has 10000 lines."
    assert "binary" in binary


def test_an_edit_that_does_not_match_exactly_once_changes_nothing_and_says_why(rig):
    commit(rig.root, {"b.py": "def f():\n    return total\n\ndef g():\n    return total\n"})

    (twice, near, missing), answered = results(
        rig,
        use("edit", path="b.py", old="return total", new="return 0"),
        use("edit", path="b.py", old="def g():\n  return total", new=""),
        use("edit", path="c.py", old="x", new="y"),
    )
    assert "2 times, at lines 2, 5" in twice
    assert near.endswith("The nearest lines are:\n4\tdef g():\n5\t    return total")
    assert "there is no file c.py" in missing
    assert rig.changed(answered) == []


def test_an_edit_keeps_line_ends_odd_bytes_and_the_files_mode(rig):
    (rig.root / "run.sh").touch(0o755)
    commit(rig.root, {"run.sh": b"caf\xe9\r\none\r\ntwo\r\n"})

    _, answered = results(
        rig,
        use("edit", path="run.sh", old="one\ntwo", new="1\n2"),
        use("edit", path="a.txt", old="t", new="T", everywhere=True),
    )
    git(rig.root, "checkout", "-q", answered.commit)
    assert (rig.root / "run.sh").read_bytes() == b"caf\xe9\r\n1\r\n2\r\n"
    assert (rig.root / "run.sh").stat().st_mode & 0o100
    assert rig.file(answered, "a.txt") == "one\nTwo\nThree"


def test_file_tools_cannot_leave_the_worktree(rig):
    outside = rig.folder / "outside"
    outside.mkdir()
    (outside / "private").write_text("unseen")
    (rig.root / "folder").symlink_to(outside)
    (rig.root / "file").symlink_to(outside / "private")
    git(rig.root, "add", ".")
    git(rig.root, "commit", "-qm", "Add links")
    paths = ["../../../outside/private", str(outside / "private"), "folder/private", "file", ".git", "x/../.GIT/config"]
    attempts = [use("write", path="folder/new", content="x")]
    for path in paths:
        attempts += [use("read", path=path), use("write", path=path, content="x")]
        attempts += [use("edit", path=path, old="unseen", new="x")]

    told, answered = results(rig, *attempts, *(use("search", pattern="uns.en", path=path) for path in ["", *paths]))
    assert all("outside the repository" in said or "git's own" in said for said in told[: len(attempts)])
    assert "unseen" not in "".join(told)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"private": "unseen"}
    assert rig.changed(answered) == []


def test_a_command_that_outlasts_its_time_is_stopped_and_the_agent_goes_on(rig):
    [told], _ = results(rig, use("run", command="sleep 600", timeout_s=1))
    assert told.endswith("Stopped after 1 s.")


def test_a_judge_is_offered_no_tool_that_writes_and_is_refused_one(rig):
    rig.on("anthropic").ask(use("write", path="a.txt", content=""), CLEAN, call=REVIEW)
    assert not {"edit", "write"} & set(rig.requests[0].tools)
    assert rig.requests[1].results == ["Error: you have no tool `write`, only read, search, run."]


@pytest.mark.parametrize("backend", ["openai", "openai-chat"])
def test_broken_arguments_go_back_to_the_model_and_cost_no_try(rig, backend):
    rig.on(backend).ask(Reply(calls=(("read", '{"path": '), ("read", {"file": "a.txt"}))), DONE)
    not_json, wrong = rig.requests[1].results
    assert "not JSON" in not_json
    assert "'path' is a required property" in wrong
    assert len(rig.ledger.tries) == 1
