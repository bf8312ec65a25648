"""`bus`: the Gaia bus from the shell, and over MCP."""

import signal
import sys

import typer

from orchestrator.cli.bus import connect, look, verbs

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def _start() -> None:
    """Use the bus on which lanes, people and other agents coordinate. It grants nothing."""
    # Leave by way of `finally`, which frees the lock: Gaia's processes cannot take over a dead holder's.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))


for _module in (verbs, look, connect):
    app.add_typer(_module.app)
