"""Two additions at one place of a changelog are both kept, and a removal beside an addition. Nothing else is."""

import pytest

from orchestrator.git.merging import applied, merged
from orchestrator.git.repository import Git
from tests.support.repos import commit, git, make_repo

KEPT = {
    "at the end": ("- 0\n", "- 0\n- A\n", "- 0\n- B\n", "- 0\n- A\n- B\n"),
    "at the top": ("# C\n\n* 0\n", "# C\n\n* A\n* 0\n", "# C\n\n* B\n* 0\n", "# C\n\n* A\n* B\n* 0\n"),
    "one last line": ("- 0\n", "- 0\n- A\n  x\n", "- 0\n- B\n  x\n", "- 0\n- A\n  x\n- B\n  x\n"),
    "one entry twice": ("- 0\n", "- 0\n- A\n- S\n", "- 0\n- S\n- B\n", "- 0\n- A\n- S\n- B\n"),
    "spaced": ("- 0\n", "- 0\n\n- A\n", "- 0\n\n- B\n", "- 0\n\n- A\n\n- B\n"),
    "no last newline": ("- 0", "- 0\n- A", "- 0\n- B\n", "- 0\n- A\n- B\n"),
    "CRLF": ("- 0\r\n", "- 0\r\n- é\r\n", "- 0\r\n- B\r\n", "- 0\r\n- é\r\n- B\r\n"),
    "plain lines": ("Zero\n", "Zero\nOne\n", "Zero\nTwo\n", "Zero\nOne\nTwo\n"),
    "one new heading": ("## 1\n", "## New\n- A\n\n## 1\n", "## New\n- B\n\n## 1\n", "## New\n- A\n- B\n\n## 1\n"),
    "two sections": ("# C\n", "# C\n### X\n- A\n", "# C\n### Y\n- B\n", "# C\n### X\n- A\n### Y\n- B\n"),
    "reverted": ("- 0\n- A\n", "- 0\n- A\n- B\n", "- 0\n", "- 0\n- B\n"),
    "dropped": ("- 0\n- A\n", "- 0\n", "- 0\n- A\n- B\n", "- 0\n- B\n"),
    "reverted between two": ("# C\n- A\n", "# C\n- X\n- A\n- B\n", "# C\n", "# C\n- X\n- B\n"),
    "reverted, spaced": ("- 0\n\n- A\n", "- 0\n\n- A\n\n- B\n", "- 0\n", "- 0\n\n- B\n"),
    "its heading stays": ("## N\n- A\n\n## 1\n", "## N\n- A\n- B\n\n## 1\n", "## 1\n", "## N\n- B\n\n## 1\n"),
}
LEFT = {
    "removed and edited": ("- 0\n- A\n", "- 0\n- A!\n- B\n", "- 0\n"),
    "removed and continued": ("- 0\n- A\n", "- 0\n- A\n  more\n", "- 0\n"),
    "removed and released": ("# C\n- A\n", "# C\n## 1.0\n- A\n- B\n", "# C\n"),
    "an edit": ("- 0\n", "- 1\n- A\n", "- 0\n- B\n"),
    "a release": ("# C\n- 0\n", "# C\n## 1.0\n- A\n- 0\n", "# C\n- B\n- 0\n"),
    "two releases": ("# C\n", "# C\n### 1.0\n- A\n", "# C\n### 1.1\n- B\n"),
    "part of an entry": ("- 0\n", "- 0\n  more\n", "- 0\n- B\n"),
    "within an entry": ("- 0\n  x\n", "- 0\n- A\n  x\n", "- 0\n- B\n  x\n"),
}


def sides(folder, path, texts, others=None):
    repo = make_repo(folder / "repo", {"a": "a\n"} | (others or {}))
    base = commit(repo, {path: texts[0]})
    target = commit(repo, {path: texts[1]})
    git(repo, "checkout", "--quiet", "--detach", base)
    return Git(repo), base, target, commit(repo, {path: texts[2]})


@pytest.mark.parametrize("texts", KEPT.values(), ids=KEPT)
def test_whole_entries_are_both_kept_in_one_order_by_every_kind_of_merge(tmp_path, texts):
    repo, base, target, change = sides(tmp_path, "CHANGELOG.md", texts)
    merge = merged(repo, target, change)
    assert not merge.conflicts
    assert repo.read(merge.tree, "CHANGELOG.md").decode() == texts[3]
    assert applied(repo, base, change, target) == merge
    assert merged(repo, target, change, commit_is_ours=True) == merge


@pytest.mark.parametrize("texts", LEFT.values(), ids=LEFT)
def test_any_other_conflict_stays(tmp_path, texts):
    repo, _, target, change = sides(tmp_path, "CHANGELOG.md", texts)
    assert merged(repo, target, change).conflicts == ("CHANGELOG.md",)


@pytest.mark.parametrize("path", ["changelog.py", "changes/all.yaml", "tests/CHANGES.md", "README.md", "NEWS"])
def test_no_other_file_is_joined_and_no_changelog_with_a_merge_attribute(tmp_path, path):
    repo, _, target, change = sides(tmp_path, path, KEPT["at the end"], {".gitattributes": "NEWS -merge\n"})
    assert merged(repo, target, change).conflicts == (path,)
