"""One contract for both executors, and what only many machines can meet."""

import asyncio
import json
import shutil
import signal
import sys
import time
import zlib
from collections import Counter

import psutil
import pytest
from temporalio.client import Client

from orchestrator.commands.checkup.trial_calls import trial_calls
from orchestrator.core.loading import load_project
from orchestrator.core.roles import ALL_ROLES
from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls_today, total
from orchestrator.engine.temporal.sealing import VARIABLE, Seal
from tests.support import chaos
from tests.support.agent import TRACE
from tests.support.audits import fault
from tests.support.bench import counting_server
from tests.support.environment import ROOT
from tests.support.models import ModelServer, answer, use
from tests.support.needs import need
from tests.support.reports import start_with_tests
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.temporal import KEY_LINE, PROGRAM, WORKER_KEY, Fleet, Server, auditable
from tests.support.tls import behind_tls
from tests.support.world import finding, wait_until

SAMPLE = ROOT / "sample"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need(PROGRAM.exists(), "needs the Temporal server: tests/setup/conda-programs.sh")
    started = Server(tmp_path_factory.mktemp("temporal"))
    yield started
    started.kill()


@pytest.fixture
def fleet(world, server):
    made = Fleet(world, server)
    yield made
    made.close()


@pytest.fixture(params=["embedded", pytest.param("temporal", marks=pytest.mark.long)])
def either(request, world):
    if request.param == "temporal":
        request.getfixturevalue("fleet").hire()
    world.leaf(2, "a.txt")
    return world


def test_edits_gates_retries_failures_transcripts_and_usage_come_back(either):
    either.leaf(3, "b.txt")
    either.script(role="implement", leaf=2, write={"a.txt": "BROKEN"})
    either.script(role="implement", leaf=2, times=1, raw="nonsense")
    either.script(role="fix", write={"a.txt": "whole"})
    either.script(role="implement", leaf=3, exit=1)
    either.wave(code=1)
    rows = either.rows()
    assert either.read("a.txt") == "whole" and "failed 3 tries" in rows[3]["reason"]
    assert (rows[2]["agent_calls"], rows[3]["agent_calls"], rows[2]["cost_usd"]) == (8, 3, pytest.approx(0.07))
    logs = either.run("logs", 1, 2).stdout
    assert all(part in logs for part in ("nonsense", "a.txt:BROKEN", "Your role: implementer", "2 tries"))


def test_results_by_test_come_back_and_known_failures_go_out(either):
    start_with_tests(either, "tolerate", old="bad")
    either.script(role="implement", write={"a.txt": "bad"})
    either.script(role="fix", write={"a.txt": "runs 100000"})
    either.wave()
    [fix] = either.calls(role="fix")
    assert "FAILED t::a" in fix["prompt"]
    assert "t::old" not in fix["prompt"]
    assert either.rows()[2]["flaky"] == ["t::a"]


def test_the_budget_holds_and_nothing_is_paid_twice(either):
    either.wave("--budget", 0.03, code=4)
    assert either.status()["cost_usd"] == pytest.approx(0.03)
    either.wave("--budget", 1)
    assert len(either.calls()) == either.status()["agent_calls"] == 6


def test_cancelling_a_run_ends_its_agents(either):
    either.script(role="implement", times=1, wait_for="never")
    wave = either.start("wave", 1)
    [call] = wait_until(either.calls)
    wave.send_signal(signal.SIGINT)
    either.finish(wave, code=130)
    wait_until(lambda: not psutil.pid_exists(call["pid"]), 20)
    either.wave()
    assert len(either.calls()) == either.status()["agent_calls"] == 7


def test_an_agent_that_cannot_be_called_is_refused_first(either):
    either.configure(agents={"review": {"backend": "anthropic", "model": "m"}})
    assert "ANTHROPIC_API_KEY" in either.wave(code=2).stderr and not either.calls()


@pytest.mark.long
def test_the_user_is_told_of_no_worker_no_server_and_another_version(world, fleet):
    world.leaf(2, "a.txt")
    world.configure(engine={"wait_s": 0})
    assert "no worker" in world.wave(code=4).stderr
    older = "from orchestrator.core import version as v; v.VERSION = '0.0.1'; import orchestrator.__main__"
    fleet.hire(program=("-c", older))
    world.configure(engine={"wait_s": 60})
    assert "runs orchestrator 0.0.1" in world.wave(code=4).stderr
    world.configure(engine={"address": "127.0.0.1:9"})
    assert "cannot reach the Temporal server at 127.0.0.1:9" in world.wave(code=4).stderr and not world.calls()


