import os
import tracemalloc

import pytest

from orchestrator.core.errors import FailedClosed
from orchestrator.git.repository import Git
from tests.support.repos import git, write

REF = "refs/heads/orchestrator/epic-1"


def test_a_ref_moves_only_from_where_it_was_seen(bench):
    old, new = bench.head, bench.commit({"a.txt": "2\n"})
    assert bench.git.move(REF, old, None)
    assert not bench.git.move(REF, new, None)
    assert not bench.git.move(REF, old, new)
    assert bench.git.move(REF, new, old)
    assert bench.git.refs("refs/heads/orchestrator/") == {REF: new}


def test_a_stale_lock_on_our_ref_is_removed(bench):
    write(bench.root, {f".git/{REF}.lock": ""})
    os.utime(bench.root / f".git/{REF}.lock", (0, 0))
    assert bench.git.move(REF, bench.head, None)


def test_a_symbolic_ref_does_not_lead_us_to_move_the_users_branch(bench):
    old, new = bench.head, bench.commit({"a.txt": "2\n"})
    git(bench.root, "symbolic-ref", REF, "refs/heads/main")
    bench.git.set_ref(REF, old)
    assert bench.head == new


def test_neither_an_attribute_nor_a_nul_hides_code_from_the_diff(bench):
    base = bench.head
    (bench.root / "a.txt").unlink()
    (bench.root / "a.txt").symlink_to("target")
    git(bench.root, "add", "a.txt")
    head = bench.commit({".gitattributes": "* -diff\n", "b c.py": "run(this)  # \0 and more text\n", "z": b"\0" * 99})
    diff = bench.git.diff(base, head)
    assert "+target" in diff["a.txt"] and "+run(this)" in diff["b c.py"] and "Binary files differ" in diff["z"]


def test_lines_are_counted_as_git_counts_them(bench):
    base = bench.commit({"signs.txt": "-- a\n++ b\n@@ c\n", "link.txt": "1\n2\n"})
    (bench.root / "link.txt").unlink()
    (bench.root / "link.txt").symlink_to("target")
    git(bench.root, "add", "link.txt")
    head = bench.commit({"signs.txt": "++ b\n++ d\ndiff --git e\nno end", "z": b"\0" * 99, "empty": ""})
    assert git(bench.root, "diff", "--shortstat", base, head).endswith("4 insertions(+), 4 deletions(-)")
    assert bench.git.lines_changed(base, head) == (4, 4)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_wide_text_is_shown_as_text(bench, encoding):
    base = bench.commit({"m.sql": "SELECT 1;\r\n".encode(encoding)})
    head = bench.commit({"m.sql": "SELECT 1;\r\nDROP TABLE größe;\r\n".encode(encoding)})
    assert bench.git.diff(base, head)["m.sql"].endswith("@@\n SELECT 1;\r\n+DROP TABLE größe;\r\n")


def test_a_large_binary_is_never_held_whole_and_large_text_is_still_shown(bench):
    base, size = bench.head, 8_000_000
    head = bench.commit({"model.bin": os.urandom(size)})
    tracemalloc.start()
    try:
        assert bench.git.diff(base, head)["model.bin"].endswith("Binary files differ\n")
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()
    assert bench.git.diff(head, bench.commit({"big.txt": "x" * 2**21 + "\nend\n"}))["big.txt"].endswith("+end\n")


def test_a_push_is_refused_once_its_route_was_changed_also_in_the_next_run(bench, tmp_path):
    git(tmp_path, "init", "--bare", "other")
    git(bench.root, "config", "remote.origin.url", tmp_path / "other")
    for _ in range(2):
        with pytest.raises(FailedClosed, match=r"remote\.origin\.url"):
            bench.git.run("push", "origin", "main")
        bench.configure()
    assert git(tmp_path / "other", "for-each-ref") == ""


@pytest.mark.parametrize(
    ("action", "is_at"),
    [
        (["update-ref", REF, "main"], "main"),
        (["symbolic-ref", REF, "refs/heads/main"], "main"),
        (["pack-refs", "--all"], "its own"),
        (["update-ref", "-d", REF], None),
    ],
)
def test_our_branch_is_read_as_a_person_left_it(bench, action, is_at):
    own = bench.git.commit(bench.git.tree(bench.head), [bench.head], "Ours")
    bench.git.set_ref(REF, own)
    assert bench.git.resolve(REF) == own
    git(bench.root, *action)
    assert bench.git.resolve(REF) == {"main": bench.head, "its own": own, None: None}[is_at]


def test_a_commit_that_we_made_is_described_as_git_describes_it(bench):
    tree = bench.git.tree(bench.head)
    side = bench.git.commit(tree, [bench.head], "Side")
    merge = bench.git.commit(tree, [side, bench.head, side], "Merge")
    for reader in (bench.git, Git(bench.root)):
        assert reader.parents(merge) == (side, bench.head)
        assert reader.is_ancestor(side, merge)
        assert not reader.is_ancestor(merge, side)
