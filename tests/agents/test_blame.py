"""Whose fault a rejected request or a refusal is."""

import threading

import pytest

from orchestrator.agents.call import Call
from orchestrator.agents.failures import Kind
from orchestrator.agents.programs.vendor import silent_exit
from orchestrator.core.errors import Paused, QuotaSpent, SetupFault, StepFailed
from orchestrator.engine.executor import Answer
from orchestrator.sandbox.process import Finished
from tests.agents.rig import CLEAN, DONE, REVIEW
from tests.support.models import Fault, say, use
from tests.support.models.agents import APIS, CLAUDE

REJECTED = Fault(400, "invalid_request_error", "tools.0: unknown field")
DECLINED = say("No.").but(stop="refusal", category="cyber")


@pytest.mark.parametrize("backend", APIS)
def test_a_rejection_is_the_set_ups_until_the_role_has_been_answered_and_then_the_leafs(rig, backend):
    with pytest.raises(SetupFault, match=r"never answered the role `fix`.*unknown field"):
        rig.on(backend).ask(REJECTED)
    assert len(rig.requests) == 1

    rig.ask(DONE)
    with pytest.raises(StepFailed, match="cannot go on: request rejected"):
        rig.transcript().forget_checkpoint()
        rig.ask(REJECTED)


def test_an_answer_proves_nothing_for_another_role_or_other_settings(rig):
    rig.on("anthropic").ask(DONE)
    rig.transcript().forget_checkpoint()
    with pytest.raises(SetupFault):
        rig.ask(REJECTED, call=REVIEW)
    with pytest.raises(SetupFault):
        rig.on("anthropic", {"effort": "max"}).ask(use("read", path="a.txt"), REJECTED)


def test_one_rejected_call_fails_alone_though_it_came_back_first(rig):
    both_asked = threading.Barrier(2)

    def script(request):
        both_asked.wait(60)
        return REJECTED if "odd" in request.prompt else CLEAN.but(delay_s=0.3)

    rig.on("anthropic").script(script)
    outcomes = rig.ask_all([Call("review", "The odd change."), Call("review", "A usual change.")])
    assert [type(outcome) for outcome in outcomes] == [StepFailed, Answer]


def test_calls_that_are_all_rejected_all_pause(rig):
    rig.on("anthropic").script(REJECTED)
    assert [type(outcome) for outcome in rig.ask_all([REVIEW] * 3)] == [SetupFault] * 3


def test_the_same_rejection_of_two_calls_has_one_signature(rig):
    rig.on("anthropic").ask(CLEAN, call=REVIEW)
    rig.transcript().forget_checkpoint()
    rig.script(*(Fault(400, "invalid_request_error", f"messages.{n}: bad (req_0{n}Xy)") for n in (3, 7)))
    first, second = rig.ask_all([REVIEW] * 2)
    assert first.message != second.message
    assert first.refusal == second.refusal != ""


@pytest.mark.parametrize("backend", ["anthropic", pytest.param("claude-code", marks=pytest.mark.long)])
def test_a_refusal_shows_its_category(rig, backend):
    with pytest.raises(StepFailed, match="category `cyber`") as failed:
        rig.on(backend).ask(DECLINED)
    assert "fallback_model" in failed.value.hint


@pytest.mark.parametrize("backend", ["anthropic", "openai", "openai-chat"])
def test_a_refusal_goes_to_the_fallback_model(rig, backend):
    fallback = "gpt-5.1" if backend.startswith("openai") else "claude-opus-5-5"
    rig.on(backend, {"fallback_model": fallback})
    assert rig.ask(lambda request: DONE if request.model == fallback else DECLINED).output == {"summary": "done"}


def test_a_refusal_by_both_models_is_final(rig):
    with pytest.raises(StepFailed, match="cannot go on: refused"):
        rig.on("anthropic", {"fallback_model": "claude-opus-5-5"}).ask(DECLINED)
    assert [request.model for request in rig.requests] == [CLAUDE, "claude-opus-5-5"]


def test_an_errors_code_outranks_its_words(rig):
    with pytest.raises(StepFailed, match="context overflow"):
        rig.on("openai").ask(Fault(400, "context_length_exceeded", "near `def usage_limit():`"))


def test_words_alone_make_a_spent_quota_a_suspicion_that_a_second_leaf_must_confirm(rig):
    with pytest.raises(QuotaSpent) as by_words:
        rig.on("anthropic").ask(Fault(400, "invalid_request_error", "cannot parse `def usage_limit():`"))
    with pytest.raises(QuotaSpent) as by_status:
        rig.ask(Fault(402, "billing_error", "No."))
    assert by_words.value.suspicion
    assert not by_status.value.suspicion


def test_an_overflow_is_compared_with_other_leaves_until_some_prompt_has_fitted(rig):
    too_long = Fault(400, "invalid_request_error", "max_tokens exceeds the context window")
    rig.on("anthropic").script(too_long)
    first, second = rig.ask_all([REVIEW] * 2)
    assert first.refusal == second.refusal != ""

    rig.ask(CLEAN, call=REVIEW)
    rig.transcript().forget_checkpoint()
    with pytest.raises(StepFailed) as failed:
        rig.ask(Fault(413, "request_too_large", "Too large."), call=REVIEW)
    assert not failed.value.refusal


@pytest.mark.parametrize(("counts", "is_same"), [((200_001, 200_001), True), ((200_001, 250_000), False)])
def test_words_about_an_overflow_spare_no_failure_the_comparison(rig, counts, is_same):
    rig.on("anthropic").ask(CLEAN, call=REVIEW)
    rig.transcript().forget_checkpoint()
    said = [f"prompt is too long: {count} tokens (req_0{n}Xy)" for n, count in enumerate(counts)]
    rig.script(*(Fault(400, "invalid_request_error", text) for text in said))
    first, second = rig.ask_all([REVIEW] * 2)
    assert first.refusal
    assert (first.refusal == second.refusal) is is_same


@pytest.mark.parametrize("words", ["cannot allocate the context size", "near `usage_limit`", "API key not valid"])
def test_words_in_a_servers_error_neither_fail_a_leaf_nor_stop_the_others(rig, words):
    rig.on("openai-chat").ask(DONE)
    rig.transcript().forget_checkpoint()
    with pytest.raises(Paused) as paused:
        rig.ask(Fault(500, "server_error", words))
    assert paused.value.suspicion


def test_a_403_for_one_call_is_no_bad_key_once_the_role_has_been_answered(rig):
    forbidden = Fault(403, "permission_error", "not for this input")
    with pytest.raises(SetupFault):
        rig.on("anthropic").ask(forbidden)
    rig.ask(DONE)
    rig.transcript().forget_checkpoint()
    with pytest.raises(StepFailed):
        rig.ask(forbidden)


@pytest.mark.parametrize(
    ("events", "said", "kind"),
    [("", "any words", Kind.REJECTED), ('{"type": "system"}', "unknown option", Kind.CRASH), ("", "", Kind.CRASH)],
)
def test_a_program_would_not_start_if_it_gave_no_event_whatever_its_words(events, said, kind):
    assert silent_exit("Codex", Finished(1, events, said, 0)).kind is kind
