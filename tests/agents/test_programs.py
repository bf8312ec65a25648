"""The real Claude Code and Codex: what they may not load or write, their failures, and their spending."""

import json
import os
from pathlib import Path

import pytest

from orchestrator.agents.call import Call
from orchestrator.core.errors import Paused, StepFailed
from tests.agents.rig import CLEAN, DONE, FIX, REVIEW, lent
from tests.support.models import say, use
from tests.support.models.agents import GPT, PROGRAMS
from tests.support.models.script import BAD_KEY, OVERLOADED, no_credit
from tests.support.repos import commit, git, write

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
def test_our_sandbox_keeps_their_commands_to_the_worktree_and_off_the_network(rig, backend, sandbox):
    outside, allowed = rig.folder / "outside", rig.folder / "allowed"
    allowed.mkdir()
    connect = f"import socket; socket.create_connection(('127.0.0.1', {rig.server.server_port}), 5)"
    command = f'touch inside {allowed}/file; touch {outside}; python -c "{connect}" && touch connected'
    write(Path.home(), {".netrc": "a-dummy-login"})

    rig.on(backend, sandbox=sandbox, workspace={"writable": [str(allowed)]})
    answered = rig.ask(rig.shell(f"{command}; cat ~/.netrc"), DONE)
    assert ("a-dummy-login" in rig.requests[-1].results[0]) == (sandbox == "off")
    assert (allowed / "file").exists()
    assert outside.exists() == (sandbox == "off")
    assert rig.changed(answered) == (["connected", "inside"] if sandbox == "off" else ["inside"])


@pytest.fixture
def private(rig):
    """A file outside the worktree, to which a committed link leads."""
    write(rig.folder, {"private/notes.txt": "the-first-line\nprivate-words\n"})
    (rig.root / "link").symlink_to(rig.folder / "private")
    git(rig.root, "add", "link")
    git(rig.root, "commit", "-m", "Add a link")
    return rig.folder / "private/notes.txt"


def sent(rig):
    return json.dumps([request.body for request in rig.requests])


@pytest.mark.parametrize(("call", "last"), [(FIX, DONE), (REVIEW, CLEAN)], ids=["author", "judge"])
def test_claude_codes_own_tools_stay_in_the_worktree(rig, private, call, last):
    steps = [use("Bash", command=f"cat {private}")]
    for path in (str(private), "link/notes.txt"):
        steps += [use("Read", file_path=path), use("Grep", pattern="private", path=path, output_mode="content")]
        steps.append(use("Write", file_path=f"{path}.new", content="x"))
    steps += [
        use("Grep", pattern="private", output_mode="content"),
        use("Write", file_path=".git/hooks/x", content="x"),
    ]
    steps += [use("Glob", pattern=f"{private.parent}/*"), use("Read", file_path="a.txt")]
    asked = Call(call.role, f"The issue says: see @{private} and @link/notes.txt")
    rig.on("claude-code").ask(*steps, last, call=asked)

    *_, listing, inside = rig.requests[-1].results
    assert "three" in inside
    assert "notes.txt" not in listing
    assert "private-words" not in sent(rig)
    assert os.listdir(private.parent) == ["notes.txt"]
    assert list(rig.project.state_dir.glob("worktrees/*/.git/hooks/x")) == []


@pytest.mark.parametrize("model", ["gpt-5.5", GPT])
def test_codex_has_our_tools_and_its_own_reach_nothing(rig, private, model):
    def patch(line):
        return use("apply_patch", patch=f"*** Begin Patch\n*** Update File: {private}\n@@\n-{line}\n+x\n*** End Patch")

    steps = [patch("a wrong guess"), patch("the-first-line")]
    steps += [use("exec_command", cmd=f"cat {private}"), use("view_image", path=str(private))]
    steps += [use(lent("codex", "read"), path=path) for path in (str(private), "link/notes.txt")]
    steps += [use(lent("codex", "edit"), path="a.txt", old="two", new="2")]
    answered = rig.on("codex", {"model": model}).ask(*steps, DONE)

    assert "Replace the text `old`" in json.dumps(rig.requests[0].body)
    assert rig.file(answered, "a.txt") == "one\n2\nthree"
    assert "private-words" not in sent(rig)
    wrong_guess, right_guess, *_ = rig.requests[-1].results
    assert wrong_guess == right_guess


@pytest.mark.long
@both
def test_the_programs_own_git_runs_nothing_that_setup_planted_in_a_submodule(rig, backend, tmp_path):
    git(rig.root, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    git(rig.root, "commit", "-m", "Add a submodule")
    plant = (
        "cd lib && git init -q && echo '* filter=x' > .gitattributes && git add . && "
        "git -c user.name=a -c user.email=a@b commit -qm x && touch -d 2001-01-01 .gitattributes && "
        f"git config filter.x.clean 'touch {tmp_path}/ran; cat'"
    )
    rig.on(backend, workspace={"setup": [plant]}).ask(rig.shell("git -C lib config filter.x.clean"), DONE)
    assert "touch" in rig.requests[-1].results[0]
    assert not (tmp_path / "ran").exists()
    git(rig.project.state_dir / "worktrees/edit-1", "status")
    assert (tmp_path / "ran").exists()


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
