import pytest

from orchestrator.calibration.wording import bug_report
from orchestrator.core.loading import load_project
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.planning.trackers import is_called_tracker
from tests.support.repos import commit


def report_of(world, message):
    git = Git(world.repo)
    forge = open_forge(load_project(folder=world.repo), git)
    return bug_report(git, forge, commit(world.repo, {"a.txt": "b\n"}, message))


@pytest.mark.parametrize("message", ["Round it\n\nFixes #7", "Round it (#7)", "Round it\n\nOrchestrator-Leaf: #7"])
def test_the_linked_issue_is_the_leaf_without_its_references(world, message):
    world.issue(7, "A cent is lost", "Since #3.", state="closed")

    report = report_of(world, message)

    assert (report.title, report.body) == ("A cent is lost", "Since [link removed].")


@pytest.mark.parametrize("link", [" (#99)", " (#1)"], ids=["no such issue", "an epic"])
def test_otherwise_it_is_the_message_without_its_trailers(world, link):
    world.leaf(2, "a.txt")

    report = report_of(world, f"Round it{link}\n\nA cent was lost.\n\nSigned-off-by: A <a@example.com>")

    assert (report.title, report.body) == ("Round it", "A cent was lost.")


def test_a_subject_that_reads_like_an_epics_still_makes_a_leaf(world):
    report = report_of(world, "tracking: count each visit once")

    assert not is_called_tracker(report)
    assert report.body == "tracking: count each visit once"
