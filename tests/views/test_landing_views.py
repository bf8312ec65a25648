"""The merge queue in the timeline, the live view and the forecast."""

import json
from pathlib import Path

from rich.console import Console

from orchestrator.engine.journal import Event
from orchestrator.engine.timeline import gate_seconds, seconds_left
from orchestrator.leaf.record import EpicRecord, LeafRecord
from orchestrator.views.live import frame
from orchestrator.views.report.drawing import timeline
from orchestrator.views.status import Status
from tests.support.small_workflow import small_workflow


def story(*lines):
    return [Event(n, at, "epic-1", leaf, 1, kind, "implement") for n, (at, leaf, kind) in enumerate(lines)]


RUNS = story(
    (0, 2, "stage"),
    (10, 2, "ready"),
    (10, 2, "gating"),
    (20, 3, "gating"),
    (110, 2, "gated"),
    (111, 3, "cancelled"),
    (112, 3, "gating"),
)


def test_the_timeline_has_a_row_for_each_tree_that_was_gated_at_once():
    drawn = timeline(RUNS)
    bars = [(drawn.rows[row], span.leaf, span.stage) for span, row, _, _ in drawn.bars]
    assert bars == [("lane 1", 2, "implement"), ("gates 1", 2, "gates"), ("gates 2", 3, "cancelled")]
    assert gate_seconds(RUNS) == [100]


def test_the_time_left_counts_the_leaves_in_the_merge_queue():
    rows = [LeafRecord(1, 2, state="landed"), *(LeafRecord(1, n, state="ready") for n in (3, 4, 5, 6))]
    assert seconds_left(rows, RUNS, lanes=3, now=112) == 200


def test_the_live_view_shows_what_a_leaf_is_gated_on_and_for_how_long():
    leaf = LeafRecord(1, 3, state="ready", reason="gating on top of #2")
    console = Console(width=80, record=True)
    console.print(frame(Status(EpicRecord(1, "Epic", "main"), [leaf], []), RUNS, [], now=142, height=24))
    assert "gating on top of #2, 30 s" in console.export_text()


def test_the_forecast_and_the_report_show_the_merge_queue_once_it_has_gated(world):
    small_workflow(world)
    for leaf in range(2, 9):
        world.leaf(leaf, f"{leaf}.txt")
    world.configure(gates={"ci": {"run": "sleep 1", "when": "landing"}})
    assert "up to 3 trees at once." in " ".join(world.run("plan", 1).stdout.split())
    world.wave("--only", 2)
    landing = json.loads(world.run("plan", 1, "--json").stdout)["forecast"]["landing"]
    assert landing["gate_seconds"] >= 1
    assert abs(landing["serial_seconds"] - 3 * landing["seconds"]) <= 2
    page = Path(world.run("report", 1).stdout.strip())
    assert ">gates 1<" in page.read_text()
