"""The meter on a real journal: what it reserves, what it charges, and how far a cap can be overshot."""

import asyncio
import itertools
import random
from contextlib import suppress

import pytest

from orchestrator.core.errors import Paused
from orchestrator.core.settings import Limits
from orchestrator.core.usage import Usage
from orchestrator.engine import budget
from orchestrator.engine.budget import LeafOverBudget, StepMeter
from orchestrator.engine.journal import Journal, Place
from orchestrator.engine.spending import calls_of, total

_NAMES = itertools.count()


@pytest.fixture
def journal(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "_POLL_S", 0.005)
    with Journal(tmp_path / "state", write=True) as made:
        yield made


async def call(journal, limits, work, leaf=2, role="review", run="epic-1"):
    """One try, in a step of its own. `work` gets its tab."""

    async def action(step):
        async with StepMeter(journal, limits, step, None).open("anthropic", "model") as tab:
            await work(tab)

    await journal.step(Place(run, leaf, "review", str(next(_NAMES))), None, type(None), action, role)


def costing(*requests_usd, seconds=0):
    async def work(tab):
        for number, cost in enumerate(requests_usd):
            if number:
                await tab.extend()
            await asyncio.sleep(seconds)
            tab.add(Usage(round(cost * 1000), cost_usd=cost))

    return work


async def breaks_off(tab):
    raise ConnectionError


def spent(journal):
    return total(calls_of(journal, "epic-1"))


def until_paused(journal, limits, make_work, at_once=15):
    async def lane():
        with suppress(Paused):
            while True:
                await call(journal, limits, make_work())

    async def lanes():
        await asyncio.gather(*(lane() for _ in range(at_once)))

    asyncio.run(lanes())


@pytest.mark.parametrize("requests", [1, 4])
@pytest.mark.parametrize("cap", [1, 2.5, 12.3, 40])
def test_fifteen_calls_at_once_of_even_cost_never_pass_the_cap_and_nearly_reach_it(journal, cap, requests):
    timing = random.Random(cap)
    work = lambda: costing(*[1 / requests] * requests, seconds=timing.uniform(0, 0.01))  # noqa: E731
    until_paused(journal, Limits(budget_usd=cap), work)
    assert cap - 1 <= spent(journal).cost_usd <= cap


def test_calls_in_flight_overshoot_by_no_more_than_they_exceed_their_reservations(journal):
    limits = Limits(budget_usd=11)
    asyncio.run(call(journal, limits, costing(1)))
    until_paused(journal, limits, lambda: costing(3, seconds=0.5))
    assert spent(journal).cost_usd == 1 + 10 * 3


def test_without_history_a_small_budget_starts_with_one_call(journal):
    until_paused(journal, Limits(budget_usd=2), lambda: costing(3, seconds=0.05))
    assert spent(journal).agent_calls == 1


@pytest.mark.parametrize(("cap", "cost"), [(6, 4), (12, 5), (50, 12), (200, 45)])
def test_a_repositorys_first_calls_do_not_pass_the_cap(journal, cap, cost):
    until_paused(journal, Limits(budget_usd=cap), lambda: costing(cost, seconds=0.05))
    assert spent(journal).agent_calls == cap // cost


def test_without_history_every_lane_starts_at_once(journal):
    together = asyncio.Barrier(3)

    async def lanes():
        started = (call(journal, Limits(budget_usd=15), lambda tab: together.wait(), leaf) for leaf in (2, 3, 4))
        await asyncio.wait_for(asyncio.gather(*started), 10)

    asyncio.run(lanes())
    assert spent(journal).agent_calls == 3


def test_a_try_without_usage_is_charged_what_was_reserved(journal):
    limits = Limits(budget_usd=3)
    asyncio.run(call(journal, limits, costing(1)))
    for _ in range(2):
        with pytest.raises(ConnectionError):
            asyncio.run(call(journal, limits, breaks_off))
    with pytest.raises(Paused, match=r"\$3.00 charged"):
        asyncio.run(call(journal, limits, costing(1)))
    assert (spent(journal).agent_calls, spent(journal).calls_without_cost, spent(journal).cost_usd) == (3, 2, 1)


def test_an_agent_that_never_reports_usage_still_meets_the_cap(journal):
    until_paused(journal, Limits(budget_usd=1), costing)
    assert (spent(journal).agent_calls, spent(journal).cost_usd) == (10, None)


def test_another_processs_call_in_flight_is_waited_for(journal):
    limits = Limits(budget_usd=2.5)

    async def both(other):
        await call(journal, limits, costing(1))
        theirs = asyncio.create_task(call(other, limits, costing(0.1, seconds=0.1)))
        await asyncio.sleep(0)
        await call(journal, limits, costing(1))
        await theirs

    with Journal(journal.state_dir, write=True) as other:
        asyncio.run(both(other))
    _, theirs, ours = calls_of(journal, "epic-1")
    assert ours.started >= theirs.finished


def test_a_dead_processs_call_is_charged_and_not_waited_for(journal):
    limits = Limits(budget_usd=2.5)
    for _ in range(2):
        asyncio.run(call(journal, limits, costing(1)))
    journal.db.rows(
        "UPDATE calls SET status = 'running', finished = NULL, cost_usd = NULL, owner = 'gone' WHERE id = 2"
    )
    with pytest.raises(Paused, match=r"\$2.00 charged"):
        asyncio.run(call(journal, limits, costing(1)))


def test_a_leafs_cap_binds_that_leaf_and_an_epics_that_epic(journal):
    limits = Limits(budget_tokens=2000, leaf_budget_tokens=1000)
    asyncio.run(call(journal, limits, costing(1)))
    with pytest.raises(LeafOverBudget, match="leaf #2"):
        asyncio.run(call(journal, limits, costing(1)))
    asyncio.run(call(journal, limits, costing(1), leaf=3))
    with pytest.raises(Paused, match="epic-1 has reached its budget of 2,000 tokens"):
        asyncio.run(call(journal, limits, costing(1), leaf=4))
    asyncio.run(call(journal, limits, costing(1), leaf=4, run="epic-9"))


def test_a_programs_ceiling_is_what_the_tightest_cap_has_left(journal):
    limits, ceilings = Limits(budget_usd=10, leaf_budget_usd=4), []

    async def work(tab):
        ceilings.append(tab.ceiling_usd())

    asyncio.run(call(journal, limits, costing(1)))
    asyncio.run(call(journal, limits, work))
    asyncio.run(call(journal, Limits(budget_tokens=10**6), work))
    assert ceilings == [3, None]
