"""When a quota comes back, and the fallback that takes over meanwhile."""

from datetime import datetime

import pytest

from orchestrator.agents.resets import reset_time
from orchestrator.core.errors import QuotaSpent
from tests.agents.rig import DONE
from tests.support.models import use
from tests.support.models.agents import agent_settings
from tests.support.models.script import no_credit
from tests.support.repos import git

NOW = datetime.fromisoformat("2026-12-30T01:00Z").timestamp()


@pytest.mark.parametrize(
    ("said", "when"),
    [
        ("You've hit your limit · resets 3am (Europe/Paris)", "2026-12-30T02:00Z"),
        ("You've hit your session limit · resets 4:30pm (America/Los_Angeles)", None),
        ("You've hit your limit · resets 1pm (America/Los_Angeles)", "2026-12-30T21:00Z"),
        ("You've hit your weekly limit · resets Jan 2 at 12pm (UTC)", "2027-01-02T12:00Z"),
        (f"Claude AI usage limit reached|{NOW + 7200:.0f}", "2026-12-30T03:00Z"),
        ("You will regain access on 2027-01-01 at 00:00 UTC.", "2027-01-01T00:00Z"),
        ("You've hit your usage limit. Try again in 4 days 2 hours 3 minutes.", "2027-01-03T03:03Z"),
        ('{"type": "usage_limit_reached", "resets_in_seconds": 600}', "2026-12-30T01:10Z"),
        ("resets 3am (Nowhere/Land)", None),
        ("resets Feb 31, 3am (UTC)", None),
        ("Your credit balance is too low.", None),
    ],
)
def test_the_vendors_time_is_read_from_its_words(said, when):
    assert reset_time(said, NOW) == (when and datetime.fromisoformat(when).timestamp())


def test_a_time_with_no_zone_is_this_machines():
    at = reset_time("You've hit your usage limit. Try again at Jan 2nd, 2027 3:45 PM.", NOW)
    assert datetime.fromtimestamp(at) == datetime(2027, 1, 2, 15, 45)


def with_fallback(rig):
    agents = {
        "default": agent_settings("anthropic", rig.server.url),
        "fallback": agent_settings("openai", rig.server.url),
    }
    return rig.on("anthropic", agents=agents)


def test_the_fallback_starts_from_clean_files_and_the_spent_quota_is_not_asked_again(rig):
    half = use("write", path="half.txt", content="Half done.\n")

    answer = with_fallback(rig).ask(half, no_credit, use("write", path="whole.txt", content="Done.\n"), DONE)

    assert git(rig.root, "ls-tree", "--name-only", answer.commit).split() == ["a.txt", "whole.txt"]
    rig.transcript().forget_checkpoint()
    rig.ask(DONE)
    assert [line.split()[1] for line in rig.logged("try")] == ["anthropic", "openai", "openai"]


def test_with_both_quotas_spent_the_run_pauses(rig):
    with pytest.raises(QuotaSpent):
        with_fallback(rig).ask(no_credit, no_credit)
