import asyncio

import psutil

from orchestrator.gates.running import run_gates
from orchestrator.workspace.worktrees import Worktrees


def verdicts(results):
    return [(result.name, result.passed, result.flaky) for result in results]


def living(pids):
    found = [process for process in psutil.process_iter(["status"]) if str(process.pid) in pids]
    return [process for process in found if process.info["status"] != psutil.STATUS_ZOMBIE]


def test_gates_run_in_order_and_stop_at_the_first_red(bench):
    results = bench.gates(build="touch out", test="cat out; echo why >&2; false", late="true")
    assert verdicts(results) == [("build", True, False), ("test", False, False)]
    assert results[1].output == "why\n"


def test_a_gate_that_passes_the_second_time_is_flaky_and_still_sees_earlier_builds(bench, tmp_path):
    once = f"echo spoiled > out; ! mkdir {tmp_path}/seen"
    results = bench.gates(build="echo built > out", test=f"grep built out && {{ {once}; }}")
    assert verdicts(results) == [("build", True, False), ("test", True, True)]


def test_a_red_run_cannot_turn_its_rerun_green(bench):
    for command in ("! mkdir x.log", "grep 2 a.txt || { echo 2 > a.txt; false; }"):
        assert verdicts(bench.gates(test=command)) == [("test", False, False)]


def test_a_gate_sees_neither_an_earlier_gates_edits_nor_anyones_leftovers(bench):
    assert not bench.gates(format="echo fixed > a.txt", test="grep fixed a.txt")[1].passed
    bench.edit("touch x.log")
    bench.gates(earlier_leaf="touch x.log")
    assert not bench.gates(test="test -e x.log")[0].passed


def test_a_hung_gates_whole_tree_is_ended(bench, tmp_path):
    bench.configure(limits={"gate_timeout_s": 0.4})
    note = f"echo $! >> {tmp_path}/pids"
    [result] = bench.gates(hung=f"trap '' TERM; setsid sleep 60 & {note}; env -i sleep 60 & {note}; wait")
    pids = (tmp_path / "pids").read_text().split()
    assert not result.passed and "gate_timeout_s" in result.output
    assert pids and living(pids) == []


def test_cancelling_ends_the_gate_and_frees_its_slot(bench):
    pids = []

    async def scenario():
        def cancel(line):
            pids.append(line)
            task.cancel()

        task = asyncio.create_task(run_gates(bench.pool, bench.head, {"slow": "sleep 60 & echo $!; wait"}, cancel))
        await asyncio.wait([task])

    asyncio.run(scenario())
    assert (len(pids), living(pids), len(bench.pool.idle())) == (1, [], 1)


def test_suites_take_turns_across_pools(bench, tmp_path):
    bench.configure(limits={"gates_at_once": 1})
    gate = {"port": f"echo in >> {tmp_path}/log; sleep 0.15; echo out >> {tmp_path}/log"}

    async def scenario():
        await asyncio.gather(*(run_gates(Worktrees(bench.project, bench.git), "main", gate) for _ in range(2)))

    asyncio.run(scenario())
    assert (tmp_path / "log").read_text().split() == ["in", "out", "in", "out"]


def test_a_flood_of_output_keeps_its_head_and_tail(bench):
    output = bench.gates(loud="echo first; yes | head -c 3000000; echo last")[0].output
    assert output.startswith("first") and output.endswith("last\n") and len(output) < 100_000


def test_a_gate_that_only_speaks_of_a_full_disk_is_red(bench):
    assert not bench.gates(test="echo No space left on device; false")[0].passed


def test_commands_get_no_credential_but_those_passed(bench, monkeypatch):
    secrets = {
        "GITHUB_TOKEN": "dummy-forge-token",
        "ALIAS": "Bearer dummy-forge-token",
        "ANTHROPIC_API_KEY": "dummy-model-key",
        "VENDOR": "dummy-vendor-key",
        "SSH_AUTH_SOCK": "dummy-socket",
        "GIT_INDEX_FILE": str(bench.state / "dummy-index"),
    }
    bench.configure(
        workspace={"pass_env": ["DB_PASSWORD", "GITHUB_TOKEN"]}, agents={"default": {"api_key_env": "VENDOR"}}
    )
    for name, value in (secrets | {"DB_PASSWORD": "for-the-tests"}).items():
        monkeypatch.setenv(name, value)
    output = bench.gates(look="env")[0].output
    assert "for-the-tests" in output and "dummy-" not in output
