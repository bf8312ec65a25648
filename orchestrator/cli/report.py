from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.arguments import Epic
from orchestrator.core.errors import UsageError


def command(
    epic: Epic,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: in the state folder.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="The retrospective as text.")] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Keep it current, on loopback.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --serve. Default: a free one.")] = 0,
) -> None:
    """Write one HTML file about a run: graph, timeline, findings and cost."""
    from orchestrator.commands.report import gather
    from orchestrator.core.loading import load_project
    from orchestrator.engine.journal import make_state_dir
    from orchestrator.views.report.page import html
    from orchestrator.views.report.retrospective import retrospective

    if serve and (out or markdown):
        raise UsageError("--serve writes no file and no Markdown", "Leave out --out and --markdown.")
    project = load_project()
    report = gather(project, epic)
    if serve:
        from orchestrator.views.report.server import serve_page

        serve_page(lambda: html(gather(project, epic), live=True), port)
        return
    text = retrospective(report) if markdown else html(report)
    if markdown and not out:
        print(text)
        return
    if not out:
        make_state_dir(project.state_dir)
    path = out or project.state_dir / "reports" / f"{report.status.name}.html"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", "replace")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    print(path)
