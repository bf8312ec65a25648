"""`[services]`: a fresh server for each command, and none after it."""

import asyncio
import glob
import json
import shlex
import socket
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
import pytest

from orchestrator.agents.apis.tools import Toolbox
from orchestrator.agents.call import Call
from orchestrator.core.stored.findings import Reproduction
from orchestrator.engine.executor import AgentJob
from orchestrator.gates.reproductions import ReproductionJob, run_trial
from orchestrator.gates.running import run_gates
from orchestrator.steps.site import JobSite
from tests.support.environment import CACHE, TOOLS
from tests.support.needs import need
from tests.support.repos import commit
from tests.support.world import wait_until

PYTHON = f"{sys.executable} -S"
FILES = {
    "count.py": "import os, socket\nserver = socket.create_server(('127.0.0.1', int(os.environ['PORT'])))\n"
    "for n in range(999):\n    with server.accept()[0] as client:\n        client.sendall(str(n).encode())\n",
    "ask.py": "import os, socket\n"
    "print(socket.create_connection(('127.0.0.1', int(os.environ['PORT']))).recv(9).decode())\n",
}
IS_FRESH = f'test "$({PYTHON} ask.py)" = 1'


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def counter(port, run=f"{PYTHON} count.py"):
    return {"counter": {"run": run, "ready": f"{PYTHON} ask.py", "env": {"PORT": port}}}


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def three_at_once(bench, commands):
    async def run():
        return await asyncio.gather(*(run_gates(bench.pool, bench.head, commands) for _ in range(3)))

    return [result for results in asyncio.run(run()) for result in results]


@pytest.mark.parametrize(("sandbox", "network"), [("required", False), ("required", True), ("off", False)])
def test_gates_that_run_at_once_each_get_a_fresh_server_on_one_port(bench, bwrap, port, sandbox, network):
    bench.commit(FILES)
    bench.configure(sandbox, services=counter(port), workspace={"network": network})
    results = three_at_once(bench, {"test": f"sleep 0.2; {IS_FRESH}"})
    assert [(result.passed, result.flaky) for result in results] == [(True, False)] * 3
    assert not is_listening(port)


def test_a_daemon_that_leaves_its_session_and_its_environment_ends_with_the_gate(bench, port):
    bench.commit(FILES)
    bench.configure(services=counter(port, f"setsid -f env -i PORT=$PORT {PYTHON} count.py"))
    assert [result.passed for result in bench.gates(one=IS_FRESH, two=IS_FRESH)] == [True, True]
    assert not is_listening(port)


def test_tests_never_get_a_server_that_was_there_before(bench, server):
    bench.configure(services={"web": {"run": "sleep 60", "ready": server.fetch}})

    async def run():
        async with bench.pool.borrow(bench.head, "gates") as worktree:
            return await worktree.run_with_services("echo the tests ran", 30)

    said = asyncio.run(run()).stdout
    assert "another server is in its place" in said
    assert "the tests ran" not in said


@pytest.mark.parametrize(
    ("service", "why"),
    [
        ({"run": "echo no such disk; exit 3", "ready": "false"}, "ended with status 3"),
        ({"run": "echo no such disk; sleep 60", "ready": "false", "timeout_s": 0.5}, "did not pass in time"),
        ({"run": "echo no such disk; sleep 60", "ready": "sleep 60", "timeout_s": 0.5}, "did not pass in time"),
    ],
)
def test_a_service_that_does_not_start_is_no_result_of_a_gate(bench, service, why):
    bench.configure(services={"db": service})
    [result] = bench.gates(test="true")
    assert (result.name, result.passed) == ("setup", False)
    assert why in result.output
    assert "no such disk" in result.output


def test_a_service_that_does_not_start_shows_no_fault(bench):
    bench.configure(services={"db": {"run": "echo refused; exit 1", "ready": "false"}})
    job = ReproductionJob("1", bench.head, Reproduction((), "true", "refused"), again=False)
    assert asyncio.run(run_trial(bench.pool, job)).outcome == "void"


