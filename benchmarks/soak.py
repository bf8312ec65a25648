"""One `serve` through simulated days on the local forge, with kills, outages, quotas and people.

python -m benchmarks.soak [ISSUES] [DAYS]

Every call costs $1, and a day's budget is what its issues need with no mishap, so some work spills into the next day.
A kill would reset memory, so all kills come in the first tenth of the days. One process does the rest.
"""

import argparse
import math
import sys
import time
from itertools import cycle

import psutil

from benchmarks.rig import scratch
from orchestrator.core.stored.service import SERVICE, ServiceRecord
from orchestrator.engine.journal import Journal
from orchestrator.runs.store import Store
from tests.support import quota
from tests.support.time_travel import Calendar
from tests.support.world import World, wait_until

CALLS_AN_ISSUE = 6
USAGE = {"input_tokens": 1000, "cost_usd": 1}


class Soak:
    def __init__(self, folder, budget):
        self.world, self.calendar, self.numbers = World(folder), Calendar(folder), []
        limits = {"daily_budget_usd": budget}
        self.world.configure(forge={"poll_s": 0.5}, limits=limits, agents={"default": {"backend": quota.BACKEND}})
        self.world.script(usage=USAGE)
        self.start()

    def start(self):
        self.service = self.world.start("serve", program=self.calendar.program, env=quota.ENV)

    def file(self, number, labels=("orchestrator",)):
        self.world.issue(number, f"Issue {number}", "Do it.", files=[f"f{number % 7}.txt"], labels=labels)

    def record(self, number):
        with Journal(self.world.state, write=False) as journal:
            return Store(journal, number).all().get(number)

    def troubles(self):
        with Journal(self.world.state, write=False) as journal:
            return (journal.fact(SERVICE, ServiceRecord) or ServiceRecord()).troubles

    def is_idle(self):
        with Journal(self.world.state, write=False) as journal:
            return all(journal.lock(f"epic-{number}").holder() is None for number in self.numbers)

    def day(self, numbers, mishap, *, kill):
        world, first = self.world, numbers[0]
        if mishap == "question":
            asks = {"outcome": "question", "question": "Up or down?"}
            world.script(leaf=first, role="implement", times=1, output=asks, usage=USAGE)
        if mishap == "failure":
            world.script(leaf=first, role="implement", shell="true", usage=USAGE)
        if mishap == "outage":
            world.script(exit=75, times=12, usage=None)
        if mishap == "quota":
            (world.agent / "spent").write_text("You've hit your usage limit. Try again in 2 hours.")
        self.numbers += numbers
        for number in numbers:
            self.file(number)
        if kill or mishap == "label":
            self.until(lambda: world.calls(leaf=first))
        if kill:
            self.service.kill()
            self.service.wait()
            self.start()
        elif mishap == "label":
            self.file(first, labels=())
            time.sleep(2)
            if not world.is_closed(first) and self.record(first).state != "landed":
                self.file(first)
        self.until(lambda: all(map(self.has_ended, numbers)) and self.is_idle())

    def has_ended(self, number):
        record = self.record(number)
        if record and record.question:
            answer = self.world.issues / f"{number}.comments" / "answer.md"
            if answer.parent.exists() and not answer.exists():
                answer.write_text("Down.\n")
        return record and (record.state == "failed" or self.world.is_closed(number))

    def until(self, condition):
        """Whenever all stands still for a fault, it is mended, and the clock goes to the next try."""

        def look():
            assert self.service.poll() is None, self.world.finish(self.service, code=None).text[-3000:]
            time.sleep(0.5)
            retries = [trouble.retry_at for trouble in self.troubles().values() if trouble.retry_at]
            if retries and self.is_idle() and max(retries) > self.calendar.now():
                (self.world.agent / "spent").unlink(missing_ok=True)
                self.calendar.move(max(retries) - self.calendar.now())
            return condition()

        wait_until(look, seconds=1800)

    def footprint(self):
        time.sleep(3)
        wait_until(self.is_idle)
        process = psutil.Process(self.service.pid)
        return {"MB": process.memory_info().rss / 1e6, "threads": process.num_threads(), "files": process.num_fds()}

    def landings(self, number):
        subjects = self.world.git("log", "--format=%B", f"--branches=orchestrator/epic-{number}*", "--")
        return subjects.splitlines().count(f"Orchestrator-Leaf: #{number}")

    def dearest_day(self):
        """A call that was killed before its bill counts as a whole one."""
        sql = "SELECT total(coalesce(cost_usd, 1)) FROM calls GROUP BY CAST(started / 86400 AS INT) ORDER BY 1 DESC"
        with Journal(self.world.state, write=False) as journal:
            return journal.db.value(sql)


def main(issues, days):
    a_day = math.ceil(issues / days)
    budget, early_days = a_day * CALLS_AN_ISSUE, max(2, days // 10)
    numbers = list(range(1000, 1000 + issues))
    with scratch() as folder:
        soak = Soak(folder, budget)
        try:
            began, mishaps = soak.calendar.now(), cycle(["question", "failure", "quota", "outage", "label"])
            for day, at in enumerate(range(0, issues, a_day), 1):
                soak.day(numbers[at : at + a_day], next(mishaps), kill=day <= early_days - 1)
                if day == early_days:
                    early, early_count = soak.footprint(), len(soak.numbers)
                soak.calendar.move(max(0, began + day * 86400 - soak.calendar.now()))
            late, dearest = soak.footprint(), soak.dearest_day()
            landed = [number for number in numbers if soak.landings(number) == 1 and soak.world.is_closed(number)]
            told = [n for n in numbers if n not in landed and list(soak.world.issues.glob(f"{n}.comments/failed*"))]
        finally:
            soak.world.close()
    print(f"{issues} issues: {len(landed)} landed once, and {len(told)} say why not")
    print(f"The dearest day: ${dearest:g} of ${budget}")
    for name in early:
        print(f"{name}: {early[name]:.0f} after {early_count} issues, {late[name]:.0f} at the end")
    if len(landed) + len(told) < issues or dearest > budget or any(late[name] > 1.2 * early[name] for name in early):
        sys.exit("A target is missed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("issues", type=int, nargs="?", default=500)
    parser.add_argument("days", type=int, nargs="?", default=30)
    main(**vars(parser.parse_args()))
