"""What a resolver is shown when a leaf is moved off one that was dropped."""

import re

import pytest

from orchestrator.git.dropped_lines import without_dropped_lines
from orchestrator.git.merging import applied
from orchestrator.git.repository import Git
from tests.support import repos

ONE, TWO, THREE = (f"fn {name}() {{\n    {name}!();\n}}\n\n" for name in ("one", "two", "three"))
FAR = "".join(f"// {number}\n" for number in range(9))


def moved(folder, ground, dropped, own, style="merge"):
    """The files of the conflict, with no marker lines. Each argument is the files that a commit writes."""
    repo = repos.make_repo(folder, {"README.md": "A project.\n"} | ground)
    repos.git(repo, "config", "--global", "merge.conflictStyle", style)
    start = repos.git(repo, "rev-parse", "HEAD")
    footing, commit = repos.commit(repo, dropped), repos.commit(repo, own)
    git = Git(repo)
    merge = without_dropped_lines(git, applied(git, footing, commit, start), start, footing, commit, start)
    texts = {path: git.read(merge.tree, path) for path in merge.conflicts}
    return {path: re.sub(r"(?m)^[<=>|]{7}.*\n", "", text.decode()) for path, text in texts.items() if text}


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path_factory, monkeypatch):
    settings = tmp_path_factory.mktemp("home") / ".gitconfig"
    settings.write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    monkeypatch.setenv("HOME", str(settings.parent))


@pytest.mark.parametrize(
    ("ground", "dropped", "own", "wanted"),
    [
        (ONE, ONE + TWO, ONE + TWO + THREE, ONE + THREE),
        (ONE, ONE + TWO, ONE + THREE + TWO, ONE + THREE),
        (ONE, TWO + ONE, TWO + THREE + ONE, THREE + ONE),
        ("[\n]\n", "[\n  {\n  },\n]\n", "[\n  {\n  },\n  3\n]\n", "[\n  3\n]\n"),
        ("a\nx\n", "a\nx\nx\n", "a\nx\nx\nown\n", "a\nx\nown\n"),
        ("a\n", "a\ntwo", "a\ntwo\nown\n", "a\nown\n"),
        ("a\r\n", "a\r\n}\r\n", "a\r\n}\r\nown\r\n", "a\r\nown\r\n"),
        (f"a\n{FAR}", f"b\n{FAR}two\n", f"b\n{FAR}two\nown\n", f"a\n{FAR}own\n"),
    ],
    ids=["after", "before", "at the top", "brackets", "a repeated line", "no last newline", "CRLF", "also elsewhere"],
)
def test_keeping_both_sides_gives_the_target_with_the_leafs_own_lines(tmp_path, ground, dropped, own, wanted):
    assert moved(tmp_path, {"f": ground}, {"f": dropped}, {"f": own}) == {"f": wanted}


def test_a_file_that_the_dropped_leaf_made_keeps_only_the_leafs_own_lines(tmp_path):
    assert moved(tmp_path, {}, {"f": FAR + TWO}, {"f": FAR + TWO + THREE}) == {"f": THREE}


def test_dropped_lines_are_followed_into_a_renamed_file(tmp_path):
    own = {"f": None, "g": FAR + TWO + THREE}
    assert moved(tmp_path, {"f": FAR}, {"f": FAR + TWO}, own) == {"g": FAR + THREE}


def test_under_diff3_the_base_shows_no_dropped_line(tmp_path):
    files = moved(tmp_path, {"f": ONE}, {"f": ONE + TWO}, {"f": ONE + TWO + THREE}, style="diff3")
    assert files == {"f": f"{ONE}{THREE}(withdrawn lines)\n"}
