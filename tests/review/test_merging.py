"""Merging duplicates loses no claim."""

from orchestrator.core.stored.findings import Finding
from orchestrator.review.merging import merged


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
