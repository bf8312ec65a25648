"""A rate limit only slows a run. The real loop, tries and shared pause run on a simulated clock."""

import asyncio
import random
import selectors
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from orchestrator.agents import catalog, pause
from orchestrator.agents.apis.api import Api
from orchestrator.agents.apis.conversation import ToolCall, Turn
from orchestrator.agents.apis.loop import ToolLoop
from orchestrator.agents.call import Call
from orchestrator.agents.failures import Failure, Kind, from_vendor
from orchestrator.agents.team import Team
from orchestrator.core.errors import Paused
from orchestrator.core.settings import AgentSettings, Project, Settings
from orchestrator.core.usage import Usage


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now = 0.0
        loop = self

        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                loop.now += timeout or 0
                return super().select(0)

        super().__init__(Selector())

    def time(self):
        return self.now


class Bucket(ToolLoop, Api):
    """Tokens a minute. A prompt grows by 3,000 tokens a turn."""

    def __init__(self, a_minute, names_wait=True):
        self.size = self.left = a_minute
        self.names_wait, self.at, self.served = names_wait, 0.0, []

    def api(self, agent):
        return self

    async def respond(self, job, request):
        now, turn = asyncio.get_running_loop().time(), len(request.turns)
        tokens = job.call.context["tokens"] + 3000 * turn
        self.left, self.at = min(self.size, self.left + (now - self.at) * self.size / 60), now
        if tokens > self.left + 1e-6:
            raise Failure(Kind.RATE_LIMIT, "tokens a minute", (tokens - self.left) * 60 / self.size * self.names_wait)
        self.left -= tokens
        self.served.append(tokens)
        await asyncio.sleep(random.uniform(3, 15))
        job.bill(Usage(tokens, 100, cost_usd=0))
        if turn < job.call.context["turns"]:
            return Turn("", [ToolCall(f"call-{turn}", "none", "{}")])
        return Turn('{"holds": true, "reason": "It does."}')


class Idle:
    """A site, a meter and a record that keep nothing."""

    path = Path()
    log = save = load = add = staticmethod(lambda *_: None)

    async def illegal_edits(self):
        return []

    extend = illegal_edits
    has_copy = False

    @asynccontextmanager
    async def open(self, backend, model):
        yield self


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    def run(bucket, play):
        """`play` gets a function that makes one call of so many tokens and turns."""
        settings = Settings(agents={"default": AgentSettings("openai", "gpt-6.2-sol")})
        team, idle = Team(Project(tmp_path, settings, tmp_path / "orchestrator.toml", tmp_path)), Idle()

        def ask(tokens, turns):
            call = Call("verify", str(random.random()), context={"tokens": tokens, "turns": turns})
            return team.ask(call, idle, idle, idle)

        async def at_once(function, *arguments):
            return function(*arguments)

        random.seed(1)
        with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
            monkeypatch.setattr(pause, "monotonic", runner.get_loop().time)
            monkeypatch.setattr(asyncio, "to_thread", at_once)
            monkeypatch.setattr(catalog, "load", lambda name: bucket)
            runner.run(play(ask))
            return runner.get_loop().time()

    return run


@pytest.mark.parametrize("a_minute", [200_000, 500_000])
def test_every_leaf_is_done_in_little_more_than_the_time_that_the_limit_allows(simulate, a_minute):
    async def lane(ask):
        for _ in range(2):
            await ask(10_000, 40)
            await asyncio.gather(*(ask(10_000, 6) for _ in range(5)))

    async def play(ask):
        await asyncio.gather(*(lane(ask) for _ in range(3)))

    seconds = simulate(bucket := Bucket(a_minute), play)
    assert len(bucket.served) == 6 * (41 + 5 * 7)
    assert seconds < 1.15 * 60 * sum(bucket.served) / a_minute


@pytest.mark.parametrize("names_wait", [True, False])
def test_a_large_request_is_not_starved_by_small_ones(simulate, names_wait):
    async def small(ask):
        for _ in range(30):
            await ask(20_000, 0)

    async def large(ask):
        await asyncio.sleep(30)
        await ask(95_000, 0)

    async def play(ask):
        await asyncio.gather(large(ask), *(small(ask) for _ in range(3)))

    simulate(bucket := Bucket(100_000, names_wait), play)
    assert bucket.served.index(95_000) < (15 if names_wait else 91)


def test_a_limit_that_never_lifts_pauses_the_run_after_more_than_an_hour(simulate):
    async def play(ask):
        with pytest.raises(Paused, match="answered no call"):
            await ask(101, 0)

    assert simulate(Bucket(100), play) > 3600


@pytest.mark.parametrize(
    ("said", "kind", "wait_s"),
    [
        ("You exceeded your current quota. Please retry in 41.5s.", Kind.RATE_LIMIT, 41.5),
        ("You exceeded your current quota. RequestsPerMinutePerProject {'retryDelay': '7s'}", Kind.RATE_LIMIT, 7),
        ("Rate limit reached on tokens per min (TPM). Please try again in 1m30s.", Kind.RATE_LIMIT, 90),
        ("Rate limit reached. Please try again in 250ms.", Kind.RATE_LIMIT, 0.25),
        ("Exceeded token rate limit of your tier. Please retry after 6 seconds.", Kind.RATE_LIMIT, 6),
        ("You exceeded your current quota. RequestsPerDayPerProject {'retryDelay': '7s'}", Kind.QUOTA, 7),
        ("You exceeded your current quota, please check your plan. insufficient_quota", Kind.QUOTA, 0),
        ("Request too large for gpt-5.5 on tokens per min (TPM): Limit 30000, Requested 50000.", Kind.QUOTA, 0),
    ],
)
def test_a_limit_of_a_minute_is_told_from_one_that_no_wait_lifts(said, kind, wait_s):
    failure = from_vendor(429, said)
    assert (failure.kind, failure.retry_after_s) == (kind, wait_s)
