"""What a worker's refusal means to a coordinator, and that the changelog knows today's version."""

import pytest

from orchestrator.core.settings import Settings
from orchestrator.core.version import VERSION
from orchestrator.engine.temporal.messages import Order, Receipt, Try
from orchestrator.engine.temporal.versions import refuse, with_versions_read
from tests.support.environment import ROOT

ORDER = Order("remote", Settings(), checkpoint={"taken": 7}, snapshot="abc")


@pytest.mark.parametrize(
    ("receipt", "kind"),
    [
        (Receipt("of 0.1.0", "refused"), "setup"),
        (Receipt("of a later version", "refused", version="9.0.0", ordered_by=VERSION), "setup"),
        (refuse("of ours", "0.1.0", []), "cancelled"),
    ],
)
def test_an_order_that_is_refused_for_its_version_keeps_its_turns(receipt, kind):
    read = with_versions_read(receipt, ORDER)
    assert read.kind == kind
    assert (read.checkpoint, read.snapshot) == ({"taken": 7}, "abc")


@pytest.mark.parametrize("receipt", [Receipt("of 0.1.0"), Receipt("with no key", "refused", version=VERSION)])
def test_a_result_from_before_the_upgrade_and_any_other_refusal_stand(receipt):
    assert with_versions_read(receipt, ORDER) == receipt


def test_what_a_lost_worker_used_of_a_refused_step_is_billed():
    used = [Try("openai", "model", 1, 2)]
    assert refuse("worker", "0.1.0", used).pulse.tries == used


def test_the_changelog_opens_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1].split()[0] == VERSION
