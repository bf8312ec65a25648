"""`init --agent`: only a proposal that code has run is written."""

import asyncio
import json
import tomllib

import msgspec
import pytest

from orchestrator.commands.agent_init.proposals import Unsound, with_proposal
from orchestrator.commands.agent_init.settings_edit import edited
from orchestrator.commands.agent_init.trial import Trial
from orchestrator.core.loading import load_project
from orchestrator.core.settings import Settings
from orchestrator.git.grafting import scratch_commit
from tests.support.bench import counting_server
from tests.support.models import ModelServer, answer, use
from tests.support.repos import commit, git

FILES = {
    "src/total.awk": "{ s += $1 } END { print s }\n",
    "check.sh": 'test "$(seq 3 | awk -f src/total.awk)" = 6\n',
    "idle.sh": "exit 0\n",
    "Makefile": "test:\n\tsh check.sh\nidle:\n\t@echo fine\n",
}
TEST = "sh check.sh"
LINT = "awk -f src/total.awk </dev/null"


def proposal(setup=(), **gates):
    listed = [{"name": name} | (gate if isinstance(gate, dict) else {"run": gate}) for name, gate in gates.items()]
    return {"setup": list(setup), "gates": listed}


def tried(bench, proposed):
    head = bench.commit(FILES)
    copy = scratch_commit(bench.git, bench.git.tree(head), head)
    settings = with_proposal(bench.project.settings, proposed)
    return asyncio.run(Trial(bench.project, bench.git, copy, settings, lambda text: None).run(None))


@pytest.mark.parametrize(
    ("proposed", "why"),
    [
        (proposal(), "no gate"),
        (proposal(test=" "), "no valid setting"),
        (proposal(test={"run": TEST, "junit": "../out.xml"}), "no valid setting"),
        (proposal(["false"], test=TEST), "set-up command `false` failed"),
        (proposal(test="sh missing.sh"), "is red"),
        (proposal(test="true"), "emptied"),
        (proposal(test="make idle"), "emptied"),
        (proposal(test=LINT), "emptied"),
        (proposal(["mkdir deps; cp src/* deps"], test='test "$(echo 1 | awk -f deps/total.awk)" = 1'), "emptied"),
        (proposal(test=TEST, lint="sh idle.sh"), "`lint` still passes"),
        (proposal(test=f"{TEST} && rm a.txt"), "changes or deletes a.txt"),
        (proposal(test=f"{TEST} && touch made"), "changes or deletes made"),
        (proposal(test={"run": TEST, "junit": "out.xml"}), "wrote no report"),
        (proposal(test=f"mkdir ~/once && {TEST}"), "second fresh worktree"),
        (proposal(test=TEST) | {"services": [{"name": "db", "run": "exit 3", "ready": "false"}]}, "did not start"),
    ],
)
def test_a_proposal_that_does_not_hold_is_refused_with_the_reason(bench, proposed, why):
    with pytest.raises(Unsound, match=why):
        tried(bench, proposed)


def test_a_linter_counts_beside_tests_and_the_tests_give_the_proof(bench):
    accepted = tried(bench, proposal(lint=LINT, unit="make test"))
    assert {name: found.red_when for name, found in accepted.evidence.items()} == {"lint": "garbled", "unit": "emptied"}
    assert accepted.settings.proof.gate == "unit"


def test_a_proposed_set_up_reaches_no_new_host(bench, bwrap, server):
    bench.configure("required")
    with pytest.raises(Unsound, match="not let through"):
        tried(bench, proposal([server.fetch], test=TEST))
    assert server.hits == 0


def test_the_agents_own_commands_reach_only_the_users_hosts(world, bwrap, server):
    commit(world.repo, FILES)
    replies = iter([use("run", command=server.fetch), answer(**proposal(test=TEST))] * 2)
    with ModelServer(lambda request: next(replies)) as model:
        agent = {"backend": "anthropic", "model": "m", "base_url": model.url, "command": None}
        world.configure(sandbox="required", agents={"default": agent})
        world.run("init", "--agent", env={"ANTHROPIC_API_KEY": "dummy"})
        assert server.hits == 0
        world.configure(workspace={"hosts": [f"localhost:{server.server_port}"]})
        world.run("init", "--agent", env={"ANTHROPIC_API_KEY": "dummy"})
    assert server.hits == 1


def test_a_host_that_has_never_answered_is_the_agents_to_do_without(world, bwrap):
    with counting_server() as gone, counting_server() as tried_by_hand, counting_server() as proposed:
        pass
    commit(world.repo, FILES)
    hosts = [f"localhost:{server.server_port}" for server in (tried_by_hand, proposed)]
    replies = [use("run", command=tried_by_hand.fetch), answer(**proposal([proposed.fetch], test=TEST))]
    replies.append(answer(**proposal(test=TEST)))
    with ModelServer(lambda request: replies.pop(0)) as model:
        agent = {"backend": "anthropic", "model": "m", "base_url": model.url, "command": None}
        workspace = {"setup": [gone.fetch], "hosts": hosts}
        world.configure(sandbox="required", agents={"default": agent}, workspace=workspace)
        done = world.run("init", "--agent", env={"ANTHROPIC_API_KEY": "dummy"})
    assert f"refused: {hosts[1]} cannot be reached" in done.stdout + done.stderr
    assert load_project(folder=world.repo).settings.workspace.setup == ()


