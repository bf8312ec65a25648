"""`doctor`'s call to each model."""

import asyncio

import pytest

from orchestrator.commands.checkup.trial_calls import trial_calls
from orchestrator.core.roles import ALL_ROLES
from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls_today, total
from tests.support.agent import TRACE
from tests.support.models import Fault, answer, use
from tests.support.models.agents import CLAUDE, PROGRAMS

TYPED = answer(**TRACE)


def checks(rig, script):
    async def collect():
        return [check async for check in trial_calls(rig.project, ALL_ROLES)]

    rig.script(script)
    return asyncio.run(collect())


@pytest.mark.parametrize("backend", ["openai-chat", *(pytest.param(name, marks=pytest.mark.long) for name in PROGRAMS)])
def test_it_is_one_call_of_two_turns_and_says_what_it_cost(rig, backend):
    rig.on(backend, workspace={"setup": ["false"]})
    [check] = checks(rig, lambda request: TYPED if request.results else rig.shell("cat word.txt"))

    _, second = rig.requests
    assert "quince" in second.results[0]
    assert check.status == "ok"
    assert f"{sum(r.bill.prompt + r.bill.output for r in rig.requests):,} tokens, for $0.0" in check.detail


def test_a_server_that_rejects_the_second_turn_fails_for_that_model_alone(rig):
    def script(request):
        if not request.results:
            return use("read", path="word.txt")
        return TYPED if request.model == CLAUDE else Fault(400, "invalid_request_error", "Tool results are unknown.")

    first, fallback = checks(rig.on("anthropic", {"fallback_model": "claude-opus-5-5"}), script)
    assert (first.status, fallback.status) == ("ok", "failed")
    assert "Tool results are unknown." in fallback.detail


def test_a_model_that_calls_no_tool_gets_a_warning(rig):
    assert [check.status for check in checks(rig.on("anthropic"), TYPED)] == ["warning"]


def test_the_users_own_program_is_never_called(rig):
    assert checks(rig.on("command"), TYPED) == []
    assert rig.requests == []


def test_it_pays_from_the_daily_budget_and_is_not_made_once_that_is_spent(rig):
    [paid] = checks(rig.on("anthropic", limits={"daily_budget_usd": 10}), TYPED)
    with Journal(rig.project.state_dir, write=False) as journal:
        spent = total(calls_today(journal)).cost_usd
    assert f"${spent:.4f}" in paid.detail

    [refused] = checks(rig.on("anthropic", limits={"daily_budget_usd": spent}), TYPED)
    assert refused.status == "warning"
    assert "daily budget" in refused.detail
    assert len(rig.requests) == 1
