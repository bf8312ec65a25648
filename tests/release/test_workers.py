"""A release and today's code refuse each other over Temporal, on a real server, before any agent is paid."""

from contextlib import closing

import pytest

from orchestrator.core.version import VERSION
from tests.support.needs import need
from tests.support.small_workflow import small_workflow
from tests.support.temporal import PROGRAM, Fleet, Server
from tests.support.world import wait_until

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need(PROGRAM.exists(), "needs the Temporal server: tests/setup/conda-programs.sh")
    started = Server(tmp_path_factory.mktemp("temporal"))
    yield started
    started.kill()


@pytest.fixture
def fleet(world, server):
    small_workflow(world)
    world.leaf(2, "a.txt")
    with closing(Fleet(world, server)) as made:
        yield made


def test_todays_run_refuses_its_worker(world, release, fleet):
    fleet.hire(env=release.env)
    assert f"a worker runs orchestrator 0.1.0, and the coordinator {VERSION}" in world.wave(code=4).stderr
    assert world.calls() == []


def test_its_run_refuses_todays_worker(world, release, fleet):
    fleet.hire()
    assert f"a worker runs orchestrator {VERSION}" in release.run(world, "wave", 1, code=2).stderr
    assert world.calls() == []


def test_a_step_that_was_in_flight_at_the_upgrade_is_sent_again(world, release, fleet):
    fleet.hire(env=release.env)
    world.script(role="review", times=1, wait_for="never")
    wave = release.start(world, "wave", 1)
    wait_until(lambda: world.calls(role="review"))
    wave.kill()
    wave.wait()
    fleet.close()

    fleet.hire()
    world.wave()
    assert "refused a step" in fleet.workers[-1].log.read_text()
    assert world.landed() == [2]
    assert [call["role"] for call in world.calls()] == ["implement", "review", "review"]
