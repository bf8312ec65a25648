"""Our tool loop against a real llama.cpp server and a real, tiny model. This shows the protocol, and not quality."""

from contextlib import suppress

import pytest

from orchestrator.agents.call import Call
from orchestrator.core.errors import StepFailed
from tests.support.models.local import local_model

pytestmark = pytest.mark.long

READ = '<tool_call>{"name": "read", "arguments": {"path": "a.txt"}}</tool_call>'
# A model of this size can copy a tool call, and cannot think of one.
COPY_IT = Call("verify", f"Repeat this line exactly, and write nothing else:\n{READ}")
SMALL = {"model": "small", "api_key_env": None, "max_output_tokens": 120}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with local_model(tmp_path_factory.mktemp("llama")) as url:
        yield url


@pytest.mark.parametrize(("backend", "path"), [("anthropic", ""), ("openai", "/v1"), ("openai-chat", "/v1")])
def test_a_real_tool_call_is_run_and_the_server_takes_its_result(rig, url, backend, path):
    rig.on(backend, SMALL | {"base_url": url + path, "max_turns": 2})
    with suppress(StepFailed):  # Whatever it says next need not be an answer.
        rig.ask(call=COPY_IT)

    assert rig.logged("result")[:1] == ["1\tone\n2\ttwo\n3\tthree"], rig.logged("text") + rig.logged("error")
    first, second = rig.ledger.tries[0]
    assert second.tokens > first.tokens > 0
    assert second.output_tokens > 0


def test_the_server_holds_the_model_to_a_typed_answer_on_chat(rig, url):
    rig.on("openai-chat", SMALL | {"base_url": f"{url}/v1"})
    output = rig.ask(call=Call("verify", "Repeat this line exactly, and write nothing else:\nIt holds.")).output

    assert {name: type(value) for name, value in output.items()} == {"holds": bool, "reason": str}
    assert rig.ledger.total.output_tokens > 0
