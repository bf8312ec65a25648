"""After any end, the same command carries on."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.repos import write
from tests.support.world import wait_until


@pytest.fixture(autouse=True)
def leaves(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2])


def stalled(world, **rule):
    """A wave, once the agent that this rule names is at work."""
    world.script(**rule, times=1, wait_for="never")
    wave = world.start("wave", 1)
    return wave, wait_until(lambda: world.calls(**rule))[0]


def kill(process):
    process.kill()
    process.wait()


def lives(call):
    return psutil.pid_exists(call["pid"]) and psutil.Process(call["pid"]).status() != psutil.STATUS_ZOMBIE


def test_after_a_kill_only_the_unfinished_step_is_paid_again_and_its_orphan_is_ended(world):
    wave, orphan = stalled(world, role="implement", leaf=3)
    assert world.states() == {2: "landed", 3: "running"}
    kill(wave)
    assert world.states() == {2: "landed", 3: "waiting"} and world.status()["runner"] is None and lives(orphan)
    world.wave()
    assert not lives(orphan) and world.landed() == [2, 3] and world.read("b.txt") == "b\n# leaf 3"
    assert len(world.calls()) == world.status()["agent_calls"] == 6 + 6 + 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_agents_within_seconds_and_says_how_to_resume(world, number):
    wave, agent = stalled(world, role="review", lens="rules")
    began = time.monotonic()
    os.killpg(wave.pid, number)
    assert "again to resume" in world.finish(wave, code=130).stderr
    assert time.monotonic() - began < 10 and not lives(agent)
    world.wave()
    assert len(world.calls(role="implement")) == 2


def test_deleted_worktrees_and_stale_locks_of_ours_are_rebuilt(world):
    kill(stalled(world, role="review", lens="rules")[0])
    for slot in world.state.glob("worktrees/[a-z]*-[0-9]"):
        shutil.rmtree(slot)
    for notes in world.state.glob("worktrees/.slots/*/"):
        (notes / "index.lock").touch()
    world.git("gc", "--prune=now", "--quiet")
    write(world.repo, {f".git/refs/heads/{world.target}.lock": ""})
    world.wave()
    assert world.landed() == [2, 3] and len(world.calls(role="implement")) == 2


def test_a_second_wave_is_refused_with_the_holders_process_id(world):
    wave, _ = stalled(world, role="implement")
    assert str(wave.pid) in world.wave(code=3).stderr


def test_two_epics_respect_each_others_files(world):
    world.issue(10, "Another epic")
    world.leaf(11, "a.txt", parent=10)
    world.leaf(12, "c.txt", parent=10)
    world.script(role="implement", leaf=2, wait_for="go")
    first = world.start("wave", 1)
    wait_until(lambda: world.calls(leaf=2))
    second = world.start("wave", 10)
    wait_until(lambda: world.is_closed(12))
    assert not world.calls(leaf=11)
    world.release("go")
    world.finish(first)
    world.finish(second)
    assert world.is_closed(1) and world.is_closed(10)


def test_without_its_state_a_run_rebuilds_from_git_and_keeps_the_branchs_work(world):
    kill(stalled(world, role="review", leaf=3, lens="rules")[0])
    world.release("never")
    wait_until(lambda: not any(map(lives, world.calls())))
    shutil.rmtree(world.state)
    assert world.states() == {2: "landed", 3: "waiting"}
    world.wave()
    assert world.landed() == [2, 3] and len(world.calls(role="implement")) == 2 and world.is_closed(2)


def test_new_wording_and_a_new_model_pay_for_nothing_again(world):
    world.wave("--no-merge")
    with closing(sqlite3.connect(world.state / "journal.sqlite")) as journal, journal:
        journal.execute("DELETE FROM leaves")
    world.configure(agents={"default": {"model": "newer"}})
    (world.repo / ".orchestrator/prompts").mkdir()
    (world.repo / ".orchestrator/prompts/contract.md").write_text("Think.")
    world.wave()
    assert len(world.calls(leaf=2)) == 6


def test_the_budget_pauses_the_run_with_its_work_kept(world):
    assert "budget" in world.wave("--budget", 0.08, code=4).stderr
    assert 0.07 <= world.status()["cost_usd"] <= 0.08 and "failed" not in world.states().values()
    world.wave("--budget", 0.08, code=4)
    world.wave("--budget", 1)
    assert len(world.calls()) == 12


@pytest.mark.usefixtures("bwrap")
@pytest.mark.parametrize("filler", [{"role": "implement"}, {"role": "review", "lens": "rules"}])
def test_a_full_disk_pauses_the_run_and_fails_no_leaf(world, filler):
    """The state folder is a small file system in a mount namespace, which lasts for both waves."""
    world.state.mkdir()
    world.script(**filler, leaf=3, times=1, shell=f"cat /dev/zero > {world.state}/filler")
    wave = f"{sys.executable} -m orchestrator wave 1"
    script = f"{wave}; echo exit $?; rm {world.state}/filler; {wave}"
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(2**24), "--tmpfs", world.state]
    done = subprocess.run([*small, "sh", "-c", script], cwd=world.repo, capture_output=True, text=True)
    assert "exit 4" in done.stdout and "Traceback" not in done.stderr and done.returncode == 0, done
    assert world.landed() == [2, 3] and len(world.calls(leaf=2)) == 6


def newer(path):
    with closing(sqlite3.connect(path)) as journal:
        journal.execute("PRAGMA user_version = 99")


def overwritten(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [(newer, "format 99"), (overwritten, "damaged"), (lambda path: Path(path).write_bytes(b""), "damaged")],
)
def test_a_damaged_or_newer_journal_fails_closed_and_is_left_as_it_is(world, spoil, said):
    world.wave("--no-merge")
    path = world.state / "journal.sqlite"
    with closing(sqlite3.connect(path)) as journal:
        journal.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    spoil(path)
    before = path.read_bytes()
    for command in ("wave", "status"):
        assert said in world.run(command, 1, code=3).stderr
    assert path.read_bytes() == before and not world.landed()
