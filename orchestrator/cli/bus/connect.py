"""The commands that connect other programs to a bus."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from orchestrator.cli.bus.shared import Apply, DataDir, Pretty, Speaker, answer, open_bus

app = typer.Typer()


@app.command()
def serve(data_dir: DataDir = "") -> None:
    """Offer the six verbs over MCP, on standard input and output."""
    from orchestrator.bus.errors import BusError
    from orchestrator.bus.mcp.server import Server
    from orchestrator.bus.protocol import MOUNT_NAME

    bus = open_bus(data_dir)
    try:
        bus.read(lambda _: None)
    except BusError as error:
        print(f"[{MOUNT_NAME}] FATAL {error.named()}", file=sys.stderr)
        raise typer.Exit(error.exit_code) from None
    Server(bus).run(sys.stdin.buffer, sys.stdout.buffer)


@app.command()
def config(
    client: Annotated[Literal["claude-code", "codex"] | None, typer.Argument(help="Print only its file.")] = None,
    data_dir: DataDir = "",
    pretty: Pretty = False,
) -> None:
    """Print the settings with which Claude Code or Codex mounts this bus."""
    from orchestrator.bus import js
    from orchestrator.bus.mcp import mounts

    bus = open_bus(data_dir)
    claude_code, codex = mounts.claude_code(bus), mounts.codex(bus)
    if client is None:
        answer(lambda: {"ok": True, "command": "config", "claudeCode": claude_code, "codex": codex}, pretty)
    print(codex if client == "codex" else js.stringify(claude_code, indent=2))


@app.command()
def ecosystem(target: Annotated[str, typer.Argument(help="ga, tars, hari or ix.")], pretty: Pretty = False) -> None:
    """Say whether one of Gaia's sibling projects may be connected."""
    from orchestrator.bus.siblings.ecosystem import allow

    answer(lambda: {"ok": True} | allow(target), pretty)


@app.command()
def ga_tail(
    inbox: Annotated[Path, typer.Option(help="GA's file of JSON lines. It is only read.")],
    sender: Speaker = None,
    to: Annotated[str | None, typer.Option(help="The recipient. Default: the sender.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most records to send in this run.")] = 50,
    reset: Annotated[bool, typer.Option("--reset", help="Read from the file's start.")] = False,
    apply: Apply = False,
    data_dir: DataDir = "",
    pretty: Pretty = False,
) -> None:
    """Put GA's new records on the bus, as reports."""
    from orchestrator.bus.siblings import ga

    what = (open_bus(data_dir), Path(os.path.abspath(inbox)), limit, reset)
    answer(lambda: ga.publish(*what, sender, to) if apply else ga.preview(*what), pretty)


@app.command()
def tars_mount(
    out: Annotated[Path, typer.Option(help="A folder outside any checkout.")],
    write: Annotated[bool, typer.Option("--write", help="Create the files. Without it, they are shown.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace them if they exist.")] = False,
    data_dir: DataDir = "",
    pretty: Pretty = False,
) -> None:
    """Make the settings with which TARS mounts this bus."""
    from orchestrator.bus.mcp import mounts

    answer(lambda: mounts.tars(open_bus(data_dir), out, write, force), pretty)
