"""Runs the built-in rules on one file. Pure: the day is passed in."""

from dataclasses import dataclass
from datetime import date

from orchestrator.core.settings import ScanSettings
from orchestrator.scan.comment_rules import check_comments
from orchestrator.scan.comments import is_program, language
from orchestrator.scan.python_rules import check_python
from orchestrator.scan.violations import Violation, digest


@dataclass(frozen=True)
class Checked:
    violations: list[Violation]
    parsed: bool = True
    """False for Python that does not parse, which only the rules on comments and size have seen."""


def check(path: str, text: str, settings: ScanSettings, today: date) -> Checked:
    """The violations in a text whose lines end in line feeds, in order of line."""
    lexer = language(path, text)
    if not lexer:
        return Checked([])
    found = list(check_comments(path, lexer, text, today))
    length = text.count("\n") + (not text.endswith("\n"))
    if is_program(lexer) and length > settings.max_file_lines:
        found.append(oversized(path, f"{length} lines; the limit is {settings.max_file_lines}"))
    in_tree = check_python(path, text, settings.max_function_lines) if lexer == "python" else []
    enabled = [violation for violation in found + (in_tree or []) if violation.rule not in settings.disable]
    return Checked(sorted(enabled), parsed=in_tree is not None)


def oversized(path: str, size: str) -> Violation:
    return Violation(path, 1, "oversized-file", f"the file has {size}", digest())