@pytest.mark.long
def test_a_worker_runs_no_step_of_a_coordinator_without_its_key(world, fleet):
    fleet.hire()
    world.leaf(2, "a.txt")
    refused = world.wave(code=4, env={VARIABLE: "the-key-of-another-coordinator-00"})
    assert "does not have the coordinator's key" in refused.stderr
    assert "refused a step" in fleet.workers[0].log.read_text()
    assert world.calls() == []
    world.wave()
    assert world.landed() == [2]


def payloads(fleet):
    """All orders and receipts in the server's history. One that is not sealed raises."""

    async def read():
        client = await Client.connect(fleet.server.address)
        async for listed in client.list_workflows(f"TaskQueue = '{fleet.engine['task_queue']}'"):
            for event in (await client.get_workflow_handle(listed.id).fetch_history()).events:
                started, ended = (
                    event.workflow_execution_started_event_attributes,
                    event.workflow_execution_completed_event_attributes,
                )
                found.extend((p.data, f"Order {listed.id}") for p in started.input.payloads[1:2])
                if not listed.id.startswith("ping-"):
                    found.extend((p.data, f"Receipt {listed.id}") for p in ended.result.payloads)

    found = []
    asyncio.run(read())
    return "".join(zlib.decompress(Seal(WORKER_KEY).open(*sealed)).decode() for sealed in found)


@pytest.mark.long
def test_no_secret_goes_into_a_payload(world, fleet):
    fleet.hire(env={"MODEL_API_KEY": "the-workers-secret"})
    world.leaf(2, "a.txt", body="Pasted by mistake: the-coordinators-secret")
    world.script(role="implement", output={"summary": "I saw the-workers-secret"})
    env = {"GITHUB_TOKEN": "the-coordinators-secret"}
    world.wave(env=env)
    sent = payloads(fleet)
    assert "Pasted by mistake" in sent and "I saw" in sent and "s-secret" not in sent
    world.configure(gates={"test": "check --token the-coordinators-secret"})
    assert "holds a password or key" in world.wave(code=2, env=env).stderr


@pytest.mark.long
def test_overload_on_a_worker_holds_back_new_steps(world, fleet):
    fleet.hire(2, steps=1)
    world.configure(limits={"retry_wait_s": 6})
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt")
    world.script(role="implement", leaf=2, times=1, exit=75)
    world.script(role="implement", leaf=3, wait_for="go")
    wave = world.start("wave", 1)
    refused = wait_until(lambda: [call for call in world.calls(leaf=2) if call["ended"]])[0]
    time.sleep(2.5)
    world.release("go")
    world.finish(wave)
    assert world.calls(role="review", leaf=3)[0]["started"] > refused["ended"] + 6


@pytest.mark.long
def test_a_tool_loop_goes_on_from_its_ceiling_with_its_turns_and_files(world, fleet):
    trace = dict.fromkeys(["summary", "root_cause", "level", "input_trust", "evidence"], "x")

    def script(request):
        turn = len(model.requests)
        done = answer(**trace, options=["x"], correction="patch")
        return use("write", path=f"{turn}.txt", content="x\n") if turn < 7 else done

    with ModelServer(script) as model:
        fleet.hire(2)
        author = {"backend": "anthropic", "model": "m", "base_url": model.url}
        world.configure(agents={"implement": author}, limits={"budget_tokens": 40_000})
        world.leaf(2, "a.txt")
        world.wave()
    assert len(model.requests) == 7 and len(world.git("diff", "--name-only", "main", world.target).split()) == 6
    assert any("ceiling" in worker.log.read_text() for worker in fleet.workers)


