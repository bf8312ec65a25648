"""The commands that look at a bus."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.bus.shared import Apply, DataDir, Pretty, Speaker, answer, named_dir, open_bus
from orchestrator.core.errors import UsageError

app = typer.Typer()


@app.command()
def status(data_dir: DataDir = "", pretty: Pretty = False) -> None:
    """Show actors, lanes, workspace collisions and all messages."""
    from orchestrator.bus import health

    answer(lambda: health.status(open_bus(data_dir)), pretty)


@app.command()
def doctor(data_dir: DataDir = "", pretty: Pretty = False) -> None:
    """Check that the log can be locked, read and trusted."""
    from orchestrator.bus import health

    answer(lambda: health.doctor(open_bus(data_dir), is_default=not named_dir(data_dir)), pretty)


@app.command()
def verify(
    evidence: Annotated[Path | None, typer.Option(help="Check this log instead, and require evidence.")] = None,
    required: Annotated[bool, typer.Option("--require-evidence", help="Fail without a real exchange.")] = False,
    data_dir: DataDir = "",
    pretty: Pretty = False,
) -> None:
    """Check the whole log against the protocol's rules."""
    from orchestrator.bus.verify import verify

    answer(lambda: verify(open_bus(data_dir), evidence, required), pretty)


@app.command()
def sweep(sender: Speaker = None, apply: Apply = False, data_dir: DataDir = "", pretty: Pretty = False) -> None:
    """Say which lanes are live, stale or exited."""
    from orchestrator.bus.sweep import sweep

    answer(lambda: sweep(open_bus(data_dir), sender, apply), pretty)


@app.command()
def tail(
    last: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many of the last events.")] = 20,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing events as they come.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the events as one JSON document.")] = False,
    data_dir: DataDir = "",
) -> None:
    """Print the last events, one a line."""
    from orchestrator.bus.tail import describe, tail

    if as_json and follow:
        raise UsageError("--json prints one document, and --follow never ends", "Give one of them.")
    events = tail(open_bus(data_dir), last, follow)
    if as_json:
        answer(lambda: {"ok": True, "command": "tail", "events": list(events)}, pretty=False)
    for event in events:
        typer.echo(describe(event).encode())