def test_an_outage_pauses_before_the_agent_is_paid_and_clean_calls_nothing_unlanded(world, bwrap):
    commit(world.repo, FILES)
    with counting_server() as registry:
        world.configure(sandbox="required", workspace={"setup": [f"{registry.fetch} 2>/dev/null"]})
        world.run("doctor")
    world.run("clean")
    assert "cannot be reached" in world.run("init", "--agent", code=4).stderr
    assert world.calls() == []
    assert "unlanded" not in world.run("clean").stdout
    assert git(world.repo, "for-each-ref", "refs/orchestrator/keep")
    world.run("clean", "--force")
    assert not git(world.repo, "for-each-ref", "refs/orchestrator/keep")


def test_a_base_that_is_misnamed_is_not_called_empty(world):
    world.configure(base="trunk")
    assert "`trunk` is no branch" in world.run("init", "--agent", code=2).stderr


def test_with_no_settings_a_whole_file_is_written_around_the_proposal(world, bwrap):
    commit(world.repo, FILES)
    (world.repo / "orchestrator.toml").unlink()
    url = "postgres://app:made-up@localhost:5432/app"
    service = {"name": "db", "run": "sleep 60", "ready": "true", "env": [{"name": "URL", "value": url}]}
    gate = f'test "$URL" = {url} && {TEST}'
    with ModelServer(lambda request: answer(**proposal(**{"unit:all": gate}), services=[service])) as model:
        world.run("init", "--agent", env={"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": model.url})
    settings = load_project(folder=world.repo).settings
    assert settings.gates == {"unit:all": gate}
    assert settings.proof.gate == "unit:all"
    assert settings.services["db"].env == {"URL": url}
    assert not settings.workspace.network


FORMS = {
    "tables": '# top\n[workspace]\nhosts = ["a.example"]  # ours\n\n[gates]\n# slow\nold = "x"\n'
    'test = { run = "t", when = "landing" }  # kept\n\n[limits]\nlanes = 2  # few\n',
    "inline": '# top\ngates = { old = "x", test = { run = "t", when = "landing" } }  # kept\nlimits = { lanes = 2 }\n',
    "dotted": '# top\ngates.old = "x"\ngates.test = { run = "t", when = "landing" }  # kept\nlimits.lanes = 2\n',
    "a table a gate": '# top\n[gates.old]\nrun = "x"\n'
    '[gates.test]\nrun = "t"\nwhen = "landing"  # kept\n[limits]\nlanes = 2\n',
    "tables apart": '# top\n[gates]\nold = "x"\n[limits]\nlanes = 2\n'
    '[gates.test]\nrun = "t"  # kept\nwhen = "landing"\n',
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("order", [("lint", "test"), ("test", "lint")])
@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_the_rest_of_the_file_stays_however_it_is_written(form, order, encode):
    def settings_in(content):
        return msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), Settings)

    content = encode(FORMS[form])
    old = settings_in(content)
    service = {"name": "db", "run": "serve", "ready": "ask", "env": [{"name": "URL", "value": 'a"b'}]}
    new = with_proposal(old, proposal(["make"], **{name: name[0] for name in order}) | {"services": [service]})
    written = edited(content, old, new)
    after = settings_in(written)
    assert [(name, after.gate(name)) for name in after.gates] == list(new.gates.items())
    assert msgspec.structs.replace(after, gates=new.gates) == new
    assert after.gate("test").when == "landing"
    assert written.startswith(encode("# top\n"))
    assert b"# kept" in written


def test_the_agent_is_told_why_and_only_a_sound_proposal_is_written(world):
    commit(world.repo, FILES | {".github/workflows/ci.yml": "on: push\njobs: {a: {steps: [run: mypy .]}}"})
    file = world.repo / "orchestrator.toml"
    before = file.read_text()
    world.script(role="setup", raw=json.dumps({"output": proposal(test="true")}))
    assert "emptied" in world.run("init", "--agent", code=1).stderr
    assert file.read_text() == before
    assert ["none tests them" in call["prompt"] for call in world.calls()] == [False, True, True, True]

    world.script(role="setup", raw=json.dumps({"output": proposal(test=TEST)}), write={"check.sh": "exit 1"})
    said = world.run("init", "--agent").stdout
    assert "red with the source emptied" in said
    assert "`mypy .`" in said
    assert not git(world.repo, "for-each-ref", "refs/orchestrator/keep")
    assert tomllib.loads(file.read_text()) == tomllib.loads(before) | {
        "gates": {"test": TEST},
        "proof": {"gate": "test"},
    }
