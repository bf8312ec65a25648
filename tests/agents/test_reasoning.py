"""A model's reasoning goes back to it while all before it stands, and is dropped once that has changed."""

import json

import pytest

from orchestrator.agents.call import Call
from orchestrator.core.errors import Paused
from tests.agents.rig import DONE
from tests.support.models import Fault, use
from tests.support.models.request import SIGNED_CALL, THOUGHT
from tests.support.models.script import OVERLOADED, no_credit, too_long

READ = use("read", path="a.txt")
WRITE = use("write", path="b.txt", content="kept")
THINKERS = [
    ("anthropic", {}, "signed-by"),
    ("openai", {}, "signed-by"),
    ("litellm", {}, "signed-by"),
    ("openai-chat", {"model": "deepseek-reasoner"}, THOUGHT),
    ("openai-chat", {"model": "gemini-3-pro"}, json.dumps(SIGNED_CALL)),
]
every_thinker = pytest.mark.parametrize(("backend", "agent", "reasoning"), THINKERS)


def sent(request):
    return json.dumps(request.body)


@every_thinker
def test_reasoning_is_sent_back_with_each_turn_and_after_a_resume(rig, backend, agent, reasoning):
    with pytest.raises(Paused):
        rig.on(backend, agent).ask(READ, WRITE, no_credit)
    rig.ask(DONE)
    assert [sent(request).count(reasoning) for request in rig.requests] == [0, 1, 2, 2]


@every_thinker
def test_a_resume_under_another_prompt_keeps_the_work_and_drops_the_reasoning(rig, backend, agent, reasoning):
    with pytest.raises(Paused):
        rig.on(backend, agent).ask(WRITE, no_credit)
    answered = rig.ask(READ, DONE, call=Call("fix", "Mend a.txt, under another gate."))

    assert rig.file(answered, "b.txt") == "kept"
    assert "b.txt" in sent(rig.requests[2])
    assert [sent(request).count(reasoning) for request in rig.requests[2:]] == [0, 1]


@pytest.mark.parametrize("change", ["a result is redacted", "the release wrote it"])
def test_reasoning_is_dropped_from_a_checkpoint_that_is_not_as_it_was_sealed(rig, change):
    with pytest.raises(Paused):
        rig.on("anthropic").ask(READ, WRITE, no_credit)
    checkpoint = rig.transcript().load()
    if change == "a result is redacted":
        checkpoint["turns"][0]["results"] = ["[redacted]"]
    else:
        del checkpoint["seal"]
        checkpoint["speaker"] = "Messages claude-sonnet-5-5"
    rig.transcript().save(checkpoint)

    assert rig.file(rig.ask(DONE), "b.txt") == "kept"
    assert len(rig.requests[-1].results) == 2
    assert "signed-by" not in sent(rig.requests[-1])


def test_a_server_that_refuses_the_turns_for_their_reasoning_gets_them_as_text(rig):
    unsigned = Fault(400, "invalid_request_error", "Function call is missing a thought_signature.")
    rig.on("openai-chat", {"fallback_model": "gpt-5.1"}).ask(READ, OVERLOADED, unsigned, DONE)
    assert "You called read" in rig.requests[-1].prompt


def test_a_window_full_of_unseen_thinking_is_compacted(rig):
    turns = iter(range(12))

    def script(request):
        if request.tokens + 3000 * sent(request).count("signed-by") > 20_000:
            return too_long(request)
        return DONE if next(turns, None) is None else READ

    assert rig.on("anthropic", {"context_tokens": 20_000}).ask(script).output == {"summary": "done"}
    assert any(text.startswith("Compacted") for text in rig.logged("text"))
