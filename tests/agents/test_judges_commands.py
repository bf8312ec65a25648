"""A judge runs commands in a throw-away copy, which is set up only when it is first needed."""

import pytest

from orchestrator.core.errors import UsageError
from tests.agents.rig import CLEAN, REVIEW
from tests.support.models import use

TOOLS = {"anthropic": "run", "claude-code": "mcp__orchestrator__run", "codex": "mcp__orchestrator.run"}


@pytest.mark.parametrize("backend", TOOLS)
def test_a_judges_command_runs_in_a_copy_that_is_set_up_and_changes_nothing(rig, backend):
    rig.on(backend, sandbox="off", workspace={"setup": ["echo installed > made"]})
    answered = rig.ask(use(TOOLS[backend], command="echo changed > a.txt; cat made a.txt"), CLEAN, call=REVIEW)
    assert "installed" in str(rig.requests[-1].results)
    assert rig.changed(answered) == []
    assert len(rig.ledger.tries) == 1


def test_no_copy_is_made_for_a_judge_that_runs_nothing(rig, tmp_path):
    rig.on("anthropic", sandbox="off", workspace={"setup": [f"touch {tmp_path}/set-up"]}).ask(CLEAN, call=REVIEW)
    assert not (tmp_path / "set-up").exists()


def test_with_no_sandbox_no_model_is_asked(rig, monkeypatch):
    monkeypatch.setattr("orchestrator.sandbox.availability._probe", lambda _: ("", "none is installed"))
    with pytest.raises(UsageError, match="no sandbox works"):
        rig.on("anthropic").ask(CLEAN, call=REVIEW)
    assert rig.requests == []
