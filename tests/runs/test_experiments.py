"""Blame by experiment: another leaf, a run alone, a second run. No word in an output decides."""

import asyncio
from pathlib import Path

import pytest

from orchestrator.gates.running import run_gates
from tests.support.small_workflow import small_workflow


@pytest.fixture
def three(world):
    small_workflow(world, gate_fixes=1, repairs=1)
    world.configure(limits={"lanes": 1})
    for number in (2, 3, 4):
        world.leaf(number, f"{number}.sh")
    return world


def paid(world, role):
    return [call["leaf"] for call in world.calls(role=role)]


def install(program):
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)


@pytest.mark.parametrize("section", ["gates", pytest.param("after_edit", marks=pytest.mark.long)])
def test_a_command_that_fails_two_leaves_alike_fails_neither_and_the_same_command_carries_on(three, section):
    linter = three.folder / "linter"
    three.configure(**{section: {"lint": f"for f in $(ls *.sh 2>/dev/null); do echo $f; {linter} $f || exit; done"}})
    assert "#2 and #3 met the same failure" in three.wave(code=4).stderr
    assert set(three.states().values()) == {"waiting"}
    assert paid(three, "implement") == [2, 3]

    install(linter)
    three.wave()
    assert paid(three, "implement") == [2, 3, 4]
    assert paid(three, "fix") == [2]
    assert three.rows()[2]["flaky"] == []


@pytest.mark.long
def test_of_leaves_that_are_red_alike_at_once_only_one_pays_for_a_fix(three):
    three.configure(gates={"lint": "! ls *.sh >/dev/null 2>&1 || { echo no licence; false; }"}, limits={"lanes": 3})
    for _ in range(2):
        assert "met the same failure" in three.wave(code=4).stderr
        assert set(three.states().values()) == {"waiting"}
        assert len(paid(three, "fix")) == 1


@pytest.mark.long
def test_leaves_that_are_red_alike_each_get_their_fix_if_that_helps(three):
    three.configure(gates={"lint": "! grep -qs TODO *.sh || { echo unfinished; false; }"}, limits={"lanes": 3})
    for number in (2, 3, 4):
        three.script(role="implement", leaf=number, write={f"{number}.sh": "TODO\n"})
        three.script(role="fix", leaf=number, write={f"{number}.sh": "true\n"})
    three.wave()
    assert sorted(paid(three, "fix")) == [2, 3, 4]


@pytest.mark.long
@pytest.mark.parametrize("gate", ["! grep -l leaf *.sh 2>/dev/null", "! grep -qs leaf *.sh"], ids=["differ", "bare"])
def test_leaves_that_are_red_in_their_own_way_each_fail(three, gate):
    three.configure(gates={"test": gate})
    three.wave(code=1)
    assert set(three.states().values()) == {"failed"}


def test_an_agent_program_that_cannot_start_fails_no_leaf(three):
    three.script(role="implement", shell="echo cannot read the configuration", exit=1, times=6)
    assert "cannot read the configuration" in three.wave(code=4).stderr
    assert set(three.states().values()) == {"waiting"}


def test_a_formatter_that_exits_1_for_its_edits_has_done_its_job(world):
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.configure(after_edit={"trim": "grep -q ' $' a.txt || exit 0; sed -i 's/ *$//' a.txt; exit 1"})
    world.script(role="implement", write={"a.txt": "new   \nend\n"})
    world.wave()
    assert world.read("a.txt") == "new\nend"
    assert not world.calls(role="fix")


def test_a_suite_that_asks_to_be_alone_has_no_company(bench, tmp_path):
    log = tmp_path / "log"
    meet = {"meet": f"echo in >> {log}; until test $(wc -l < {log}) -ge 2; do sleep 0.02; done; echo out >> {log}"}

    async def scenario():
        together = [asyncio.create_task(run_gates(bench.pool, "main", meet)) for _ in range(2)]
        while not log.exists() or log.read_text().count("in") < 2:
            await asyncio.sleep(0.02)
        alone = await run_gates(bench.pool, "main", {"last": f"echo alone >> {log}"}, alone=True)
        return [*await asyncio.gather(*together), alone]

    assert [result.had_company for [result] in asyncio.run(scenario())] == [True, True, False]
    assert log.read_text().split() == ["in", "in", "out", "out", "alone"]


@pytest.mark.long
@pytest.mark.parametrize("when", ["always", "landing"])
def test_suites_that_fail_each_other_cost_no_fix(three, when):
    port, refused = three.folder / "port", three.folder / "refused"
    # The first to take the port holds it until another has been turned away twice. A kill frees it too.
    gate = f"""ls *.sh || exit 0
        exec 9> {port}; flock -n 9 || {{ echo the port is taken | tee -a {refused}; exit 1; }}
        until test $(cat {refused} | wc -l) -ge 2; do sleep 0.05; done"""
    three.configure(gates={"port": {"run": gate, "when": when}}, limits={"lanes": 3})
    three.wave()
    assert not three.calls(role="fix")


@pytest.mark.long
def test_a_landing_gate_that_fails_two_leaves_on_their_own_trees_fails_neither(three):
    linter = three.folder / "linter"
    three.configure(gates={"late": {"run": f"! ls *.sh || {linter}", "when": "landing"}})
    assert "met the same failure" in three.wave(code=4).stderr
    assert "failed" not in three.states().values()

    install(linter)
    three.wave()


@pytest.mark.long
def test_trees_that_are_red_only_when_merged_are_clashes_however_alike(three):
    gate = "test $(ls *.sh | wc -l) -lt 2 || { echo too many; false; }"
    three.configure(gates={"late": {"run": gate, "when": "landing"}})
    three.wave("--no-merge")
    three.wave(code=1)
    assert three.states() == {2: "landed", 3: "failed", 4: "failed"}


@pytest.mark.parametrize("words", ["request req_$(mktemp -u XXXXXXXXXXXX)", "issue #{leaf}"])
def test_an_agent_programs_failure_is_the_same_whatever_id_it_names(world, words):
    for leaf in (2, 3):
        world.leaf(leaf, f"{leaf}.txt")
        world.script(role="implement", leaf=leaf, shell=f'echo "no licence for {words.format(leaf=leaf)}"', exit=1)
    assert "met the same failure" in world.wave(code=4).stderr
    assert set(world.states().values()) == {"waiting"}


def test_a_red_leaf_shows_its_own_run_and_not_the_bases_with_no_colour_codes(world):
    world.leaf(2, "a.txt")
    world.configure(gates={"test": r"if grep -q leaf a.txt; then printf 'is \033[31m%s\033[0m' red; false; fi"})
    world.wave(code=1)
    row = world.rows()[2]
    assert "is red" in row["reason"].splitlines()
    assert "is red" in world.calls(role="fix")[0]["prompt"].splitlines()
    assert "is red" in Path(row["transcript"]).read_text().replace("gate `test` is red", "")
