"""What all `bus` commands share: where the bus is, and how a report is printed and becomes an exit status."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from orchestrator.bus.store import Bus

DataDir = Annotated[
    str,
    typer.Option(
        "--data-dir",
        metavar="DIR",
        show_default=False,
        help="Default: GAIA_INTERAGENT_DATA_DIR, else this repository's bus, else Gaia's folder.",
    ),
]
Pretty = Annotated[bool, typer.Option("--pretty/--json", show_default=False, help="Indent, or print one line.")]
Speaker = Annotated[str | None, typer.Option("--from", help="The sender. Default: gaia if known, else coordinator.")]
Apply = Annotated[bool, typer.Option("--apply", help="Send. Without it, nothing is written.")]


def named_dir(data_dir: str) -> str:
    """The folder that the user chose, if any."""
    return next(filter(str.strip, [data_dir, os.environ.get("GAIA_INTERAGENT_DATA_DIR", "")]), "")


def open_bus(data_dir: str) -> "Bus":
    from orchestrator.bus.store import Bus

    if named := named_dir(data_dir):
        return Bus(Path(os.path.abspath(named)))

    from orchestrator.bus.crew import bus_dir
    from orchestrator.core.errors import NoRepository
    from orchestrator.core.loading import load_project

    try:
        return Bus(bus_dir(load_project()))
    except NoRepository:
        return Bus(bus_dir(None))


def answer(work: Callable[[], dict[str, Any]], pretty: bool) -> NoReturn:
    """Print the report, and exit as Gaia does: 0 done, 1 refused or unhealthy, 3 failed closed."""
    from orchestrator.bus import js
    from orchestrator.bus.errors import BusError, Refused

    try:
        report = work()
    except (BusError, Refused) as error:
        report = error.payload()
    typer.echo(js.harmless(report, 2 if pretty else None).encode())
    if report["ok"]:
        raise typer.Exit(0)
    raise typer.Exit(3 if report.get("failClosed") else 1)