@pytest.mark.long
def test_two_workers_land_the_demo_epic_while_a_worker_the_coordinator_and_the_server_are_killed(world, fleet):
    repo = SAMPLE / "repo"
    commit(
        world.repo, {str(p.relative_to(repo)): p.read_text() for p in repo.rglob("*.*") if p.suffix in (".py", ".md")}
    )
    shutil.copytree(SAMPLE / "issues", world.issues, dirs_exist_ok=True)
    log = world.folder / "asked"
    agent = f"tee -a {log} | {sys.executable} -I {SAMPLE}/agent.py {world.folder} 0.3 answers.toml"
    world.configure(agents={"default": {"command": ["sh", "-c", agent]}}, gates={"test": "python -B -m unittest"})
    fleet.hire(2)

    def asked():
        questions = [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []
        return Counter((q["leaf"], q["role"], repr(q["context"])) for q in questions)

    allowed = outlive_three_kills(world, fleet, ["wave", 1], lambda: asked().total(), [8, 25, 45])
    again = Counter(question[:2] for question, count in asked().items() for _ in range(count - 1))
    assert again <= allowed + Counter({(2, "implement"): 1})
    assert sorted(world.landed()) == list(range(2, 10)) and world.is_closed(1) and not fleet.refs()
    assert all("review done" in worker.log.read_text() for worker in fleet.workers[1:])


@pytest.mark.long
def test_two_workers_run_an_audit_through_the_same_three_kills(world, fleet):
    auditable(world, files=30, seconds=1)
    world.script(role="audit", files=["src/7.py"], output={"findings": [fault("A key", "src/7.py", KEY_LINE, "P2")]})
    fleet.hire(2, steps=2)
    allowed = outlive_three_kills(world, fleet, ["audit", "--out", "out"], lambda: len(world.calls()), [5, 13, 22])
    read = Counter(file for call in world.calls() for file in call["context"]["files"])
    assert len(read) == 30 and read.total() - 30 <= allowed.total() and not fleet.refs()
    summary = (world.repo / "out/findings.sarif").read_text()
    assert "A key" in summary and "sk-" not in summary


@pytest.mark.long
def test_a_client_certificate_opens_a_server_behind_tls(world, fleet):
    world.leaf(2, "a.txt")
    fleet.hire()
    with behind_tls(fleet.server, world.folder) as (address, cert, key):
        world.configure(engine={"address": address, "tls_ca_file": cert, "wait_s": 0})
        assert "cannot reach" in world.wave(code=4).stderr
        world.configure(engine={"tls_cert_file": cert, "tls_key_file": key, "wait_s": 60})
        world.wave()


def outlive_three_kills(world, fleet, command, progress, marks):
    """Returns the steps that a dying worker or server cut short. The coordinator's death may cost none."""

    def reach(mark):
        wait_until(lambda: progress() >= mark or running.poll() is not None)
        assert running.poll() is None, world.finish(running, code=None).text

    running = world.start(*command)
    reach(marks[0])
    fleet.workers[0].kill()
    cut_short = chaos.unfinished(world)
    fleet.hire()
    reach(marks[1])
    running.kill()
    assert running.wait() == -signal.SIGKILL
    running = world.start(*command)
    reach(marks[2])
    fleet.server.kill()
    assert running.poll() is None
    cut_short += chaos.unfinished(world)
    fleet.server.start()
    world.finish(running)
    return cut_short


def test_after_edit_commands_and_reproductions_run_on_either_executor(either):
    shows = {"files": [], "command": "grep FAULT a.txt && exit 1", "symptom": "FAULT"}
    either.configure(after_edit={"shout": "sed -i s/fault/FAULT/ a.txt"})
    either.script(role="implement", write={"a.txt": "fault\n"})
    either.script(role="review", lens="tests", round=1, output={"findings": [finding("blocking")]})
    either.script(role="skeptic", output={"real": False, "reproduction": shows})
    either.script(role="fix", write={"a.txt": "sound\n"})
    either.wave()
    assert either.read("a.txt") == "sound"


@pytest.mark.long
@pytest.mark.parametrize("executor", ["embedded", "temporal"])
def test_proofs_and_reproductions_run_in_the_sandbox_on_either_executor(request, world, bwrap, executor):
    if executor == "temporal":
        request.getfixturevalue("fleet").hire(sandbox="required")
    outside = world.folder / "outside"
    small_workflow(world)
    commit(world.repo, {"tests/old.sh": "grep -q b b.txt\n"})
    gate = f"touch {outside}; for test in tests/*.sh; do sh $test || exit 1; done"
    world.configure(sandbox="required", gates={"test": gate}, proof={"gate": "test"})
    world.leaf(2, "a.txt", labels=["bug"])
    edits = {"a.txt": "mended FAULT\n", "b.txt": "c\n", "c.txt": "unread\n"}
    world.script(role="implement", write=edits | {"tests/old.sh": None, "tests/new.sh": "grep -q mended a.txt\n"})
    script = {"path": "show.sh", "content": f"touch {outside}; ! grep FAULT a.txt\n"}
    shows = {"files": [script], "command": "sh show.sh", "symptom": "FAULT"}
    world.script(role="review", round=1, output={"findings": [finding("blocking")]})
    world.script(role="skeptic", output={"real": False, "reproduction": shows})
    world.script(role="fix", write={"a.txt": "mended\n"})
    world.wave()

    row = world.rows()[2]
    assert (row["proof"]["verdict"], row["proof"]["lost"]) == ("proven", ["test"])
    assert [spot["file"] for spot in row["proof"]["untested"]] == ["b.txt", "c.txt"]
    assert [found["fate"] for found in row["reproduced"]] == ["fixed"]
    assert not outside.exists()


@pytest.mark.long
def test_a_worker_makes_doctors_trial_call_with_its_own_key_and_a_wave_makes_none(world, fleet):
    async def checks():
        return [check async for check in trial_calls(load_project(folder=world.repo), ALL_ROLES)]

    def spent_today():
        with Journal(world.state, write=False) as journal:
            return total(calls_today(journal)).cost_usd

    def script(request):
        return answer(**TRACE) if request.results else use("read", path="word.txt")

    with ModelServer(script) as model:
        fleet.hire(env={"WORKERS_KEY": "the-workers-key"})
        agent = {"backend": "anthropic", "model": "m", "base_url": model.url, "api_key_env": "WORKERS_KEY"}
        world.configure(agents={"integrate": agent})
        world.leaf(2, "a.txt")
        world.wave()
        assert model.requests == []
        world.configure(prices={"m": {"input": 1, "output": 1}}, limits={"daily_budget_usd": 10})
        before = spent_today()
        [check] = asyncio.run(checks())
        assert f"${spent_today() - before:.4f}" in check.detail
        world.configure(limits={"daily_budget_usd": spent_today()})
        [refused] = asyncio.run(checks())
    assert "daily budget" in refused.detail
    assert len(model.requests) == 2
    assert (check.name, check.status) == ("agents (m)", "ok")
    assert f"worker {fleet.workers[0].pid} " in check.detail
    assert "quince" in model.requests[1].results[0]


@pytest.mark.long
def test_gates_on_a_worker_see_the_bases_tags_and_remote_branch(world, fleet, bwrap):
    fleet.hire(sandbox="required")
    small_workflow(world)
    world.git("tag", "-a", "v1", "-m", "One")
    world.git("update-ref", "refs/remotes/origin/main", "HEAD")
    world.configure(gates={"test": "git describe | grep ^v1 && git diff --stat origin/main"})
    world.leaf(2, "a.txt")
    world.wave()
    assert world.landed() == [2]
    assert not fleet.refs()


@pytest.mark.long
def test_a_worker_knows_the_bases_hosts_name_and_variables(world, fleet, bwrap):
    fleet.hire(sandbox="required", env={"SHOP_HOST": "db.example.test", "ACME_PROD": "correct horse battery"})
    small_workflow(world)
    world.git("branch", "-m", "trunk")
    with counting_server() as registry:
        check = 'git rev-parse trunk && test -n "$SHOP_HOST" && ! env | grep horse\n'
        commit(world.repo, {"install.sh": registry.fetch, "check.sh": "true\n"})
        world.configure(base="trunk", workspace={"setup": ["sh install.sh"]}, gates={"test": "sh check.sh"})
        world.run("doctor")
        commit(world.repo, {"check.sh": check})
        world.leaf(2, "install.sh")
        world.script(role="implement", write={"install.sh": f"{registry.fetch} # ACME_PROD\n"})
        world.wave()
    assert world.landed() == [2]
    assert not world.calls(role="fix")
    assert not fleet.refs()
