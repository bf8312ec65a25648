"""`bus serve`: on raw lines, with the `mcp` package's client, and mounted by the real Claude Code and Codex."""

import asyncio
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from orchestrator.bus.mcp.server import Server
from tests.bus.rig import ORCHESTRATOR, RECORDINGS, messages, records, send
from tests.support.models import ModelServer, in_order, say, use, wires
from tests.support.models.agents import KEY, agent_settings
from tests.support.world import wait_until

VERBS = ["register", "send", "inbox", "ack", "heartbeat", "handoff"]


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


def call(tool, **arguments):
    return request("tools/call", name=tool, arguments=arguments)


def answers(bus, *lines):
    out = io.BytesIO()
    Server(bus).run((line.encode() for line in lines), out)
    return [json.loads(line) for line in out.getvalue().decode().splitlines()]


def test_the_recorded_commands_give_gaias_events_over_stdio_without_a_handshake(tmp_path):
    steps = records(RECORDINGS / "commands.jsonl")[:-1]
    lines = "".join(call(step["command"]["type"], **step["command"]) + "\n" for step in steps)
    done = subprocess.run(
        [*ORCHESTRATOR, "bus", "serve", "--data-dir", tmp_path], input=lines.encode(), capture_output=True, check=True
    )
    for step, line in zip(steps, done.stdout.splitlines(), strict=True):
        result = json.loads(line)["result"]
        reply = result["structuredContent"]
        assert json.loads(result["content"][0]["text"]) == reply
        assert list(reply) == ["ok", "error", "result", "eventsAppended", "state"]
        assert reply["eventsAppended"] == [event["type"] for event in step["events"]]
        assert result["isError"] == (not reply["ok"]) == bool(step["errorPrefix"])
        assert (reply["error"] or "").startswith(step["errorPrefix"] or "")
    assert reply["state"]["messages"] == json.loads((RECORDINGS / "snapshot.json").read_bytes())["messages"]
    assert not any(event["at"].startswith("2026-08-20T09:00") for event in records(tmp_path / "events.jsonl"))


def test_the_handshake_is_gaias_whatever_was_asked(bus):
    hello, pong, listed = answers(
        bus, request("initialize", protocolVersion="2024-11-05"), request("ping"), request("tools/list")
    )
    assert hello["result"].pop("instructions")
    assert hello["result"] == {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {"listChanged": False}},
        "serverInfo": {"name": "gaia-interagent-bus", "version": "1.0.0"},
    }
    assert pong == {"jsonrpc": "2.0", "id": 1, "result": {}}
    assert [tool["name"] for tool in listed["result"]["tools"]] == VERBS


def test_bad_requests_get_their_errors_and_run_nothing(bus):
    before, beat = bus.log.read_bytes(), call("heartbeat", actorId="a")
    silent = ["", " \r\n", beat.replace('"id": 1', '"id": null'), beat.replace('"id": 1, ', "")]
    bad = ["{", "NaN", "[" * 9999, "[]", "7", "null", beat.replace('"id": 1', '"id": []'), request("resources/list")]
    *errors, seventh = answers(bus, *silent, *bad, call("approve", actorId="a"))
    expected = [(None, -32700)] * 3 + [(None, -32600)] * 4 + [(1, -32601)]
    assert [(reply["id"], reply["error"]["code"]) for reply in errors] == expected
    assert seventh["result"]["structuredContent"] == {"error": "unknown tool: approve"}
    assert seventh["result"]["isError"]
    assert bus.log.read_bytes() == before


def test_it_fails_closed_and_serves_again_once_the_log_is_mended(bus):
    sound = bus.log.read_bytes()

    def lines():
        for data in (sound + b"junk\n", sound):
            bus.log.write_bytes(data)
            yield call("heartbeat", actorId="a").encode()

    Server(bus).run(lines(), out := io.BytesIO())
    failed, served = (json.loads(line)["result"] for line in out.getvalue().splitlines())
    assert (failed["isError"], failed["structuredContent"]["code"]) == (True, "GAIA_LOG_CORRUPT")
    assert not served["isError"]


@pytest.mark.parametrize(
    ("name", "tail"),
    [("CorruptLogError", b"{"), ("UnreplayableLogError", b'{"type":"message.sent"}\n'), ("LockTimeoutError", None)],
)
def test_it_does_not_start_on_a_log_that_it_cannot_read(bus, cli, monkeypatch, name, tail):
    monkeypatch.setenv("GAIA_INTERAGENT_LOCK_TIMEOUT_MS", "10")
    bus.log.write_bytes(tail) if tail else (bus.folder / "events.lock").mkdir()
    done = cli("serve", code=3)
    assert done.err.startswith(f"[gaia-interagent] FATAL {name}: ")
    assert (done.err.count("\n"), done.out) == (1, "")


