"""Past a limit an epic is refused, and before the work that the limit guards. Up to it, the epic is read whole."""

import time

import pytest

from orchestrator.core.errors import UsageError
from orchestrator.planning.family import MAX_DEPTH, MAX_ISSUES
from orchestrator.planning.footprint import MAX_GLOBS
from orchestrator.planning.reading import MAX_BODY_CHARS
from tests.planning.epics import EPIC, issue, load

# Each case takes milliseconds with its guard, and minutes or more without.
AT_ONCE_S = 5


def nested(levels):
    return [issue(EPIC, children=(1,)), *(issue(n, children=(n + 1,)) for n in range(1, levels))]


def test_too_many_issues_are_refused_before_they_are_fetched():
    children, fetches = tuple(range(2000, 2000 + MAX_ISSUES)), []
    assert len(load(issue(EPIC, children=children[1:])).leaves) == MAX_ISSUES - 1
    with pytest.raises(UsageError, match=f"more than {MAX_ISSUES} issues"):
        load(issue(EPIC, children=children), fetches=fetches)
    assert fetches == [[EPIC]]


def test_nesting_is_limited():
    assert set(load(*nested(MAX_DEPTH)).leaves) == {MAX_DEPTH}
    with pytest.raises(UsageError, match=f"more than {MAX_DEPTH} levels"):
        load(*nested(MAX_DEPTH + 1))


def test_the_largest_body_is_read_to_its_end():
    body = "\n\nDepends on #2".rjust(MAX_BODY_CHARS, "x")
    assert load(issue(1, body)).leaves[1].blocked_by == (2,)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"body": "[" * (MAX_BODY_CHARS + 1)}, "body is longer"),
        ({"body": "Children: #2-#999999999"}, "range #2–#999999999"),
        ({"body": "#2-#400 depends on #401-#800"}, "more than 20000 links"),
        ({"body": "Files: `src/" + "{a,b}" * 40 + ".py`"}, "braces"),
        ({"files": ("{a,b,c,d}" * 12,)}, "braces"),
        ({"files": ("{1..999999999}",)}, "braces"),
        ({"files": ("{a," * 300,)}, "braces"),
        ({"files": ("a/" * 600,)}, "longer than"),
        ({"files": tuple(f"{n}/*" for n in range(MAX_GLOBS + 1))}, "globs"),
    ],
)
def test_an_issue_past_a_limit_is_refused_at_once_by_its_number(fields, message):
    began = time.process_time()
    with pytest.raises(UsageError, match=f"#1: .*{message}"):
        load(issue(1, **fields))
    assert time.process_time() - began < AT_ONCE_S


@pytest.mark.parametrize("filler", ["a/", "(", "{a,", "<!-- ", "> ", "- ", "#7, ", '"', "*a", "a.py ", "<a "])
def test_repetitive_text_is_read_quickly(filler):
    began = time.process_time()
    epic = load(issue(1, "Depends on #2\n\n" + filler * (20_000 // len(filler))))
    assert epic.leaves[1].blocked_by == (2,)
    assert time.process_time() - began < AT_ONCE_S


def test_a_glob_with_many_stars_does_not_backtrack():
    began = time.process_time()
    epic = load(issue(1, files=("*a" * 40 + "b",)), tree=["a" * 200])
    assert epic.leaves[1].footprint.files == []
    assert time.process_time() - began < AT_ONCE_S
