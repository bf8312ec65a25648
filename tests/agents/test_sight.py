"""Pictures on their way to a model."""

import base64
import json
from dataclasses import replace

import pytest

from orchestrator.agents.call import Call, Picture
from orchestrator.agents.sight import blindness
from orchestrator.core.settings import AgentSettings
from tests.agents.rig import CLEAN, DONE, FIX
from tests.support.models import Fault
from tests.support.models.agents import APIS, PROGRAMS
from tests.support.pictures import png

PICTURE = Picture("shot.png", "image/png", base64.b64encode(png()).decode())
SHOWN = replace(FIX, pictures=(PICTURE,))


def images_in(request):
    return [block for _, block in request.blocks if block.get("type") in ("image", "image_url", "input_image")]


@pytest.mark.parametrize(
    ("settings", "sees"),
    [
        ({"backend": "anthropic", "model": "claude-sonnet-5-5"}, True),
        ({"backend": "anthropic", "model": "deepseek-chat"}, False),
        ({"backend": "litellm", "model": "gemini/gemini-3-pro"}, True),
        ({"backend": "openai", "model": "gpt-oss-120b"}, False),
        ({"backend": "openai", "model": "gpt-5.5", "pictures": False}, False),
        ({"backend": "claude-code"}, True),
        ({"backend": "codex", "base_url": "http://127.0.0.1:1"}, False),
        ({"backend": "command", "model": "claude-sonnet-5-5"}, False),
        ({"backend": "command", "pictures": True}, True),
    ],
)
def test_only_an_agent_that_is_known_to_see_gets_pictures(settings, sees):
    assert (blindness(AgentSettings(**settings)) == "") == sees


@pytest.mark.parametrize("backend", [*APIS, *(pytest.param(name, marks=pytest.mark.long) for name in PROGRAMS)])
def test_a_picture_reaches_the_model(rig, backend):
    rig.on(backend).ask(DONE, call=SHOWN)
    [image] = images_in(rig.requests[-1])
    assert PICTURE.base64 in json.dumps(image)


def test_siblings_read_the_pictures_from_the_cache(rig):
    rig.on("anthropic").server.script = lambda request: CLEAN
    rig.ask_all([Call("review", "Review. " * 1000, lens, pictures=(PICTURE,)) for lens in ("One.", "Two.")])
    first, second = (request.bill for request in rig.requests)
    assert second.read > 0.99 * first.written


def test_a_request_whose_picture_is_refused_is_sent_without_it_and_people_are_told(rig):
    rig.on("anthropic").ask(Fault(400, "invalid_request_error", "Could not process image"), DONE, call=SHOWN)
    assert [len(images_in(request)) for request in rig.requests] == [1, 0]
    assert "could not be sent" in rig.requests[1].prompt
    assert "pictures were not read" in rig.logged("error")[-1]
