"""Footprints overlap when any file, existing or not, could be in both."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wcmatch import glob as wcglob

from orchestrator.core.errors import UsageError
from orchestrator.core.paths import globs
from orchestrator.planning.footprint import Footprint, Tree, clashes

TREE = Tree(["src/a.py", "src/b.py", "src/deep/c.py", "src/.env", "app/[id]/page.tsx", "odd/{x}.txt"])
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
GLOBS = (
    st.lists(st.sampled_from(["a", "b", "*", "a*", "*b", "**"]), min_size=1, max_size=3).map("/".join).map(globs.tidy)
)
PATHS = ["/".join(parts) for depth in range(1, 6) for parts in itertools.product(["a", "b", "ab"], repeat=depth)]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("./src//a.py", ["src/a.py"]),
        ("src/{a,new}.py", ["src/a.py", "src/new.py"]),
        ("src/*", ["src/.env", "src/a.py", "src/b.py"]),
        ("src/**.py", ["src/a.py", "src/b.py", "src/deep/c.py"]),
        ("src/deep", ["src/deep/c.py"]),
        ("app/[id]/*.tsx", ["app/[id]/page.tsx"]),
        ("odd/{x}.txt", ["odd/{x}.txt"]),
    ],
)
def test_entries_are_expanded_against_the_tree(entry, expected):
    assert TREE.footprint([entry]).files == expected


@pytest.mark.parametrize(
    ("ours", "theirs", "shared"),
    [
        ("new.py", "new.py", "new.py"),
        ("src/", "src/new.py", "src/new.py"),
        ("fresh", "fresh/a.py", "fresh/a.py"),
        ("new/*.py", "new/test_*", "new/test_*"),
        ("new/*.py", "new/*.md", None),
        ("src/*.py", "src/deep/c.py", None),
        ("src/deep", "src/deeper.py", None),
    ],
)
def test_overlap_counts_files_that_do_not_exist_yet(ours, theirs, shared):
    assert TREE.footprint([ours]).overlap(TREE.footprint([theirs])) == shared


@pytest.mark.parametrize("entry", ["../x", "/etc/passwd", "~/x", "C:\\x", "src/{a,../..}/x", ".git/config", "a\0b"])
def test_a_footprint_outside_the_repository_is_refused(entry):
    with pytest.raises(UsageError, match=r"leaves the repository|nothing that git can track"):
        TREE.footprint([entry])


@SEEDED
@given(GLOBS)
def test_a_glob_matches_what_wcmatch_matches(glob):
    expected = wcglob.globfilter(PATHS, glob, flags=wcglob.GLOBSTAR)
    assert list(Tree(PATHS).matching(glob)) == sorted(expected)


@SEEDED
@given(GLOBS, GLOBS)
def test_two_globs_intersect_exactly_when_some_path_matches_both(ours, theirs):
    assert globs.intersect(ours, theirs) == any(globs.matches(ours, p) and globs.matches(theirs, p) for p in PATHS)


@SEEDED
@given(st.lists(st.lists(GLOBS, max_size=2).map(TREE.footprint) | st.just(Footprint(everything=True)), max_size=6))
def test_the_index_of_clashes_agrees_with_trying_every_pair(footprints):
    numbered = list(enumerate(footprints))
    assert clashes(footprints) == [sum(1 << j for j, b in numbered if i != j and a.overlap(b)) for i, a in numbered]
