"""What every back end does, on the real SDKs and the real programs."""

import asyncio

import psutil
import pytest

from orchestrator.agents.team import Team
from orchestrator.core.errors import Paused, StepFailed
from tests.agents.rig import CLEAN, DONE, REVIEW
from tests.support.models import answer, say
from tests.support.models.agents import APIS, KEY, PROGRAMS
from tests.support.models.script import OVERLOADED

pytestmark = pytest.mark.parametrize("backend", [*APIS, *PROGRAMS, "command"])


def test_an_edit_is_committed_with_a_typed_answer_and_the_servers_own_token_count(rig, backend, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "forge-token-for-tests")
    answered = rig.on(backend).ask(rig.shell("echo new > b.txt; env"), DONE)

    assert answered.output == {"summary": "done"}
    assert (rig.changed(answered), rig.file(answered, "b.txt")) == (["b.txt"], "new")
    assert "Mend a.txt." in rig.requests[0].prompt
    assert rig.ledger.total.tokens == sum(request.bill.prompt + request.bill.output for request in rig.requests)
    [environment] = rig.requests[-1].results
    assert "PATH=" in environment
    assert "forge-token-for-tests" not in environment
    if backend == "command":
        assert rig.ledger.total.cost_usd is None
    else:
        assert rig.ledger.total.cost_usd > 0
        assert KEY not in environment


def test_a_judge_leaves_no_change_behind(rig, backend):
    answered = rig.on(backend).ask(rig.shell("echo changed > a.txt"), CLEAN, call=REVIEW)

    assert answered.output == {"findings": []}
    assert rig.changed(answered) == []
    assert {path.read_text() for path in rig.project.state_dir.glob("worktrees/read-*/a.txt")} <= (
        {"one\ntwo\nthree\n"} | ({"changed\n"} if backend == "command" else set())
    )
    # Only a program of the user's can write at all. Its answer is thrown away, and it is asked again.
    assert len(rig.ledger.tries) == (2 if backend == "command" else 1)


def test_an_answer_that_breaks_the_schema_is_asked_for_again_with_the_error(rig, backend):
    def script(request):
        told = request.prompt + "".join(request.results)
        return DONE if "summary" in told and ("not accepted" in told or request.results) else answer(summary=7)

    assert rig.on(backend).ask(script).output == {"summary": "done"}
    assert len(rig.requests) > 1


def test_prose_is_never_taken_for_an_answer(rig, backend):
    with pytest.raises(StepFailed, match="failed 3 tries"):
        rig.on(backend).ask(say("All done, trust me."))
    assert len(rig.ledger.tries) == 3


def test_an_overload_costs_one_try_one_request_and_no_money(rig, backend):
    assert rig.on(backend).ask(OVERLOADED, DONE).output == {"summary": "done"}
    assert len(rig.requests) == len(rig.ledger.tries) == 2
    assert [usage.cost_usd for usage in rig.ledger.tries[0]] == [0]
    assert rig.logged("error")[0].startswith("overloaded")


def test_a_hung_agent_is_ended_with_all_that_it_started(rig, backend):
    seconds = f"600.{abs(hash(str(rig.folder)))}"
    started = []

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", seconds]]

    async def ask_and_watch():
        asking = asyncio.create_task(asyncio.to_thread(rig.ask, rig.shell(f"setsid sleep {seconds} & sleep {seconds}")))
        while len(started) < 2 and not asking.done():
            started[:] = sleepers()
            await asyncio.sleep(0.1)
        await asking

    # On a busy machine a short limit strikes before the command has started.
    for limit_s in (3, 10, 40) if backend in PROGRAMS else (0.7, 3, 20):
        if len(started) < 2:
            rig.on(backend, limits={"agent_timeout_s": limit_s}).ledger.tries_left = 1
            with pytest.raises(Paused, match="at the budget"):
                asyncio.run(ask_and_watch())
    assert rig.logged("error")[-1].startswith("timed out")
    assert len(started) == 2
    assert not sleepers()


def test_a_probe_makes_no_call(rig, backend):
    rig.on(backend).script(say("OK"))

    async def probe():
        team = Team(rig.project)
        try:
            return await team.probe("review")
        finally:
            await team.close()

    assert ("a way to log in" in asyncio.run(probe())) == (backend in PROGRAMS)
    assert rig.requests == []
