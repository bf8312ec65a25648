"""Whole runs through the command line, on the real SDKs against the scripted server."""

import pytest

from benchmarks import caching
from tests.support.models import ModelServer, in_order
from tests.support.models.agents import CLAUDE, KEY, agent_settings
from tests.support.models.crew import crew, role_of
from tests.support.models.script import OVERLOADED, no_credit
from tests.support.repos import git
from tests.support.world import wait_until


@pytest.fixture
def server(world, monkeypatch):
    with ModelServer(crew(), key=KEY) as made:
        for name, value in (made.as_proxy | {"MODEL_KEY": KEY}).items():
            monkeypatch.setenv(name, value)
        world.configure(agents={"default": {"command": None} | agent_settings("openai", made.url)})
        world.leaf(2, "leaf_2.py")
        yield made


def test_roles_mix_vendors_and_every_token_is_accounted_for(world, server):
    # This model writes to the cache for nothing, so its prompts count as plain input.
    skeptic = agent_settings("openai", server.url) | {"model": "gpt-5.5"}
    world.configure(agents={"default": {"api": None} | agent_settings("anthropic", server.url), "skeptic": skeptic})
    server.script = crew(doubted=[2])
    world.wave()

    assert world.read("leaf_2.py") == "# Leaf 2"
    assert {(role_of(request), request.wire, request.model) for request in server.requests} == {
        ("implementer", "messages", CLAUDE),
        ("reviewer", "messages", CLAUDE),
        ("skeptic", "responses", "gpt-5.5"),
    }
    status, bills = world.status(), [request.bill for request in server.requests]
    kinds = {"input": "plain", "output": "output", "cache_read": "read", "cache_write": "written"}
    for ours, theirs in kinds.items():
        assert status[f"{ours}_tokens"] == sum(getattr(bill, theirs) for bill in bills) > 0
    calls = {role: spent["agent_calls"] for role, spent in status["roles"].items()}
    assert calls == {"implement": 1, "review": 5, "skeptic": 2}
    assert len(status["lenses"]) == 5
    assert status["cost_usd"] == pytest.approx(sum(spent["cost_usd"] for spent in status["roles"].values()))
    assert not [path for path in world.state.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.long
def test_the_demo_runs_on_a_model_and_its_lenses_share_the_cache(world, server):
    server.script = caching.script()
    options = ["--backend", "anthropic", "--model", CLAUDE, "--base-url", server.url, "--budget", 50]
    done = world.run("demo", *options, "--dir", world.folder / "demo", env={"ANTHROPIC_API_KEY": KEY})

    assert "scripted" not in done.stdout
    landed = git(world.folder / "demo/shop", "diff", "--name-only", "main", "orchestrator/epic-1")
    assert landed.split() == [f"leaf_{leaf}.py" for leaf in range(2, 10)]
    assert max(caching.shares(server.requests).values()) <= caching.TARGET


def test_a_storm_of_529s_at_start_up_loses_no_leaf(world, server):
    for leaf in (3, 4):
        world.leaf(leaf, f"leaf_{leaf}.py")
    world.configure(limits={"retry_wait_s": 0.05})
    server.script = in_order(*[OVERLOADED] * 8, crew())
    world.wave()

    assert sorted(world.landed()) == [2, 3, 4]
    assert world.status()["agent_calls"] == 8 + 3 * 6


@pytest.mark.long
def test_a_bad_key_a_spent_quota_and_an_outage_pause_the_run_and_fail_no_leaf(world, server):
    world.leaf(3, "leaf_3.py")
    play = crew()

    def paused(cause, **options):
        assert cause in world.wave(code=4, **options).stderr
        assert set(world.states().values()) == {"waiting"}

    paused("not authenticated", env={"MODEL_KEY": "another-dummy-key"})
    server.script = lambda request: no_credit(request) if role_of(request) == "reviewer" else play(request)
    paused("out of quota")
    server.script = lambda request: OVERLOADED
    paused("turned away every agent")
    server.script = play
    world.wave()
    assert sorted(world.landed()) == [2, 3]


def test_a_killed_run_resumes_after_the_last_finished_turn(world, server):
    play = crew()
    server.script = in_order(play, lambda request: play(request).but(breaks="stalls"), play)
    killed = world.start("wave", 1)
    wait_until(lambda: len(server.requests) == 2)
    killed.kill()
    killed.wait()
    world.wave()

    assert world.read("leaf_2.py") == "# Leaf 2"
    assert server.requests[2].body == server.requests[1].body
    assert len(server.requests) == 3 + 5


def test_without_a_price_a_token_budget_holds_and_a_dollar_budget_shows_the_two_lines(world, server):
    world.configure(agents={"default": {"model": "house-model"}}, limits={"budget_tokens": 2000})
    assert "budget_tokens" in world.wave(code=4).stderr
    assert len(server.requests) == 1  # Between the implementer's two turns.
    assert world.status()["cost_usd"] is None

    world.configure(limits={"budget_tokens": None})
    said = world.wave("--budget", 5, code=2).stderr
    assert len(server.requests) == 1

    with (world.repo / "orchestrator.toml").open("a") as settings:
        settings.write(said[said.index("[prices]") :])
    world.wave("--budget", 5)
    assert len(server.requests) == 2 + 5
    assert world.status()["roles"]["review"]["cost_usd"] > 0
