"""The command line: one module a job. Heavy imports are lazy."""

import atexit
import gc
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from orchestrator.core.crashes import Crashed, crashed
from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import Interrupted, OrchestratorError, UsageError
from orchestrator.core.secrets.redaction import printable, redact
from orchestrator.core.version import VERSION

# The module of each command, in the order of `--help`. It holds the function `NAME_command`, or a Typer `app`.
COMMANDS = {
    "demo": "demo",
    "init": "setup",
    "doctor": "setup",
    "gather": "gather",
    "draft": "draft",
    "plan": "run",
    "wave": "run",
    "merge": "run",
    "serve": "serve",
    "status": "inspection",
    "diff": "inspection",
    "logs": "inspection",
    "report": "inspection",
    "replay": "steer",
    "skip": "steer",
    "approve": "steer",
    "revert": "steer",
    "remember": "remember",
    "clean": "steer",
    "review": "review",
    "scan": "scan",
    "audit": "audit",
    "verify": "audit",
    "calibrate": "calibrate",
    "bus": "bus",
    "worker": "setup",
}
_OPENINGS = {4: "paused", 130: "interrupted"}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"orchestrator {VERSION}")
        raise typer.Exit


def _options(
    config: Annotated[Path | None, typer.Option(help="Settings file, in place of orchestrator.toml.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Have coding agents resolve the leaves of an epic in parallel, and land them one at a time."""
    if config:
        os.environ["ORCHESTRATOR_CONFIG"] = str(config.resolve())


def build(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name in names:
        module = import_module(f"{__name__}.{COMMANDS[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(getattr(module, f"{name}_command"))
    return app


def _config_first(args: list[str]) -> list[str]:
    """Let `--config` stand after the command too."""
    for at, arg in enumerate(args):
        end = at + (2 if arg == "--config" else 1)
        if arg.partition("=")[0] == "--config" and end <= len(args):
            return args[at:end] + args[:at] + args[end:]
    return args


def _quick_status(epic: str | None, *, as_json: bool) -> None:
    """People poll `status`, and typer's checking of arguments takes longer to load than the answer takes."""
    from orchestrator.cli.inspection import status_command

    with suppress(BrokenPipeError):
        status_command(epic, as_json)


def _run(args: list[str]) -> None:
    match args:
        case ["status", epic, *flags] if flags in ([], ["--json"]) and not epic.startswith("-"):
            _quick_status(epic, as_json=bool(flags))
        case ["status"]:
            _quick_status(None, as_json=False)
        case [name, *_] if name in COMMANDS:
            build([name])(args, prog_name="orchestrator")
        case _:
            build()(args, prog_name="orchestrator")


def main() -> None:
    # At the default of 700, searching the loaded libraries for cycles again and again slows start-up.
    gc.set_threshold(50_000)
    # Python searches them several times more as it exits.
    atexit.register(gc.freeze)
    try:
        if os.name == "nt":
            raise UsageError("orchestrator does not run on native Windows", "Run it under WSL.")
        with pausing_when_full("a folder of this run"):
            _run(_config_first(sys.argv[1:]))
    except OrchestratorError as error:
        _exit_with(error)
    except Exception as error:
        _exit_with(crashed(error))


def _exit_with(error: OrchestratorError) -> NoReturn:
    text = "\n".join(filter(None, [error.message, error.hint])).replace("\n", "\n       ")
    opening = "crashed" if isinstance(error, Crashed) else _OPENINGS.get(error.exit_code, "error")
    print(printable(redact(f"{opening}: {text}")), file=sys.stderr)
    if isinstance(error, Interrupted):
        # A thread that still waits for the network would hold up an orderly exit.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(error.exit_code)
    sys.exit(error.exit_code)
