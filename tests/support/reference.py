"""Writes the reference in docs/commands.md from the commands themselves."""

import typer

from orchestrator.cli import build
from tests.support.environment import ROOT

PAGE, MARK = ROOT / "docs/commands.md", "<!-- The rest is written by `python -m tests.support.reference`. -->\n"

# The manual explains these once, and each command only names them.
SHARED = {
    "--json": "Print one JSON document and nothing else.",
    "--pretty": "Indent, or print one line.",
    "--data-dir": "Default: GAIA_INTERAGENT_DATA_DIR, else this repository's bus, else Gaia's folder.",
}


def is_shared(option):
    return option.help == SHARED.get(option.opts[0], False)


def spelled(option):
    value = "" if option.is_flag else f" {option.metavar or option.opts[0].lstrip('-').upper()}"
    return f"{', '.join(option.opts)}{value}"


def sections(name, command):
    shown = [param for param in command.params if not param.hidden]
    arguments = [param.name.upper() for param in shown if param.param_type_name == "argument"]
    options = [param for param in shown if param.param_type_name == "option"]
    yield f"\n## `{' '.join([name, *arguments])}`\n\n{' '.join(command.help.split())}\n"
    if shared := [f"`{spelled(option)}`" for option in options if is_shared(option)]:
        yield f"Takes {' and '.join(shared)}.\n"
    options = [option for option in options if not is_shared(option)]
    if options:
        yield "\n| Option | Meaning |\n|---|---|\n"
    for option in options:
        yield f"| `{spelled(option)}` | {option.help or ''} |\n"
    for verb, inner in getattr(command, "commands", {}).items():
        yield from sections(f"{name} {verb}".removeprefix("orchestrator "), inner)


def page():
    head = PAGE.read_text().partition(MARK)[0]
    return "".join([head, MARK, *sections("orchestrator", typer.main.get_command(build()))])


if __name__ == "__main__":
    PAGE.write_text(page())
