"""Each way in which a request fails, as the real SDKs report it, and what follows."""

import socket
import time
from email.utils import formatdate

import pytest

from orchestrator.agents import pause
from orchestrator.agents.apis import messages, openai
from orchestrator.core.errors import Paused, StepFailed
from tests.agents.rig import DONE
from tests.support.models import Fault, say, use
from tests.support.models.agents import APIS
from tests.support.models.script import BAD_KEY, NO_MODEL, OVERLOADED, no_credit, rate_limited, too_long

every_api = pytest.mark.parametrize("backend", APIS)
READ = use("read", path="a.txt")


@every_api
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (OVERLOADED, "overloaded"),
        (rate_limited(0), "rate limited"),
        (DONE.but(breaks="overloaded"), "overloaded"),
        (DONE.but(breaks="ends"), "response cut short"),
        (DONE.but(breaks="drops"), "response cut short"),
    ],
    ids=["529", "429", "overload in mid-stream", "stream ends", "connection drops"],
)
def test_a_passing_fault_is_named_and_only_its_request_is_sent_again(rig, backend, fault, kind):
    assert rig.on(backend).ask(READ, fault, DONE).output == {"summary": "done"}

    _, failed, again = rig.requests
    assert again.body == failed.body
    assert again.results == ["1\tone\n2\ttwo\n3\tthree"]
    assert [error.partition(":")[0] for error in rig.logged("error") if "No usage" not in error] == [kind]


@every_api
@pytest.mark.parametrize(
    ("fault", "kind"),
    [(no_credit, "out of quota"), (BAD_KEY, "not authenticated"), (NO_MODEL, "cannot be used as configured")],
    ids=["quota", "key", "model"],
)
def test_what_needs_a_person_pauses_at_once_and_keeps_the_turns(rig, backend, fault, kind):
    with pytest.raises(Paused, match=kind):
        rig.on(backend).ask(use("write", path="b.txt", content="kept"), fault)
    assert len(rig.requests) == 2
    assert rig.ledger.tries[0][-1].cost_usd == 0

    assert rig.file(rig.ask(DONE), "b.txt") == "kept"
    assert rig.requests[2].body == rig.requests[1].body


@every_api
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (say("No.").but(stop="refusal"), "refused"),
        (too_long, "context overflow"),
    ],
    ids=["refusal", "overflow"],
)
def test_what_cannot_pass_is_not_asked_again(rig, backend, fault, kind):
    with pytest.raises(StepFailed, match=f"cannot go on: {kind}"):
        rig.on(backend).ask(fault)
    assert len(rig.requests) == 1


@pytest.mark.parametrize(
    ("backend", "code", "message"),
    [
        ("openai", "invalid_prompt", "Invalid prompt: it was flagged as potentially violating our usage policy."),
        ("openai", "cyber_policy", "This request was flagged."),
        ("openai-chat", "content_filter", "The prompt triggered Azure OpenAI's content management policy."),
        ("anthropic", "invalid_request_error", "Output blocked by content filtering policy"),
    ],
)
def test_a_refusal_that_comes_as_a_400_goes_to_the_fallback_model(rig, backend, code, message):
    rig.on(backend, {"fallback_model": "other"})
    answered = rig.ask(lambda request: DONE if request.model == "other" else Fault(400, code, message))
    assert answered.output == {"summary": "done"}


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (Fault(422, "budget_exceeded", "Budget has been exceeded! Current cost: 11, Max budget: 10"), "out of quota"),
        (Fault(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."), "not authenticated"),
    ],
    ids=["a proxy's budget", "Gemini's bad key"],
)
def test_a_spent_budget_or_a_bad_key_fails_no_leaf_even_once_the_model_has_answered(rig, fault, kind):
    rig.on("openai-chat").ask(DONE)
    rig.transcript().forget_checkpoint()
    with pytest.raises(Paused, match=kind):
        rig.ask(fault)


@pytest.mark.parametrize(
    "message",
    [
        "The input token count (300000) exceeds the maximum number of tokens allowed (200000).",
        "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
    ],
    ids=["Gemini", "Claude"],
)
def test_an_overflow_is_known_in_other_vendors_words(rig, message):
    with pytest.raises(StepFailed, match="cannot go on: context overflow"):
        rig.on("openai-chat").ask(Fault(400, "invalid_request_error", message))


@every_api
def test_no_tool_runs_from_a_response_that_hit_its_length_limit(rig, backend):
    answered = rig.on(backend).ask(use("write", path="b.txt", content="half").but(stop="length"), DONE)

    assert rig.changed(answered) == []
    assert "Take smaller steps" in rig.requests[1].prompt
    assert rig.ledger.tries[0][0].cost_usd > 0


@every_api
def test_a_stream_that_hangs_is_ended_by_the_time_limit(rig, backend):
    rig.on(backend, limits={"agent_timeout_s": 0.3}).ledger.tries_left = 1
    with pytest.raises(Paused, match="at the budget"):
        rig.ask(DONE.but(breaks="stalls"))
    assert rig.logged("error")[0].startswith("timed out: no answer in 0.3 s")


@pytest.mark.parametrize(("backend", "module"), [("anthropic", messages), ("openai", openai)])
def test_a_silent_stream_is_given_up_long_before_the_time_limit(rig, backend, module, monkeypatch):
    monkeypatch.setattr(module, "SILENCE_S", 1)
    assert rig.on(backend).ask(DONE.but(breaks="stalls"), DONE).output == {"summary": "done"}
    assert rig.logged("error")[0].startswith("timed out: nothing came")


@every_api
def test_a_server_that_is_down_pauses_the_run(rig, backend, monkeypatch):
    monkeypatch.setattr(pause, "COMPANY_S", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        rig.on(backend, {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"})
        with pytest.raises(Paused, match="unreachable"):
            rig.ask(DONE)
    assert len(rig.ledger.tries) == 3
    assert rig.ledger.total.cost_usd == 0


@every_api
def test_retry_after_is_obeyed(rig, backend):
    rig.on(backend).ask(rate_limited(0.5), DONE)
    assert rig.requests[1].at - rig.requests[0].at >= 0.5


@pytest.mark.parametrize("as_date", [False, True])
def test_a_retry_after_of_hours_pauses_the_run(rig, as_date):
    with pytest.raises(Paused, match=r"a wait of 2\.0 hours"):
        rig.on("anthropic").ask(rate_limited(formatdate(time.time() + 7200, usegmt=True) if as_date else 7200))
    assert len(rig.requests) == 1


def test_the_back_off_grows(rig):
    rig.on("anthropic", limits={"retry_wait_s": 0.3}).ask(DONE.but(breaks="ends"), DONE.but(breaks="ends"), DONE)
    first, second, third = (request.at for request in rig.requests)
    assert second - first >= 0.3
    assert third - second >= 0.6


def test_faults_between_finished_turns_do_not_add_up(rig):
    assert rig.on("anthropic").ask(*[OVERLOADED, READ] * 4, DONE).output == {"summary": "done"}
    assert len(rig.requests[-1].results) == 4


@every_api
def test_a_later_response_without_usage_is_charged_as_the_one_before(rig, backend):
    rig.on(backend).ask(READ, DONE.but(breaks="drops"), DONE)
    first, broken = rig.ledger.tries[0]
    assert broken.tokens >= first.tokens - 20 > 0
