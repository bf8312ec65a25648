"""`scan`: deterministic rules against a committed baseline."""

import gc
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from orchestrator.core.errors import UsageError
from orchestrator.core.secrets.redaction import one_line

if TYPE_CHECKING:
    from orchestrator.core.settings import Project
    from orchestrator.scan.baseline import Baseline

_ISSUE_KEY = "scan:burn-down"


def scan_command(
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    form: Annotated[Literal["text", "json", "sarif"] | None, typer.Option("--format", help="Default: text.")] = None,
    sarif: Annotated[list[Path] | None, typer.Option(help="Take in another tool's results. Repeatable.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="Baseline file, in place of the one in the settings.")] = None,
    update: Annotated[bool, typer.Option("--update-baseline", help="Create the baseline, or shrink it.")] = False,
    grow: Annotated[bool, typer.Option("--allow-growth", help="Let the update add new violations.")] = False,
    file_issue: Annotated[bool, typer.Option("--file-issue", help="File the burn-down, or refresh it.")] = False,
    commit: Annotated[str | None, typer.Option(metavar="REV", help="Scan a commit, not the working tree.")] = None,
) -> None:
    """Check the code against fixed rules, with no model. Exit 1 on a violation that is not in the baseline."""
    from orchestrator.core.loading import load_project
    from orchestrator.scan import report
    from orchestrator.scan.baseline import load_baseline, save_baseline
    from orchestrator.scan.files import read_commit, read_working_tree
    from orchestrator.scan.imported import read_sarif
    from orchestrator.scan.ratchet import compare
    from orchestrator.scan.scanner import scan

    if as_json and form not in (None, "json"):
        raise UsageError(f"--json contradicts --format {form}", "Give one of them.")
    if grow and not update:
        raise UsageError("--allow-growth does nothing alone", "Add --update-baseline.")
    project = load_project(scanning=not file_issue)
    settings = project.settings.scan
    file = baseline or project.path(settings.baseline)
    known = load_baseline(file)
    if known is None and not update and (baseline or file_issue):
        raise UsageError(f"there is no baseline at {file}", "Add --update-baseline to create it.")

    imported = read_sarif([*map(project.path, settings.sarif), *(sarif or [])], project.root)
    files = read_working_tree(project.root) if commit is None else read_commit(project.root, commit)
    # Syntax trees hold no cycles, and searching them for some takes a fifth of a scan's time.
    gc.disable()
    try:
        found = scan(files, settings, datetime.now(UTC).date(), imported)
    finally:
        gc.enable()
    verdict = compare(found, known or {})
    notes = [f"warning: {warning}" for warning in found.warnings]
    if update:
        updated = verdict.grown if grow or known is None else verdict.shrunk
        if updated != known:
            save_baseline(file, updated)
            notes.append(f"Wrote {file}. Commit it.")
        known = updated
        verdict = replace(compare(found, updated), fixed=verdict.fixed, renamed=verdict.renamed)
        if verdict.new:
            notes.append("The baseline only shrinks. Fix the new violations, or add --allow-growth.")
    elif known is None and verdict.new:
        notes.append("There is no baseline. `orchestrator scan --update-baseline` grandfathers what exists.")
    elif verdict.fixed or verdict.renamed:
        notes.append("The baseline is behind the code. `orchestrator scan --update-baseline` tightens it.")

    if form == "sarif":
        print(report.as_sarif(verdict))
    elif as_json or form == "json":
        print(report.as_json(found, verdict))
    else:
        print(report.as_text(found, verdict))
    sys.stdout.flush()
    for note in notes:
        print(one_line(note), file=sys.stderr)
    if file_issue:
        print(_file_burn_down(project, known or {}), file=sys.stderr)
    if verdict.new:
        raise typer.Exit(1)


def _file_burn_down(project: "Project", baseline: "Baseline") -> str:
    """One issue, with one comment that is edited in place. Returns what to tell the user."""
    from orchestrator.core.issues import Draft
    from orchestrator.forge.select import open_forge
    from orchestrator.forge.text import fit, inert
    from orchestrator.git.repository import Git
    from orchestrator.scan.report import burn_down

    forge = open_forge(project, Git(project.root))
    if not baseline and not forge.filed(_ISSUE_KEY):
        return "The baseline is empty: there is no burn-down to file."
    left = inert(burn_down(baseline))
    body = (
        "`orchestrator scan` lets these violations pass because they are in its baseline. Fix some, then run "
        "`orchestrator scan --update-baseline --file-issue`.\n\n"
        f"This is how things stood at the start. The comment below is kept current.\n\n{left}"
    )
    number = forge.file(Draft(_ISSUE_KEY, "Burn down the scan baseline", fit(body)))
    forge.comment(number, f"{_ISSUE_KEY}:current", fit(left))
    return f"The burn-down is issue #{number}."