def test_a_signal_to_a_server_that_holds_the_lock_frees_it(bus):
    bus.log.unlink()
    os.mkfifo(bus.log)  # Opening it blocks the server while it has the lock.
    with subprocess.Popen([*ORCHESTRATOR, "bus", "serve"], stdin=subprocess.PIPE) as server:
        try:
            wait_until((bus.folder / "events.lock").exists)
            time.sleep(0.2)
        finally:
            server.terminate()
    assert not (bus.folder / "events.lock").exists()
    assert server.returncode == 128 + signal.SIGTERM


def test_the_mcp_packages_client_uses_all_six_verbs(bus, cli):
    from mcp import Client, StdioServerParameters, stdio_client

    mount = cli("config", "claude-code").json["mcpServers"]["gaia-interagent"]
    send(bus, "🎸" * 49)  # The state view cuts it through a pair.
    route = {"from": "c", "to": "b"}
    calls = [
        ("register", {"actorId": "c"}),
        ("send", route | {"text": "one\u2028two"}),
        ("inbox", {"actorId": "b"}),
        ("ack", {"actorId": "b", "messageId": "msg-0002"}),
        ("heartbeat", {"actorId": "c"}),
        ("handoff", route | {"summary": "work", "requestedAuthority": ["merge"]}),
        ("send", route | {"text": 7}),
    ]

    async def talk():
        async with asyncio.timeout(120), Client(stdio_client(StdioServerParameters(**mount), sys.__stderr__)) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*one) for one in calls]

    tools, results = asyncio.run(talk())
    assert [tool.name for tool in tools] == VERBS
    assert [result.is_error for result in results] == [False] * 6 + [True]
    assert [m["text"] for m in results[2].structured_content["result"]["pending"]] == ["🎸" * 49, "one\u2028two"]
    assert [event["type"] for event in records(bus.log)[-2:]] == ["authority.denied", "command.rejected"]


def claude_code(cli, models, home):
    program = agent_settings("claude-code", models.url)
    (home / "mount.json").write_text(cli("config", "claude-code").out)
    arguments = ["-p", "Use the bus.", "--model", program["model"], "--mcp-config", home / "mount.json"]
    arguments += ["--strict-mcp-config", "--tools", "", "--allowedTools", "mcp__gaia-interagent"]
    env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": models.url, "DISABLE_AUTOUPDATER": "1"}
    return [*program["command"], *arguments], env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def codex(cli, models, home):
    program = agent_settings("codex", models.url)
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(f"""
model = "{program["model"]}"
model_provider = "scripted"
model_providers.scripted = {{name = "scripted", base_url = "{program["base_url"]}", env_key = "MODEL_KEY"}}
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features = {{plugins = false, apps = false}}
{cli("config", "codex").out}required = true
default_tools_approval_mode = "approve"
""")
    return [*program["command"], "exec", "--skip-git-repo-check", "Use the bus."], {"MODEL_KEY": KEY}


def in_a_namespace(request, reply, plain=wires.responses):
    """Codex keeps a server's tools in a namespace, which a call must name."""
    first, rest, overload = plain(request, reply)
    for event in first + rest:
        if event.get("item", {}).get("type") == "function_call":
            event["item"]["namespace"] = "mcp__gaia_interagent"
    return first, rest, overload


@pytest.mark.parametrize(("program", "prefix"), [(claude_code, "mcp__gaia-interagent__"), (codex, "")])
def test_an_agent_program_mounts_it_with_the_printed_settings(bus, cli, tmp_path, monkeypatch, program, prefix):
    monkeypatch.setattr(wires, "responses", in_a_namespace)
    send(bus, "🎸" * 49)  # The state view cuts it through a pair.
    script = in_order(
        use(f"{prefix}register", actorId="agent"),
        use(f"{prefix}handoff", **{"from": "agent", "to": "b", "summary": "Look at this."}),
        say("Done."),
    )
    with ModelServer(script, KEY) as models:
        command, env = program(cli, models, Path.home())
        env = {name: value for name, value in os.environ.items() if "GAIA" not in name} | models.as_proxy | env
        done = subprocess.run(command, env=env, cwd=tmp_path, input="", capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    registered, handed_off = models.requests[-1].results
    assert "act-0003" in registered and "msg-0002" in handed_off
    assert [(m["fromName"], m["text"]) for m in messages(bus.log, kind="handoff")] == [("agent", "Look at this.")]
