"""Measuring the agents: `calibrate`."""

import sys
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.arguments import JsonFlag
from orchestrator.core.secrets.redaction import printable, redact

if TYPE_CHECKING:
    from orchestrator.core.settings import Project

_REGRESSIONS = 5


def calibrate_command(
    cases: Annotated[int, typer.Option(metavar="N", min=1, help="How many past fixes to use.")] = 15,
    regressions: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many commits that brought a bug to use.")
    ] = _REGRESSIONS,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the cases and a forecast. No model.")] = False,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that this run may cost.")] = None,
    compare: Annotated[str | None, typer.Option(metavar="RUN", help="Default: the latest other run.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure authors and review on this repository's own past fixes. Exit 1 if its history gives no case."""
    from orchestrator.commands.notify import notifying_of
    from orchestrator.core.loading import load_project
    from orchestrator.runs.budget_flag import with_budget

    project = with_budget(load_project(), budget)
    with nullcontext() if dry_run else notifying_of(project, "calibrate"):
        calibrated(project, cases, regressions, dry_run=dry_run, compare=compare, as_json=as_json)


def calibrated(
    project: "Project",
    cases: int,
    regressions: int = _REGRESSIONS,
    *,
    dry_run: bool = False,
    compare: str | None = None,
    as_json: bool = False,
) -> None:
    """Calibrate in front of a person."""
    import json

    from orchestrator.calibration import views
    from orchestrator.calibration.flow import calibrate
    from orchestrator.commands.calibrate import named_run, preview, result
    from orchestrator.commands.interruption import run_flow

    def progress(text: str) -> None:
        # A closed pipe is no reason to drop work that is paid for.
        with suppress(OSError):
            print(printable(redact(text)), file=sys.stderr if as_json else sys.stdout, flush=True)

    other = named_run(project, compare) if compare else None
    calibration = run_flow(calibrate(project, cases, regressions, progress, dry_run=dry_run))
    if dry_run or calibration.mined.is_empty:
        document, view = preview(project, calibration), views.preview
    else:
        document, view = result(project, calibration, other), views.summary
    print(json.dumps(document, indent=2) if as_json else view(document), flush=True)
    if calibration.halt or calibration.mined.is_empty:
        raise calibration.halt or typer.Exit(1)
