"""What an idle `serve` costs, and how many polls it takes to act. On the GitHub stand-in.

python -m benchmarks.serving [OPEN_ISSUES] [WAITING_LEAVES]

Half of the leaves wait for an answer, and half for CI and an approval.
It polls every 2 s here. An hour is scaled to the default `poll_s`, with six looks at a waiting run added, as measured.
"""

import argparse
import re
import sys

import psutil

from benchmarks.rig import scratch
from orchestrator.core.settings import ForgeSettings
from orchestrator.engine.journal import Journal
from tests.support.github import GitHubWorld
from tests.support.world import wait_until

POLL_S, IDLE_POLLS, LOOKS_AN_HOUR, LIMIT = 2, 5, 6, 5000
POLLS_AN_HOUR = 3600 / ForgeSettings().poll_s
# Each of the service's polls has one such request, and so has each look of an open run.
FEED = "/issues/events"


def is_of_a_run(request):
    return "...Either" in str(request.body)


class Watch:
    def __init__(self, world, service, numbers):
        self.world, self.process, self.numbers = world, psutil.Process(service.pid), numbers
        self.log = service.log.with_suffix(".out")

    def is_open(self, number):
        with Journal(self.world.state, write=False) as journal:
            return journal.lock(f"epic-{number}").holder() is not None

    def settle(self):
        """Until three polls in a row have opened no run."""

        def is_quiet():
            at = len(self.requests())
            self.wait_polls(3)
            return not any(map(is_of_a_run, self.requests()[at:]))

        wait_until(lambda: is_quiet() and not any(map(self.is_open, self.numbers)), seconds=3600)

    def wait_polls(self, count):
        at = len(self.requests())
        wait_until(lambda: sum(FEED in request.path for request in self.requests()[at:]) >= count, seconds=600)

    def requests(self):
        """Those that got 304 too."""
        return [request for request in list(self.world.server.requests) if not request.name.startswith("git/")]

    def used(self):
        requests = self.requests()
        return {
            "polls": sum(FEED in request.path for request in requests),
            "REST": sum(not request.points and not request.unchanged for request in requests),
            "points": sum(request.points for request in requests),
            "cpu": sum(self.process.cpu_times()[:4]),
            "calls": len(self.world.calls()),
        }

    def cost(self, action):
        before = self.used()
        action()
        return {name: amount - before[name] for name, amount in self.used().items()}

    def polls_until_run(self, number, action):
        """The polls that begin between a person's action and the first read of the run that it opens."""
        self.settle()
        at = len(self.requests())
        action()
        wait_until(lambda: self.is_open(number))
        requests = self.requests()[at:]
        first = next(n for n, request in enumerate(requests) if is_of_a_run(request))
        return sum(FEED in request.path for request in requests[:first])


def main(open_issues, waiting_leaves):
    with scratch() as folder:
        world = GitHubWorld(folder)
        try:
            polls, idle, look = measure(world, open_issues, waiting_leaves)
        finally:
            world.close()
    hour = {name: idle[name] / idle["polls"] * POLLS_AN_HOUR + look[name] * LOOKS_AN_HOUR for name in idle}
    print("Polls until the run is opened:", ", ".join(f"{name} {count}" for name, count in polls.items()))
    print(f"An idle hour: {hour['calls']:.0f} agent calls, {hour['cpu'] / 3600:.2%} of a core,", end=" ")
    print(f"{hour['REST']:.0f} REST requests and {hour['points']:.0f} GraphQL points, each of {LIMIT}")
    is_cheap = not hour["calls"] and hour["cpu"] <= 36 and max(hour["REST"], hour["points"]) <= LIMIT / 10
    if not is_cheap or max(polls.values()) > 2:
        sys.exit("A target is missed.")


def measure(world, open_issues, waiting_leaves):
    hub, waiting = world.hub, list(range(2, waiting_leaves + 2))
    new = waiting[-1] + 1
    world.configure(forge={"poll_s": POLL_S}, limits={"daily_budget_usd": 100})
    hub.protect(approvals=1)
    hub.job("test", takes=10**6)
    asking = waiting[: waiting_leaves // 2]
    for number in range(2, open_issues + 2):
        labels = ["orchestrator"] if number in waiting else []
        world.issue(number, f"Issue {number}", "Do it.", files=[f"f{number}.txt"], labels=labels)
    for number in asking:
        world.script(role="implement", leaf=number, times=1, output={"outcome": "question", "question": "Up or down?"})
    watch = Watch(world, world.start("serve"), [*waiting, new])
    wait_until(lambda: len(re.findall(r"#\d+ +(?:held|ready)", watch.log.read_text())) >= waiting_leaves, seconds=3600)
    watch.settle()
    idle = watch.cost(lambda: watch.wait_polls(IDLE_POLLS))

    def touch():
        hub.comment(waiting[-1], "Any news?", author="stranger")
        wait_until(lambda: watch.is_open(waiting[-1]))
        wait_until(lambda: not watch.is_open(waiting[-1]))

    look = watch.cost(touch)
    polls = {
        "label": watch.polls_until_run(new, lambda: hub.posts[new].labels.append("orchestrator")),
        "answer": watch.polls_until_run(2, lambda: hub.comment(2, "Down.")),
    }
    wait_until(lambda: world.pull(2) and not watch.is_open(2))

    def end_ci():
        hub.runs[world.pull(2).tip][-1].conclusion = "success"

    polls["end of CI"] = watch.polls_until_run(2, end_ci)
    polls["approval"] = watch.polls_until_run(2, lambda: hub.review(world.pull(2)))
    wait_until(lambda: world.is_closed(2))
    return polls, idle, look


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("open_issues", type=int, nargs="?", default=1000)
    parser.add_argument("waiting_leaves", type=int, nargs="?", default=50)
    main(**vars(parser.parse_args()))
