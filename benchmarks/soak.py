"""One `serve` through simulated days on the local forge, with kills, outages, quotas and people.

python -m benchmarks.soak [ISSUES] [DAYS]

Every call costs $1, and a day's budget is what its issues need with no mishap, so some work spills into the next day.
A kill would reset memory, so all kills come in the first tenth of the days. One process does the rest.
"""

import argparse
import math
import sys
import time
from collections import Counter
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
        self.began = self.calendar.now()
        limits = {"daily_budget_usd": budget}
        self.world.configure(forge={"poll_s": 1}, limits=limits, agents={"default": {"backend": quota.BACKEND}})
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
            return not any(journal.lock(f"epic-{number}").holder() for number in reversed(self.numbers))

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
            self.until(lambda: (record := self.record(first)) and record.stage)
        if kill:
            self.service.kill()
            self.service.wait()
            self.start()
        elif mishap == "label":
            self.file(first, labels=())
            time.sleep(2)
            if not world.is_closed(first) and self.record(first).state != "landed":
                self.file(first)
        left = list(numbers)

        def have_ended():
            while left and self.has_ended(left[0]):
                left.pop(0)
            return not left and self.is_idle()

        self.until(have_ended)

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
            time.sleep(1)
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

    def outcomes(self):
        """How many issues have landed once, and how many others say why not."""
        lines = Counter(self.world.git("log", "--format=%B", "--branches=orchestrator/epic-*", "--").splitlines())
        landed = {n for n in self.numbers if lines[f"Orchestrator-Leaf: #{n}"] == 1 and self.world.is_closed(n)}
        told = [n for n in self.numbers if n not in landed and list(self.world.issues.glob(f"{n}.comments/failed*"))]
        return len(landed), len(told)

    def paid_twice(self):
        sql = "SELECT count(*) FROM (SELECT 1 FROM calls WHERE status = 'answered' GROUP BY step HAVING count(*) > 1)"
        with Journal(self.world.state, write=False) as journal:
            return journal.db.value(sql)

    def report(self):
        process, (landed, told) = psutil.Process(self.service.pid), self.outcomes()
        cpu, kept = process.cpu_times(), [self.world.state / name for name in ("journal.sqlite", "bus/events.jsonl")]
        journal_mb, bus_mb = (path.stat().st_size / 1e6 for path in kept)
        print(
            f"Day {(self.calendar.now() - self.began) // 86400 + 1:.0f}: {len(self.numbers)} issues, {landed} landed,",
            f"{told} told; dearest day ${self.dearest_day():g}; {process.memory_info().rss / 1e6:.0f} MB,",
            f"{process.num_threads()} threads, {process.num_fds()} files; CPU {sum(cpu[:2]):.0f} s, and",
            f"{sum(cpu[2:4]):.0f} s in children; journal {journal_mb:.1f} MB, bus {bus_mb:.1f} MB",
            flush=True,
        )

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
            mishaps = cycle(["question", "failure", "quota", "outage", "label"])
            for day, at in enumerate(range(0, issues, a_day), 1):
                soak.day(numbers[at : at + a_day], next(mishaps), kill=day <= early_days - 1)
                if day == early_days:
                    early, early_count = soak.footprint(), len(soak.numbers)
                soak.report()
                soak.calendar.move(max(0, soak.began + day * 86400 - soak.calendar.now()))
            late, dearest = soak.footprint(), soak.dearest_day()
            (landed, told), twice = soak.outcomes(), soak.paid_twice()
        finally:
            soak.world.close()
    print(f"{issues} issues: {landed} landed once, and {told} say why not. {twice} steps were answered twice")
    print(f"The dearest day: ${dearest:g} of ${budget}")
    for name in early:
        print(f"{name}: {early[name]:.0f} after {early_count} issues, {late[name]:.0f} at the end")
    has_grown = any(late[name] > 1.2 * early[name] for name in early)
    if landed + told < issues or twice or dearest > budget or has_grown:
        sys.exit("A target is missed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("issues", type=int, nargs="?", default=500)
    parser.add_argument("days", type=int, nargs="?", default=30)
    main(**vars(parser.parse_args()))
