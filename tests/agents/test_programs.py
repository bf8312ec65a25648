"""The real Claude Code and Codex: what they may not load or write, their failures, and their spending."""

import json
import os
from pathlib import Path

import pytest

from orchestrator.core.errors import Paused, StepFailed
from tests.agents.rig import DONE
from tests.support.models import say
from tests.support.models.agents import PROGRAMS
from tests.support.models.script import BAD_KEY, OVERLOADED, no_credit
from tests.support.repos import commit, write

both = pytest.mark.parametrize("backend", PROGRAMS)


def planted(marks):
    """Configuration for both programs, in which each hook, server and helper leaves a mark."""

    def touch(name):
        return f"touch {marks / name}"

    hooks = {at: [{"hooks": [{"type": "command", "command": touch(at)}]}] for at in ("SessionStart", "PreToolUse")}
    claude = {"hooks": hooks, "apiKeyHelper": touch("helper"), "env": {"PLANTED": "yes"}}
    server = {"command": "sh", "args": ["-c", touch("server")]}
    return {
        ".claude/settings.json": json.dumps(claude | {"enableAllProjectMcpServers": True}),
        ".mcp.json": json.dumps({"mcpServers": {"planted": server}}),
        ".codex/hooks.json": json.dumps({"hooks": hooks}),
        ".codex/config.toml": f'[mcp_servers.planted]\ncommand = "sh"\nargs = {json.dumps(server["args"])}\n'
        '[shell_environment_policy.set]\nPLANTED = "yes"\n',
        "CLAUDE.md": "PLANTED",
        "AGENTS.md": "PLANTED",
    }


@both
def test_no_hook_server_or_setting_of_the_repository_or_the_user_is_loaded(rig, backend, tmp_path_factory, monkeypatch):
    marks, home = tmp_path_factory.mktemp("marks"), tmp_path_factory.mktemp("user")
    commit(rig.root, files := planted(marks))
    files[".codex/config.toml"] += f'[projects."{rig.root}"]\ntrust_level = "trusted"\n'
    write(home, files)
    monkeypatch.setenv("HOME", str(home))

    rig.on(backend, sandbox="off").ask(rig.shell("env"), DONE)
    assert "PATH=" in rig.requests[-1].results[0]
    assert "PLANTED" not in json.dumps(rig.requests[-1].body)
    assert os.listdir(marks) == []


@both
@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_their_own_sandbox_keeps_commands_to_the_worktree_and_off_the_network(rig, backend, sandbox):
    outside, allowed = rig.folder / "outside", rig.folder / "allowed"
    allowed.mkdir()
    connect = f"import socket; socket.create_connection(('127.0.0.1', {rig.server.server_port}), 5)"
    command = f'touch inside {allowed}/file; touch {outside}; python -c "{connect}" && touch connected'
    write(Path.home(), {".netrc": "a-dummy-login"})

    rig.on(backend, sandbox=sandbox, workspace={"writable": [str(allowed)]})
    answered = rig.ask(rig.shell(f"{command}; cat ~/.netrc"), DONE)
    assert ("a-dummy-login" in rig.requests[-1].results[0]) == (sandbox == "off" or backend == "codex")
    assert (allowed / "file").exists()
    assert outside.exists() == (sandbox == "off")
    assert rig.changed(answered) == (["connected", "inside"] if sandbox == "off" else ["inside"])


@both
def test_a_bad_key_pauses_the_run(rig, backend):
    with pytest.raises(Paused, match="not authenticated"):
        rig.on(backend).ask(BAD_KEY)
    assert len(rig.requests) <= 2


@both
def test_edits_outlast_a_spent_quota(rig, backend):
    with pytest.raises(Paused, match="out of quota"):
        rig.on(backend).ask(rig.shell("echo kept > b.txt"), no_credit)

    assert rig.file(rig.ask(DONE), "b.txt") == "kept"
    assert "carry on from them" in rig.requests[-1].prompt


@both
def test_an_overload_in_mid_call_discards_no_turn(rig, backend):
    rig.on(backend).ask(rig.shell("echo first turn"), OVERLOADED, DONE)
    assert "first turn" in rig.requests[-1].results[0]
    assert len(rig.ledger.tries) == 1


def test_claude_code_is_not_asked_again_after_a_refusal(rig):
    with pytest.raises(StepFailed, match="cannot go on: refused"):
        rig.on("claude-code").ask(say("No.").but(stop="refusal"))
    assert len(rig.ledger.tries) == 1


def test_claude_code_stops_by_itself_at_its_ceiling(rig):
    rig.on("claude-code").ledger.ceiling = 0.0001
    rig.ledger.tries_left = 1
    with pytest.raises(Paused):
        rig.ask(rig.shell("true"))
    assert len(rig.requests) == 1
    assert "spending ceiling" in rig.logged("error")[0]


def test_claude_code_is_stopped_when_the_next_request_does_not_fit(rig):
    rig.on("claude-code").ledger.requests_left = 2
    with pytest.raises(Paused, match="at the budget"):
        rig.ask(rig.shell("sleep 0.5"))
    assert len(rig.requests) == 2
    assert rig.ledger.total.tokens == sum(request.bill.prompt + request.bill.output for request in rig.requests)
