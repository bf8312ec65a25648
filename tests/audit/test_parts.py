"""The audit's pure parts: partitions, the place of a quote, and findings in issues."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.audit.findings import located, merged
from orchestrator.audit.partitions import partition
from orchestrator.audit.records import AuditRun, Cause, Task
from orchestrator.audit.views import issues
from tests.support.audits import fault

PATHS = st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map(lambda parts: "/".join(parts) + ".py")
TWICE = "def a():\n    return eval(text)\n\ndef b():\n    return eval(text)\n    run(the_rest)\n"


def at(text, quote, line=1, title="Injection"):
    return located(fault(title, "a.py", quote, line=line), "a.py", text, "blob", "security")


@given(st.dictionaries(PATHS, st.integers(0, 150)), st.integers(1, 6))
def test_each_file_is_in_exactly_one_partition_and_a_folder_that_fits_stays_whole(sizes, max_files):
    parts = partition(sizes, 100, max_files)

    def fits(paths):
        return len(paths) <= max_files and sum(sizes[path] for path in paths) <= 100

    assert sorted(path for part in parts for path in part) == sorted(sizes)
    assert all(len(part) == 1 or (part and fits(part)) for part in parts)
    for folder in {path[: n + 1] for path in sizes for n, letter in enumerate(path) if letter == "/"}:
        inside = {path for path in sizes if path.startswith(folder)}
        assert not fits(inside) or any(inside <= set(part) for part in parts)


def test_equal_lines_are_two_places_and_each_is_known_again_when_it_moves():
    first, second = (at(TWICE, "eval(text)", line) for line in (1, 6))
    assert (first.line, second.line) == (2, 5) and len(merged([first, second])) == 2
    assert at("import os\n\n" + TWICE.replace("    ", "\t"), "return  eval(text)", 7, "Other words").id == second.id


def test_overlapping_quotes_merge_only_under_like_titles():
    short = at(TWICE, "run(the_rest)")
    alike, other = (at(TWICE, "eval(text)\nrun(the_rest)", title=title) for title in ("An injection", "Dead code"))
    assert len(merged([short, alike])) == 1 and len(merged([short, other])) == 2


def test_the_largest_leaf_fits_in_an_issue_with_all_its_findings():
    text = "".join(f"call_number({n})\n" for n in range(100))
    wordy = {"title": "word " * 99, "detail": "line\n" * 9000, "suggestion": "\n### Finding F1\n" * 900}
    found = [located(fault(quote=f"call_number({n})", **wordy), "a.py", text, "", "") for n in range(100)]
    task = Task("key", "Title", "x\n" * 50_000, ("a.py",), "small", ())

    body = issues.leaf(AuditRun(1, "c", "d", 1), Cause("Cause", "y\n" * 50_000, (), (task,)), task, found).body

    marks = 3 * len(found) * len("<!-- orchestrator:audit:at:0123456789ab -->\n")
    assert len(body) + marks < 60_000
    assert [(f.id, f.line, f.quote) for f in issues.findings_in(body)] == [(f.id, f.line, f.quote) for f in found]


@pytest.mark.parametrize("dots", ["...", "…", "[...]", "\n    # ...\n"])
def test_a_shortened_quote_is_the_same_finding_as_the_whole_one(dots):
    whole = at(TWICE, "def b():\n    return eval(text)\n    run(the_rest)")
    assert at(TWICE, f"def b(): {dots} run(the_rest)") == whole


def test_a_shortened_quote_takes_the_tightest_place():
    assert at(TWICE, "return eval( ... run(the_rest)").line == 5


@pytest.mark.parametrize("quote", ["...", "def ... :", "run(the_rest) ... def b():", "def b(): ... exec(text)"])
def test_a_shortened_quote_needs_telling_parts_that_are_all_there_in_order(quote):
    assert at(TWICE, quote) is None


def test_parts_that_lie_far_apart_do_not_claim_the_lines_between():
    text = "def start():\n" + "    other_code()\n" * 100 + "    return eval(text)\n"
    assert at(text, "def start(): ... return eval(text)").quote == "    return eval(text)"
