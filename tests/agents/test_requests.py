"""What a request asks for: effort, the output limit, the tier, the schema and cache marks."""

import json

import pytest

from orchestrator.agents.apis.api import claude_output_tokens
from orchestrator.agents.call import Call
from orchestrator.agents.team import Team
from orchestrator.core.errors import UsageError
from tests.agents.rig import CLEAN, DONE
from tests.support.models import Fault, say
from tests.support.models.agents import APIS
from tests.support.models.request import ALIAS


def effort_of(request):
    body = request.body
    return (body.get("output_config") or body.get("reasoning") or {}).get("effort") or body.get("reasoning_effort")


@pytest.mark.parametrize("backend", APIS)
def test_effort_reaches_the_model(rig, backend):
    rig.on(backend, {"effort": "medium"}).ask(DONE)
    assert effort_of(rig.requests[0]) == "medium"


@pytest.mark.parametrize("setting", [{"effort": "none"}, {"service_tier": "flex"}])
def test_what_claude_lacks_is_refused_before_any_call(rig, setting):
    with pytest.raises(UsageError, match="has no"):
        Team(rig.on("anthropic", setting).project).check(["fix"])


@pytest.mark.parametrize(
    ("backend", "agent", "tokens"),
    [
        ("anthropic", {}, 128_000),
        ("anthropic", {"model": ALIAS}, 48_000),
        ("anthropic", {"max_output_tokens": 9000}, 9000),
        ("litellm", {"model": "anthropic/claude-haiku-4-5"}, 64_000),
        ("openai-chat", {"model": "claude-sonnet-5-5"}, 128_000),
        ("openai-chat", {}, None),
    ],
)
def test_the_output_limit_is_the_models_own(rig, backend, agent, tokens):
    rig.on(backend, agent).ask(DONE)
    assert rig.requests[0].body.get("max_tokens") == tokens


@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        ("bedrock/us.anthropic.claude-opus-5-6-v1:0", 128_000),
        ("claude-sonnet-5", 128_000),
        ("claude-sonnet-4-5-20250929", 64_000),
        ("claude-opus-4-20250514", 32_000),
        ("claude-3-5-haiku-latest", 4096),
    ],
)
def test_without_a_word_from_the_server_claudes_limit_goes_by_its_version(model, tokens):
    assert claude_output_tokens(model) == tokens


@pytest.mark.parametrize("backend", ["openai", "openai-chat"])
def test_the_flex_tier_costs_half(rig, backend):
    rig.on(backend).ask(DONE)
    rig.transcript().forget_checkpoint()
    rig.on(backend, {"service_tier": "flex"}).ask(DONE)
    [usual], [flex] = rig.ledger.tries
    assert flex.cost_usd == pytest.approx(usual.cost_usd / 2)


@pytest.mark.parametrize("backend", APIS)
def test_a_server_that_ignores_the_schema_finds_it_in_the_prompt(rig, backend):
    rig.on(backend).ask(lambda request: DONE if '"required": ["summary"' in request.prompt else say("Done."))
    assert len(rig.requests) == 1


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_claude_behind_an_alias_shares_the_lenses_prefix(rig, api):
    rig.on("proxy", {"api": api}).script(CLEAN)
    rig.ask_all([Call("review", "A long diff.\n" * 1000, f"Lens {number}.") for number in range(5)])
    bills = [request.bill for request in rig.requests]
    assert sum(bill.weighted for bill in bills) < 0.45 * sum(bill.prompt for bill in bills)


def test_a_server_that_refuses_cache_marks_is_sent_them_once(rig):
    def script(request):
        return Fault(400, "invalid_request_error", "Bad content.") if marked(request) else CLEAN

    def marked(request):
        return "cache_control" in json.dumps(request.body)

    rig.on("proxy", limits={"calls_at_once": 1}).script(script)
    answers = rig.ask_all([Call("review", f"Change {number}.") for number in range(3)])
    assert [answer.output for answer in answers] == [{"findings": []}] * 3
    assert [marked(request) for request in rig.requests] == [True, False, False, False]
