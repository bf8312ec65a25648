"""Having agents read the code: `audit` and `verify`."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.arguments import Budget, EpicArgument, JsonFlag
from orchestrator.core.errors import UsageError
from orchestrator.core.secrets.redaction import printable

if TYPE_CHECKING:
    from orchestrator.commands.wave import WaveOutcome
    from orchestrator.core.settings import Project


def audit_command(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="Files, folders or globs. Default: all.")
    ] = None,
    domain: Annotated[list[str] | None, typer.Option(metavar="D", help="Only this domain. May be repeated.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: in the state folder.")] = None,
    file_epic: Annotated[bool, typer.Option("--file-epic", help="File the epic, not only show its draft.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Read every file, not only those that changed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show partitions and a forecast. No model.")] = False,
    commit: Annotated[str | None, typer.Option(metavar="REV", help="Default: the base.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that this audit may cost.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Have agents read the code, and turn what skeptics confirm into an epic. Exit 1 if a part was not covered."""
    import json

    from orchestrator.audit.flow import audit
    from orchestrator.audit.part import Part
    from orchestrator.audit.preview import preview
    from orchestrator.audit.views import documents, terminal
    from orchestrator.cli.progress import print_event
    from orchestrator.commands.interruption import run_flow
    from orchestrator.commands.notify import notifying_of
    from orchestrator.core.loading import load_project
    from orchestrator.runs.budget_flag import with_budget

    project = with_budget(load_project(), budget)
    part = Part.typed(paths or [], domain or [], project.root)
    if dry_run:
        if file_epic:
            raise UsageError("--dry-run finds nothing to file", "Without --file-epic, `audit` only shows the draft.")
        ahead = preview(project, rev=commit, full=full, part=part)
        print(json.dumps(documents.preview(ahead), indent=2) if as_json else terminal.preview(ahead))
        return
    listener = partial(print_event, aside=as_json)
    with notifying_of(project, "audit") as end:
        result = run_flow(audit(project, listener, rev=commit, out=out, full=full, file_epic=file_epic, part=part))
        end.headline, end.epic = terminal.headline(result), result.epic
        summary = terminal.summary(result, _to_repeat(paths or [], domain or [], result.run.commit, out, budget))
        print(json.dumps(documents.manifest(result), indent=2) if as_json else summary, flush=True)
        if result.halt:
            raise result.halt
    raise typer.Exit(0 if result.complete else 1)


def _to_repeat(paths: list[str], domains: list[str], commit: str, out: Path | None, budget: float | None) -> list[str]:
    """The arguments that give the same draft again, even after the base has moved. `--full` would pay again."""
    arguments = ["--commit", commit[:12]]
    for domain in domains:
        arguments += ["--domain", domain]
    if out:
        arguments += ["--out", str(out)]
    if budget is not None:
        arguments += ["--budget", f"{budget:g}"]
    if config := os.environ.get("ORCHESTRATOR_CONFIG"):
        arguments += ["--config", config]
    return arguments + [f"./{path}" if path.startswith("-") else path for path in paths]


def verify_command(
    epic: EpicArgument,
    check: Annotated[bool, typer.Option("--check", help="Only say whether the record is current. No model.")] = False,
    record: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: in the state folder.")] = None,
    budget: Budget = None,
    as_json: JsonFlag = False,
) -> None:
    """Check on the target that each fix landed as claimed. Exit 1 if one does not hold."""
    from orchestrator.commands.notify import notifying
    from orchestrator.core.loading import load_project

    project = load_project()
    with notifying(project, None if check else epic):
        fine = _check(project, epic, record, as_json) if check else verified(project, epic, budget, record, as_json)
    raise typer.Exit(0 if fine else 1)


def holds_after_wave(project: "Project", outcome: "WaveOutcome", budget: float | None) -> bool:
    """`wave --verify`. A wave that was halted, or failed to land anything, has nothing to check and says so itself."""
    from orchestrator.commands.status import status

    if outcome.halt:
        return True
    found = status(project, outcome.epic)
    if outcome.exit_code and not (found.landed or found.already_done):
        return True
    return verified(project, outcome.epic, budget)


def verified(
    project: "Project", epic: str | int, budget: float | None, file: Path | None = None, as_json: bool = False
) -> bool:
    """Verify an epic in front of a person, and say whether all of it holds."""
    from orchestrator.audit.verify import verify
    from orchestrator.audit.verify_record import record_file, save_record
    from orchestrator.audit.views.verdict import verdict
    from orchestrator.cli.progress import print_event
    from orchestrator.commands.interruption import run_flow
    from orchestrator.runs.survey import survey

    surveyed = survey(project, epic)
    record = run_flow(verify(surveyed, partial(print_event, aside=as_json), budget))
    save_record(file := file or record_file(surveyed), record)
    print(file.read_text() if as_json else f"\n{verdict(record)}\nRecord: {file}\n", end="", flush=True)
    return record.holds


def _check(project: "Project", epic: str, file: Path | None, as_json: bool) -> bool:
    import json

    from orchestrator.audit.verify_record import changes_since, load_record, record_file
    from orchestrator.audit.views.verdict import verdict
    from orchestrator.runs.survey import survey

    surveyed = survey(project, epic)
    record = load_record(file or record_file(surveyed), surveyed.epic.number)
    changes = changes_since(record, surveyed)
    if as_json:
        print(json.dumps({"current": not changes, "holds": record.holds, "changes": changes}, indent=2))
    elif changes:
        print(printable("\n  ".join([f"The record of {record.date} is out of date:", *changes])))
    else:
        print(f"The record of {record.date} is current.\n{verdict(record)}")
    return record.holds and not changes
