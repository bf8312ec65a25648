"""Looking at a run: `status`, `diff`, `logs` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.arguments import EpicArgument, JsonFlag, LeafArgument, leaf_or_itself
from orchestrator.core.errors import UsageError


def status_command(
    epic: Annotated[str | None, typer.Argument(help="An epic. Default: every run of this repository.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what needs a person, where each leaf stands, and the cost so far."""
    import json
    import time

    from orchestrator.commands.status import every_status, service_status, status
    from orchestrator.core.loading import load_project
    from orchestrator.views.service import service_document, service_lines
    from orchestrator.views.status import document, overview, table

    if epic is None:
        project = load_project()
        runs, service = every_status(project), service_status(project)
        if as_json:
            whole = {"runs": list(map(document, runs)), "state_dir": str(project.state_dir)}
            print(json.dumps(whole | service_document(service), indent=2))
        else:
            head = "\n".join(service_lines(service, time.time()))
            print("\n\n".join(filter(None, [head, overview(runs)])))
        return
    found = status(load_project(), epic)
    print(json.dumps(document(found), indent=2) if as_json else table(found))


def diff_command(epic: EpicArgument, leaf: LeafArgument = None) -> None:
    """Show a leaf's change, landed or not."""
    import sys

    from orchestrator.commands.diff import diff
    from orchestrator.core.loading import load_project
    from orchestrator.core.secrets.redaction import printable

    project = load_project()
    patch = diff(project, epic, leaf_or_itself(project, epic, leaf))
    print(printable(patch) if sys.stdout.isatty() else patch, end="")


def logs_command(
    epic: EpicArgument,
    leaf: LeafArgument = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the leaf lands or stops.")] = False,
    no_prompts: Annotated[bool, typer.Option("--no-prompts", help="Leave out the prompts.")] = False,
    step: Annotated[str, typer.Option(metavar="NAME", help="Only the steps whose names start so.")] = "",
) -> None:
    """Show each step of a leaf: prompt, tool calls, output, gate output and cost."""
    from orchestrator.commands.logs import logs
    from orchestrator.core.loading import load_project

    project = load_project()
    leaf = leaf_or_itself(project, epic, leaf)
    for text in logs(project, epic, leaf, follow=follow, prompts=not no_prompts, only=step):
        print(text, flush=True)


def report_command(
    epic: Annotated[str | None, typer.Argument(help="An epic. Default: an overview of every run.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: in the state folder.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="The retrospective as text.")] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Keep it current, on loopback.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --serve. Default: a free one.")] = 0,
) -> None:
    """Write one HTML file about a run: what needs a person, what landed, diffs, timeline and cost."""
    from orchestrator.commands.report import load_report
    from orchestrator.commands.status import every_status, service_status, status
    from orchestrator.core.loading import load_project
    from orchestrator.engine.journal import make_state_dir
    from orchestrator.views.report.page import html, overview_html
    from orchestrator.views.report.retrospective import retrospective

    if serve and (out or markdown):
        raise UsageError("--serve writes no file and no Markdown", "Leave out --out and --markdown.")
    if markdown and epic is None:
        raise UsageError("--markdown is the retrospective of one epic", "Name it. `orchestrator status` lists them.")
    project = load_project()
    name = "all" if epic is None else status(project, epic).name

    def render() -> str:
        if epic is None:
            return overview_html(every_status(project), service_status(project), live=serve)
        report = load_report(project, epic, diffs=not markdown)
        return retrospective(report) if markdown else html(report, live=serve)

    if serve:
        from orchestrator.views.report.server import serve_page

        serve_page(render, port)
        return
    text = render()
    if markdown and not out:
        print(text)
        return
    if not out:
        make_state_dir(project.state_dir)
    path = out or project.state_dir / "reports" / f"{name}.html"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", "replace")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    print(path)
