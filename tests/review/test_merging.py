"""Merging duplicates loses no claim."""

import pytest
from msgspec.structs import replace

from orchestrator.core.stored.findings import Finding
from orchestrator.review.merging import joined, merged


def claim(lens, line, detail, title="Missing check"):
    return Finding("blocking", title, detail, "api.py", line, "How.", lenses=(lens,))


def test_one_lens_that_reports_two_places_means_two():
    assert len(merged([], [claim("security", 2, "No check."), claim("security", 9, "No check.")])) == 2


def test_two_lenses_on_one_line_are_judged_once_and_both_are_heard():
    [one] = merged([], [claim("security", 2, "Anyone may list."), claim("tests", 2, "The id is trusted.")])
    assert "Anyone may list." in one.told["detail"]
    assert "The id is trusted." in one.told["detail"]


def test_a_finding_that_only_looks_like_another_changes_no_others_number():
    raised = [claim("security", 2, "List."), claim("tests", 9, "Delete."), claim("rules", 40, "Name.", "Bad name")]
    assert [finding.id for finding in merged([], raised)] == ["F1", "F1.1", "F2"]


SIGN = claim("correctness", 2, "A negative total loses its sign, since abs wraps it.", "Wrong sum")


@pytest.mark.parametrize(
    ("other", "count"),
    [
        (claim("tests", 2, "Nothing tries -1.", "No test"), 1),
        (claim("tests", 4, "The total loses its sign when negative.", "Bad result"), 1),
        (claim("tests", 4, "Anyone may call this.", "No login"), 2),
        (claim("tests", 40, "The total loses its sign when negative.", "Bad result"), 2),
        (claim("correctness", 2, "It overflows.", "Too large"), 2),
        (replace(claim("tests", 2, "A poor name.", "Name"), severity="minor"), 2),
        (replace(claim("tests", 2, "Nothing tries -1.", "No test"), file="other.py"), 2),
    ],
)
def test_one_fault_in_the_words_of_two_lenses_is_one_finding_and_loses_no_claim(other, count):
    findings = joined([], merged([], [SIGN, other]))
    assert [finding.id for finding in findings] == ["F1", "F2"][:count]
    for said in (SIGN.title, SIGN.detail, other.title, other.detail):
        assert said in str([finding.told for finding in findings])