def test_an_agent_keeps_its_shell_when_a_service_is_broken(bench):
    bench.configure(services={"db": {"run": "echo no such disk; exit 1", "ready": "false"}})

    async def run():
        async with bench.pool.borrow(bench.head, "edit") as worktree:
            return await worktree.run_with_services("echo mending é; exit 7", 30, needed=False)

    done = asyncio.run(run())
    assert done.code == 7
    assert done.stdout.endswith("no such disk\nmending é\n")


def test_each_of_an_agents_commands_gets_a_fresh_server_and_its_searches_get_none(bench, port, tmp_path):
    bench.commit(FILES)
    starts = tmp_path / "starts"
    bench.configure(services=counter(port, f"echo >>{starts}; {PYTHON} count.py"))

    async def work():
        async with AsyncExitStack() as stack:
            site = JobSite(bench.git, bench.pool, AgentJob("1", bench.head, Call("implement", "")), stack)
            await site.enter()
            tools = Toolbox(site, read_only=False, window_tokens=10_000)
            await tools.use("search", "{}")
            return [await tools.use("run", json.dumps({"command": IS_FRESH})) for _ in range(2)]

    assert asyncio.run(work()) == ["Exit status 0."] * 2
    assert starts.read_text() == "\n\n"


@pytest.mark.long
def test_sandbox_runtime_gives_a_gate_its_services_too(bench, bwrap, port, monkeypatch):
    srt = CACHE / "sandbox-runtime/node_modules/.bin/srt"
    need(srt.exists() and {"node", "socat"} <= TOOLS.keys(), "needs socat and tests/setup/sandbox-runtime.sh")
    # Its scan with ripgrep finds nothing.
    (Path.home() / "bin/rg").symlink_to("/bin/false")
    monkeypatch.setattr("orchestrator.sandbox.containment.require_sandbox", lambda project: str(srt))
    bench.commit(FILES)
    bench.configure("required", services=counter(port))
    with socket.create_server(("127.0.0.1", port)):
        [result] = bench.gates(test=IS_FRESH)
    assert result.passed, result.output


def test_a_service_that_does_not_start_stops_the_run_before_any_agent(world):
    world.leaf(2, "a.txt")
    world.configure(services={"db": {"run": "echo no such disk; exit 1", "ready": "false"}})
    assert "no such disk" in world.wave(code=4).stderr
    assert world.calls() == []


def test_a_kill_leaves_no_server(world, port):
    commit(world.repo, FILES)
    world.leaf(2, "a.txt")
    started = world.folder / "started"
    world.configure(
        services=counter(port), gates={"test": f"echo $$ >{started}.new; mv {started}.new {started}; sleep 600"}
    )
    wave = world.start("wave", "epic-1")
    wait_until(started.exists)
    assert is_listening(port)
    wave.kill()
    wait_until(lambda: not is_listening(port), 20)
    wait_until(lambda: not psutil.pid_exists(int(started.read_text())), 20)


@pytest.mark.long
@pytest.mark.parametrize("sandbox", ["required", "off"])
def test_postgresql_starts_empty_for_each_gate_whoever_we_are(bench, bwrap, port, sandbox):
    folders = glob.glob("/usr/lib/postgresql/*/bin")
    need(folders, "needs PostgreSQL")
    env = {"PGPORT": port, "PGHOST": "127.0.0.1", "PGUSER": "postgres"}
    programs = shlex.quote(folders[0])
    run = f'{programs}/initdb -U postgres -A trust -N "$SERVICE_DIR" && {programs}/postgres -F -D "$SERVICE_DIR" -k ""'
    bench.configure(sandbox, services={"db": {"run": run, "ready": f"{programs}/pg_isready", "env": env}})
    create = f"{programs}/psql -c 'create table only_once (n int)'"
    results = bench.gates(one=create, two=create)
    assert [result.output.strip() for result in results] == ["CREATE TABLE"] * 2
    assert not is_listening(port)
