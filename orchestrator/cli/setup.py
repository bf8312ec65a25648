"""Getting ready: `init`, `doctor` and `worker`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.arguments import JsonFlag
from orchestrator.core.errors import UsageError


def init_command(
    agent: Annotated[bool, typer.Option("--agent", help="Have an agent find the gates, and try them.")] = False,
    unattended: Annotated[bool, typer.Option("--unattended", help="Hold no leaf for a blocking finding.")] = False,
    nightly: Annotated[bool, typer.Option("--nightly", help="Also install the nightly audit for Actions.")] = False,
    systemd: Annotated[bool, typer.Option("--systemd", help="Also write a systemd user unit for `serve`.")] = False,
    scheduled: Annotated[
        bool, typer.Option("--scheduled", help="Also write an Actions workflow that runs `serve --once`.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write a settings file for this repository."""
    from orchestrator.commands.init import NIGHTLY, nightly_text, settings_text, write_new
    from orchestrator.core.loading import find_repository, settings_file
    from orchestrator.service import launchers

    root, _ = find_repository()
    file = settings_file(root)
    if agent:
        if nightly or systemd or scheduled:
            raise UsageError("--agent writes only the settings", "Run it alone, then `init` with your other options.")
        if unattended and file.exists() and not force:
            raise UsageError(f"--unattended is for a new file, and {file} exists", "Leave it out, or add --force.")
        _init_with_agent(root, file, unattended=unattended, force=force)
        return
    keep = (nightly or systemd or scheduled) and file.exists() and not unattended
    files = {} if keep else {file: settings_text(root, unattended=unattended, for_actions=nightly or scheduled)}
    if nightly:
        launchers.refuse_nightly_on_gitea(file, files.get(file))
    written = launchers.launchers(root, file, files.get(file), systemd=systemd, scheduled=scheduled)
    files |= {launcher.path: launcher.text for launcher in written}
    write_new(files | ({root / NIGHTLY: nightly_text()} if nightly else {}), force=force)
    if not keep:
        print(f"Wrote {file}:\n\n{files[file]}")
    if nightly:
        print(f"Wrote {root / NIGHTLY}. Its opening lines say which secrets it needs.")
    for launcher in written:
        print(f"Wrote {launcher.path}. {launcher.advice}")
    print("Check it, then run `orchestrator doctor`.")


def _init_with_agent(root: Path, file: Path, *, unattended: bool, force: bool) -> None:
    import sys

    from orchestrator.commands.agent_init.flow import init_with_agent
    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.secrets.redaction import printable, redact

    def tell(text: str) -> None:
        print(f"{'...':<8}{printable(redact(text))}", file=sys.stderr, flush=True)

    lines = run_flow(init_with_agent(root, file, tell, unattended=unattended, force=force))
    print(printable(redact("\n".join(lines))))
    print("Check it, then run `orchestrator doctor`.")


def doctor_command(as_json: JsonFlag = False) -> None:
    """Try token, branch rules, sandbox and gates, and make one small paid call to each model."""
    import json
    import sys
    from dataclasses import asdict

    from orchestrator.commands.checkup.doctor import doctor
    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.loading import load_project
    from orchestrator.core.secrets.redaction import printable, redact

    def progress(text: str) -> None:
        print(f"{'...':<8}{printable(text)}", file=sys.stderr, flush=True)

    async def examine() -> list[dict[str, str]]:
        checks = []
        async for check in doctor(load_project(), progress):
            checks.append({key: printable(redact(text)) for key, text in asdict(check).items()})
            if not as_json:
                text = "{status:<8}{name}: {detail}\n{remedy}".format(**checks[-1])
                print(text.rstrip().replace("\n", "\n" + " " * 8), flush=True)
        return checks

    checks = run_flow(examine())
    failed = sum(check["status"] == "failed" for check in checks)
    verdict = f"\n{failed} to mend before a wave." if failed else "\nReady. Next: orchestrator plan epic-N"
    print(json.dumps({"ok": not failed, "checks": checks}, indent=2) if as_json else verdict)
    raise typer.Exit(int(failed > 0))


def worker_command(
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
    from orchestrator.core.secrets.redaction import one_line, redact

    require_extra("temporal", "temporalio")
    from orchestrator.steps.remote_worker import serve

    project = load_project(anywhere=True)
    engine = replace(project.settings.engine, address=address or project.settings.engine.address)
    state_dir = folder.resolve() if folder else project.state_dir
    project = replace(project, settings=replace(project.settings, engine=engine), state_dir=state_dir)

    def tell(text: str) -> None:
        print(time.strftime("%H:%M:%S"), one_line(redact(text)), flush=True)

    run_flow(serve(project, steps or engine.steps_at_once, tell))
