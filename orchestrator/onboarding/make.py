"""What a Makefile's targets run. It is read and never run, since even `make -n` runs commands."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from orchestrator.onboarding import shell
from orchestrator.onboarding.shell import ShellCommand
from orchestrator.onboarding.sources import text

_VARIABLE = re.compile(r"(?m)^(?:export +)?([\w.-]+) *([:?+]*)= *([^#\n]*)")
_RULE = re.compile(r"(?m)^([\w.$][^:=#\n]*)::?(?![:=])([^#;\n]*)(?:;([^\n]*)|[^\n]*)((?:\n(?:[\t#][^\n]*|(?=\n)))*)")
_DEEPEST_VARIABLE = 8


class Makefile:
    def __init__(self, folder: Path) -> None:
        content = next(filter(None, (text(folder / name) for name in ("GNUmakefile", "makefile", "Makefile"))), "")
        content = content.replace("\\\n", " ")
        self._variables = {"MAKE": "make", "CURDIR": "."}
        for name, operator, value in _VARIABLE.findall(content):
            earlier = f"{self._variables.get(name, '')} " if operator == "+" else ""
            self._variables[name] = (earlier + value).strip()
        self.rules: dict[str, tuple[list[str], list[str]]] = {}
        """Each target's prerequisites and recipe."""
        for targets, needed, first_line, recipe in _RULE.findall(content):
            for target in self._filled(targets).split():
                prerequisites, lines = self.rules.setdefault(target, ([], []))
                prerequisites += self._filled(needed).split()
                lines += filter(str.strip, [first_line, *recipe.split("\n")])

    def commands(self, call: ShellCommand) -> Iterator[ShellCommand]:
        """What a call of make runs."""
        words = [shell.unquoted(word) for word in call.words[1:]]
        self._variables |= dict(word.split("=", 1) for word in words if shell.ASSIGNMENT.fullmatch(word))
        default = [name for name in self.rules if not name.startswith(".")][:1]
        seen: set[str] = set()
        for target in [word for word in words if word in self.rules] or default:
            yield from self._target(target, call, seen)

    def _target(self, name: str, call: ShellCommand, seen: set[str]) -> Iterator[ShellCommand]:
        if name in seen or name not in self.rules:
            return
        seen.add(name)
        prerequisites, lines = self.rules[name]
        for prerequisite in prerequisites:
            yield from self._target(prerequisite, call, seen)
        for line in lines:
            line = self._filled(line).replace("$$", "$").strip().lstrip("@+")
            # A leading dash tells make to go on after a failure.
            if not line.startswith("-"):
                yield from shell.commands(line, replace(call, label=name))

    def _filled(self, line: str) -> str:
        for _ in range(_DEEPEST_VARIABLE):
            line = re.sub(r"(?<!\$)\$[({]([\w.-]+)[)}]", lambda found: self._variables.get(found[1], ""), line)
        return line
