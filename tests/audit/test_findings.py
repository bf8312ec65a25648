"""Merging an audit's duplicates loses no claim."""

from orchestrator.audit.findings import located, merged
from tests.support.audits import APP, fault


def raised(domain, title, detail):
    return located(fault(title, detail=detail), "app/db.py", APP["app/db.py"], "blob", domain)


def test_two_faults_that_one_auditor_finds_on_a_line_both_stay_though_their_titles_are_alike():
    injection = raised("security", "Unchecked use of name", "The name is pasted into the query.")
    access = raised("security", "Unchecked use of db", "Any caller may read any table.")
    [finding] = merged([injection, access])
    assert injection.detail in finding.detail
    assert access.detail in finding.detail


def test_one_fault_that_two_domains_find_is_said_once():
    [finding] = merged([raised("security", "SQL injection", "Pasted."), raised("smells", "SQL injection", "Joined.")])
    assert finding.detail == "Pasted."
    assert finding.domains == ("security", "smells")
