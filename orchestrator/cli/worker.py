from pathlib import Path
from typing import Annotated

import typer


def command(
    steps: Annotated[int | None, typer.Option(min=1, metavar="N", help="Steps at once. Default: 5.")] = None,
    address: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The Temporal server.")] = None,
    folder: Annotated[Path | None, typer.Option("--dir", help="For its clone. Default: the state folder.")] = None,
) -> None:
    """Run steps for a coordinator on another machine, until stopped."""
    import time

    from msgspec.structs import replace

    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.extras import require_extra
    from orchestrator.core.loading import load_project
    from orchestrator.core.redaction import one_line, redact

    require_extra("temporal", "temporalio")
    from orchestrator.steps.serving import serve

    project = load_project(anywhere=True)
    engine = replace(project.settings.engine, address=address or project.settings.engine.address)
    state_dir = folder.resolve() if folder else project.state_dir
    project = replace(project, settings=replace(project.settings, engine=engine), state_dir=state_dir)

    def tell(text: str) -> None:
        print(time.strftime("%H:%M:%S"), one_line(redact(text)), flush=True)

    run_flow(serve(project, steps or engine.steps_at_once, tell))
