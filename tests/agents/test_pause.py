"""What calls share: the pause after a busy answer, the fallback model, the cap on calls in flight, and the cache."""

import threading

import pytest

from orchestrator.agents.call import Call
from orchestrator.core.errors import Paused, StepFailed
from orchestrator.engine.executor import Answer
from tests.agents.rig import CLEAN, DONE
from tests.support.models import use
from tests.support.models.agents import APIS, CLAUDE
from tests.support.models.script import OVERLOADED, rate_limited

READ = use("read", path="a.txt")


def reviews(count):
    return [Call("review", f"Review change {number}.") for number in range(count)]


def test_one_calls_rate_limit_holds_back_every_other(rig):
    both_asked = threading.Barrier(2)

    def script(request):
        if len(rig.requests) > 2:
            return CLEAN
        both_asked.wait(60)
        return rate_limited(1.5) if "change 0" in request.prompt else READ.but(delay_s=0.7)

    rig.on("anthropic").script(script)
    assert [type(outcome) for outcome in rig.ask_all(reviews(2))] == [Answer] * 2
    assert len(rig.requests) == 4
    assert min(request.at for request in rig.requests[2:]) >= rig.requests[1].at + 1.5


@pytest.mark.parametrize("backend", ["anthropic", "openai"])
def test_a_storm_longer_than_one_calls_tries_fails_no_call(rig, backend):
    rig.on(backend).script(*[OVERLOADED] * 8, CLEAN)
    assert [type(outcome) for outcome in rig.ask_all(reviews(3))] == [Answer] * 3
    assert len(rig.requests) == 8 + 3


def test_an_outage_pauses_every_call_and_fails_none(rig):
    rig.on("anthropic").script(OVERLOADED)
    outcomes = rig.ask_all(reviews(3))
    assert [type(outcome) for outcome in outcomes] == [Paused] * 3
    assert len(rig.requests) == 9


def test_a_call_that_alone_is_turned_away_fails_alone(rig):
    def script(request):
        if "change 0" in request.prompt:
            return OVERLOADED
        refused = sum("change 0" in other.prompt for other in rig.requests)
        return CLEAN if refused == 3 else READ.but(delay_s=0.05)

    rig.on("anthropic").script(script)
    assert [type(outcome) for outcome in rig.ask_all(reviews(2))] == [StepFailed, Answer]


def test_the_fallback_model_carries_on_the_conversation_without_the_others_reasoning(rig):
    rig.on("anthropic", {"fallback_model": "claude-haiku-5-5"}).ask(READ, OVERLOADED, DONE)

    _, refused, taken_over = rig.requests
    assert [request.model for request in rig.requests] == [CLAUDE, CLAUDE, "claude-haiku-5-5"]
    assert taken_over.results == refused.results != []
    assert "signed-by" in str(refused.body)
    assert "signed-by" not in str(taken_over.body)
    assert rig.ledger.tries[1][0].cost_usd < rig.ledger.tries[0][0].cost_usd / 5


def test_an_invalid_answer_does_not_bring_in_the_fallback_model(rig):
    rig.on("anthropic", {"fallback_model": "claude-haiku-5-5"}).ask(CLEAN, DONE)
    assert [request.model for request in rig.requests] == [CLAUDE, CLAUDE]


def test_no_more_calls_are_in_flight_than_the_cap(rig):
    rig.on("anthropic", limits={"calls_at_once": 2}).script(CLEAN.but(delay_s=0.3))
    assert [type(outcome) for outcome in rig.ask_all(reviews(6))] == [Answer] * 6
    assert rig.server.most_at_once == 2


@pytest.mark.parametrize("backend", APIS)
def test_siblings_wait_for_the_first_response_and_then_read_its_cache_together(rig, backend):
    the_rest = threading.Barrier(4)

    def script(request):
        if request is not rig.requests[0]:
            the_rest.wait(60)
        return CLEAN.but(delay_s=0.2)

    rig.on(backend).script(script)
    rig.ask_all([Call("review", "A long diff.\n" * 1000, f"Lens {number}.") for number in range(5)])
    first, *others = (request.bill for request in rig.requests)
    assert first.read == 0
    assert [bill.read > 0.9 * bill.prompt for bill in others] == [True] * 4


@pytest.mark.parametrize("backend", APIS)
def test_each_turn_reads_the_history_from_the_cache(rig, backend):
    rig.on(backend).ask(*[rig.shell("seq 3000")] * 3, DONE)
    for before, after in zip(rig.requests[1:], rig.requests[2:], strict=False):
        assert after.bill.read > 0.95 * before.bill.prompt
