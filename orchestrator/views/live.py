"""One frame of the live view. Every cell is `Text`, so no title is ever read as markup."""

from collections.abc import Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from orchestrator.core.secrets.redaction import one_line
from orchestrator.engine.journal import Event
from orchestrator.engine.timeline import seconds_left
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import named
from orchestrator.leaf.stages import Stage
from orchestrator.views.lines import is_clean_lens
from orchestrator.views.status import Status, cost_so_far, duration

COLOURS = {"landed": "green", "ready": "cyan", "running": "blue", "held": "yellow", "failed": "red", "blocked": "red"}
_BAR = 24


def frame(status: Status, events: list[Event], lenses: Sequence[str], now: float, height: int) -> Group:
    rows = status.leaves
    grid = Table.grid(padding=(0, 1))
    for width in (7, 6, None):
        grid.add_column(width=width, no_wrap=True, overflow="ellipsis", ratio=None if width else 1)
    grid.expand = True
    running = {row.claim.lane: row for row in rows if row.state == "running"}
    for lane in sorted({*range(1, status.epic.lanes + 1), *filter(None, running)}):
        if row := running.get(lane):
            heading = Text(one_line(row.title), "bold")
            if under := status.under(row):
                heading = Text.assemble((f"on {named(under)}: ", "cyan"), heading)
            grid.add_row(Text(f"lane {lane}", "blue"), f"#{row.id}", heading)
            grid.add_row("", "", _progress(row, [event for event in events if event.leaf == row.id], lenses, now))
        else:
            grid.add_row(Text(f"lane {lane}", "dim"), "", Text("free", "dim"))
    last = {event.leaf: event for event in events if event.kind in ("gating", "gated", "cancelled", "ready")}
    gating_since = {leaf: event.at for leaf, event in last.items() if event.kind == "gating"}
    queue = sorted((row for row in rows if row.state == "ready"), key=lambda row: row.queue.ready_at)
    others = [row for state in ("failed", "held", "waiting", "blocked") for row in rows if row.state == state]
    listed, room = queue + others, max(2, height - grid.row_count - 6)
    for row in listed[: room if len(listed) <= room else room - 1]:
        label = Text("merge" if row.state == "ready" else row.state, COLOURS.get(row.state, "dim"))
        reason = one_line(row.reason)
        if row.state == "ready" and row.id in gating_since:
            reason += f", {duration(now - gating_since[row.id])}"
        grid.add_row(label, f"#{row.id}", Text(reason))
    if len(listed) > room:
        grid.add_row("", "", Text(f"and {len(listed) - room + 1} more", "dim"))
    title = Text(f"{status.name}: {one_line(status.epic.title)}", "bold", no_wrap=True, overflow="ellipsis")
    warning = [Text(status.epic.lanes_label, "yellow")] if status.epic.lanes_label else []
    return Group("", title, _totals(status, events, now), *warning, grid)


def _totals(status: Status, events: list[Event], now: float) -> Text:
    epic = status.epic
    landed, count = len(status.landed), len(status.leaves)
    filled = _BAR * (landed + len(status.already_done)) // max(count, 1)
    cost = cost_so_far(status)
    if epic.budget_tokens:
        cost = f"{sum(call.tokens or 0 for call in status.calls):,} of {epic.budget_tokens:,} tokens"
    left = seconds_left(status.leaves, events, epic.lanes, now)
    facts = [f"{landed}/{count} landed", cost, "time left unknown" if left is None else f"about {duration(left)} left"]
    return Text.assemble(("█" * filled, "green"), ("░" * (_BAR - filled), "dim"), " ", " · ".join(facts))


def _progress(row: LeafRecord, events: list[Event], lenses: Sequence[str], now: float) -> Text:
    begun = max((at for at, event in enumerate(events) if event.kind == "stage"), default=None)
    if begun is None:
        return Text("starting", "dim")
    since = events[begun + 1 :]
    text = Text(f"{one_line(events[begun].text)}, {duration(now - events[begun].at)}")
    if row.stage == Stage.REVIEW:
        back = {event.text.partition(":")[0]: event for event in since if event.kind == "lens"}
        # Five names and their marks fit in 80 columns only without the round's name.
        text = Text(f"review {duration(now - events[begun].at)}")
        for lens in lenses:
            mark, style = "·", "dim"
            if lens in back:
                mark, style = ("✓", "green") if is_clean_lens(back[lens]) else ("!", "yellow")
            text.append(f" {mark}{one_line(lens)}", style)
    elif since:
        text.append(f"  {one_line(since[-1].text)}", "yellow" if since[-1].kind == "error" else "dim")
    return text
