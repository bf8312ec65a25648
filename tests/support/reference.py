"""Writes the reference in docs/commands.md from the commands themselves."""

import typer

from orchestrator.cli import build
from tests.support.environment import ROOT

PAGE, MARK = ROOT / "docs/commands.md", "<!-- The rest is written by `python -m tests.support.reference`. -->\n"


def sections(name, command):
    arguments = [param.name.upper() for param in command.params if param.param_type_name == "argument"]
    options = [param for param in command.params if param.param_type_name == "option"]
    yield f"\n## `{' '.join([name, *arguments])}`\n\n{' '.join(command.help.split())}\n"
    if options:
        yield "\n| Option | Meaning |\n|---|---|\n"
    for option in options:
        value = "" if option.is_flag else f" {option.metavar or option.opts[0].lstrip('-').upper()}"
        yield f"| `{', '.join(option.opts)}{value}` | {option.help or ''} |\n"
    for verb, inner in getattr(command, "commands", {}).items():
        yield from sections(f"{name} {verb}".removeprefix("orchestrator "), inner)


def page():
    head = PAGE.read_text().partition(MARK)[0]
    return "".join([head, MARK, *sections("orchestrator", typer.main.get_command(build()))])


if __name__ == "__main__":
    PAGE.write_text(page())
