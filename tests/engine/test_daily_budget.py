"""One budget for a UTC day, over all runs, and over trials that have journals of their own."""

import asyncio
import time

import pytest

from orchestrator.agents.call import Call
from orchestrator.core.settings import Limits, Project, Settings
from orchestrator.core.usage import Usage
from orchestrator.engine.budget import DOCTOR, DayOverBudget, StepMeter
from orchestrator.engine.home_budget import HomeMeter
from orchestrator.engine.journal import Journal, Step
from orchestrator.engine.spending import calls_today, total

LIMITS = Limits(daily_budget_usd=10)
NOON = 20_000.5 * 86400


@pytest.fixture
def journal(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOON)
    with Journal(tmp_path / "state", write=True) as made:
        yield made


def meter(journal, run, limits=LIMITS):
    step = Step(1, None, run, None, "", "", "review", "", "running", None, None, 0, None)
    return StepMeter(journal, limits, step, None)


async def pay(meter):
    async with meter.open("anthropic", "model") as tab:
        await asyncio.sleep(0)
        tab.add(Usage(1, cost_usd=1))


def paid(meters):
    async def all_at_once():
        return await asyncio.gather(*map(pay, meters), return_exceptions=True)

    outcomes = asyncio.run(all_at_once())
    assert all(outcome is None or isinstance(outcome, DayOverBudget) for outcome in outcomes)
    return outcomes.count(None)


def test_all_runs_together_keep_to_it_and_it_begins_again_at_midnight(journal, monkeypatch):
    assert paid([meter(journal, f"epic-{number}") for number in range(15)]) == 10
    with pytest.raises(DayOverBudget) as refusal:
        asyncio.run(pay(meter(journal, "audit-1")))

    monkeypatch.setattr(time, "time", lambda: refusal.value.until)
    assert refusal.value.until == 20_001 * 86400
    assert paid([meter(journal, "audit-1") for _ in range(15)]) == 10


@pytest.mark.parametrize(("finished", "left"), [(None, 10), (NOON - 50_000, 10), (NOON, 6)])
def test_yesterdays_call_counts_only_if_it_lasted_into_today(journal, finished, left):
    paid([meter(journal, "epic-1")])
    journal.db.rows("UPDATE calls SET status = 'interrupted', owner = 'dead', cost_usd = 4, next_cost_usd = 0")
    journal.db.rows("UPDATE calls SET started = ?, finished = ?", NOON - 60_000, finished)

    assert total(calls_today(journal)).cost_usd == 10 - left
    assert paid([meter(journal, "epic-2") for _ in range(12)]) == left


def test_a_trial_pays_from_its_repositorys_day(journal, tmp_path):
    home = Project(tmp_path, Settings(limits=LIMITS), tmp_path / "orchestrator.toml", journal.state_dir)
    paid([meter(journal, "epic-1") for _ in range(7)])

    with Journal(tmp_path / "trial", write=True) as own:
        assert paid([HomeMeter(meter(own, "epic-1", Limits()), home, Call("review", "")) for _ in range(5)]) == 3
        assert total(calls_today(own)).cost_usd == 3
    assert paid([meter(journal, "epic-1")]) == 0


def test_doctors_small_call_does_not_lower_what_a_real_one_reserves(journal):
    paid([meter(journal, DOCTOR)])

    async def reserved_by_a_call():
        async with meter(journal, "epic-1").open("anthropic", "model"):
            return meter(journal, "epic-2").accounts(None)[0].reserved

    assert asyncio.run(reserved_by_a_call()) == 5
