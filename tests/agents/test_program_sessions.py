"""The real Claude Code and Codex: resumed conversations, effort, and the lenses' shared prefix."""

import asyncio
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from orchestrator.agents.call import Call
from orchestrator.agents.prices import price
from orchestrator.core.errors import Paused
from tests.agents.rig import CLEAN, DONE
from tests.agents.test_requests import effort_of
from tests.support.models import use
from tests.support.models.agents import GPT, PROGRAMS
from tests.support.models.script import no_credit

pytestmark = pytest.mark.long
both = pytest.mark.parametrize("backend", PROGRAMS)


def conversations():
    return [*Path.home().glob(".claude/projects/*/*.jsonl"), *Path.home().glob(".codex/sessions/**/*.jsonl")]


@pytest.fixture(autouse=True)
def own_home(rig, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))


@both
def test_a_call_that_is_cut_off_resumes_its_conversation_in_another_worktree(rig, backend):
    """A time-out and a kill both end the program with no chance to save."""

    def turn_is_saved():
        # The program writes its history a moment after it has sent the next request.
        return rig.transcript().load() and any(b"first turn" in file.read_bytes() for file in conversations())

    def cut_off(request):
        while not turn_is_saved():
            time.sleep(0.05)
        [task] = rig.asking
        task.get_loop().call_soon_threadsafe(task.cancel)
        return DONE.but(breaks="stalls")

    with pytest.raises(asyncio.CancelledError):
        rig.on(backend).ask(rig.shell("echo kept > b.txt; echo FIRST TURN | tr A-Z a-z"), cut_off)
    rig.project = replace(rig.project, state_dir=rig.folder / "other")
    answered = rig.ask(rig.shell("echo more > c.txt"), DONE)

    assert rig.changed(answered) == ["b.txt", "c.txt"]
    assert "first turn" in rig.requests[-1].results[0]
    assert rig.requests[-1].prompt.count("Mend a.txt.") == 1
    assert conversations() == []
    paid = [request.bill.prompt + request.bill.output for request in rig.requests]
    assert sum(paid) - paid[1] <= rig.ledger.total.tokens <= sum(paid)


@both
def test_a_damaged_conversation_gives_way_to_a_new_one_with_the_same_files(rig, backend):
    with pytest.raises(Paused, match="out of quota"):
        rig.on(backend).ask(rig.shell("echo kept > b.txt"), no_credit)
    [conversation] = conversations()
    conversation.write_text("damaged")

    assert rig.file(rig.ask(DONE), "b.txt") == "kept"
    assert "Mend a.txt." in rig.requests[-1].prompt


@pytest.mark.parametrize(
    ("backend", "agent", "effort"),
    [
        ("claude-code", {"effort": "low"}, "low"),
        ("codex", {"model": GPT, "effort": "xhigh", "service_tier": "flex"}, "xhigh"),
        ("codex", {"model": GPT}, "high"),
    ],
)
def test_effort_and_tier_reach_the_model(rig, backend, agent, effort):
    rig.on(backend, agent).ask(DONE)
    assert effort_of(rig.requests[0]) == effort
    assert rig.requests[0].body.get("service_tier") == agent.get("service_tier")
    [[used]] = rig.ledger.tries
    listed = price(rig.project.settings, backend, rig.requests[0].model, used)
    assert used.cost_usd == pytest.approx(listed / 2 if "service_tier" in agent else listed)


def test_claude_codes_lenses_read_the_diff_from_the_cache(rig):
    rig.on("claude-code").script(lambda request: CLEAN if len(request.results) == 2 else use("Glob", pattern="*"))
    rig.ask_all([Call("review", "A long diff.\n" * 5000, f"Lens {number}.") for number in range(2)])
    _, second = (request.bill for request in rig.requests if not request.results)
    assert second.read > 0.9 * second.prompt
