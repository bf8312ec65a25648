"""What `serve` removes as the weeks pass, and what stays."""

import json

import pytest

from orchestrator.engine.journal import Journal
from tests.bus.rig import messages
from tests.support.time_travel import Calendar


@pytest.mark.long
def test_pruning_takes_the_old_bulk_and_progress_of_landed_work_and_none_of_failed_work(served):
    calendar, log = Calendar(served.folder), served.state / "bus" / "events.jsonl"
    served.single(2)
    served.single(3)
    served.script(role="implement", leaf=3, shell="true")

    def kinds(number):
        with Journal(served.state, write=False) as journal:
            return {event.kind for event in journal.events(f"epic-{number}")}

    def kept_after(days):
        calendar.move(days * 86400)
        served.run("serve", "--once", program=calendar.program, code=1)
        transcripts = sorted(path.name for path in served.state.glob("transcripts/*/[0-9]"))
        return transcripts, [n for n in (2, 3) if "stage" in kinds(n)], bool(messages(log))

    assert kept_after(0) == ([*"23"], [2, 3], True)
    before = json.loads(served.run("status", 2, "--json").stdout)
    assert kept_after(8) == ([*"23"], [2, 3], True)
    assert kept_after(8) == (["3"], [3], False)

    assert {"gates", "landed"} <= kinds(2)
    assert json.loads(served.run("status", 2, "--json").stdout) == before
    served.run("report", 2, "--out", served.folder / "report.html")
    served.run("bus", "verify")
