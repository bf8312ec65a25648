"""The tool loop's limits, its compaction, and its last turn on a compatible server."""

import pytest

from orchestrator.core.errors import StepFailed
from tests.agents.rig import DONE
from tests.support.models import say, use
from tests.support.models.agents import APIS
from tests.support.models.script import too_long
from tests.support.repos import commit


def read_on(rig, turns, window_tokens):
    """A model that edits, then reads a long file page by page, on a server that refuses a larger request."""
    commit(rig.root, {"long.txt": "".join(f"this is line {n}\n" for n in range(1, 5001))})
    steps = [use("write", path="b.txt", content="kept")]
    steps += [use("read", path="long.txt", start_line=200 * n + 1, lines=200) for n in range(turns)]
    return lambda request: too_long(request) if request.tokens > window_tokens else steps.pop(0) if steps else DONE


@pytest.mark.parametrize("backend", APIS)
def test_the_conversation_is_compacted_before_it_overflows(rig, backend):
    answered = rig.on(backend, {"context_tokens": 12_000}).ask(read_on(rig, 12, window_tokens=12_000))

    assert rig.file(answered, "b.txt") == "kept"
    assert all(request.bill for request in rig.requests)
    last = rig.requests[-1]
    assert "Mend a.txt." in last.prompt
    assert "You called write" in last.prompt
    assert "this is line 2400" in last.prompt + "".join(last.results)


def test_a_window_smaller_than_listed_is_learnt_from_the_overflow(rig):
    answered = rig.on("openai-chat").ask(read_on(rig, 20, window_tokens=8_000))

    assert rig.file(answered, "b.txt") == "kept"
    assert 1 <= sum(not request.bill for request in rig.requests) <= 2
    assert len(rig.ledger.tries) == 1


def test_a_model_that_goes_in_circles_is_warned_and_then_stopped(rig):
    with pytest.raises(StepFailed, match="no answer in 5 turns"):
        rig.on("anthropic", {"max_turns": 5}).ask(use("read", path="a.txt"))
    assert len(rig.requests) == 5
    assert "Turns left" not in rig.requests[1].prompt
    assert rig.requests[-1].prompt.endswith("included: 1.")


def test_a_compatible_server_gets_the_schema_only_in_a_last_turn_without_tools(rig):
    rig.on("openai-chat", {"model": "local-coder", "api_key_env": None})
    rig.server.key = None
    answered = rig.ask(use("read", path="a.txt"), say("It is mended."), DONE)

    assert answered.output == {"summary": "done"}
    assert [bool(request.schema) for request in rig.requests] == [False, False, True]
    assert rig.requests[-1].body["tool_choice"] == "none"
    assert rig.ledger.total.cost_usd is None
