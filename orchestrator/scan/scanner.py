"""Scans a stream of files, and records what it did not check, so that unseen is never taken for fixed."""

import platform
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from orchestrator.core.errors import UsageError
from orchestrator.core.secrets.redaction import one_line, redact
from orchestrator.core.settings import ScanSettings
from orchestrator.scan.comments import is_program, language
from orchestrator.scan.files import File, excluder
from orchestrator.scan.imported import Gap, Imported
from orchestrator.scan.kinds import MAX_BYTES
from orchestrator.scan.python_rules import SYNTAX_RULES
from orchestrator.scan.rules import check, oversized
from orchestrator.scan.samples import line_hashes
from orchestrator.scan.violations import RULES, Violation, digest


@dataclass
class Scan:
    tools: frozenset[str]
    disabled: tuple[str, ...]
    violations: list[Violation] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    """Every file's `Kind`, or "excluded"."""
    hashes: dict[str, Sequence[int]] = field(default_factory=dict)
    """The `line_hashes` of each file that was read as text."""
    unparsed: set[str] = field(default_factory=set)
    gaps: list[Gap] = field(default_factory=list)
    """What other tools could not check."""
    warnings: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        """How many files there are of each kind."""
        return dict(Counter(self.kinds.values()).most_common())

    def covers(self, path: str, rule: str) -> bool:
        """Whether a violation of this rule in this file would have been found."""
        kind = self.kinds.get(path, "gone")
        if rule in self.disabled or kind in ("excluded", "unreadable"):
            return False
        if rule not in RULES:
            tool = rule.partition("/")[0]
            return tool in self.tools and not any(gap.hides(tool, path) for gap in self.gaps)
        return kind != "huge" and not (path in self.unparsed and rule in SYNTAX_RULES)


def scan(files: Iterable[File], settings: ScanSettings, today: date, imported: Imported | None = None) -> Scan:
    """Run the rules on all source files, holding one at a time, and add other tools' results."""
    for rule in settings.disable:
        if rule not in RULES and "/" not in rule:
            raise UsageError(f"`scan.disable` names no rule `{rule}`", f"Use {', '.join(RULES)}, or `tool/rule`.")
    imported = imported or Imported()
    excluded = excluder(settings.exclude)
    theirs = defaultdict(list)
    for violation in imported.violations:
        if not excluded(violation.path):
            theirs[violation.path].append(violation)
    result = Scan(imported.tools, settings.disable)
    result.gaps = [gap for gap in imported.gaps if not excluded(gap.path)]
    for gap in result.gaps:
        result.warnings.append(
            one_line(redact(f"{gap.tool} could not check {gap.path or 'everything'}: {gap.message}"))
        )
    for file in files:
        result.kinds[file.path] = "excluded" if excluded(file.path) else file.kind
        if result.kinds[file.path] != "excluded":
            _add(result, file, theirs.pop(file.path, []), settings, today)
    for path, violations in theirs.items():
        result.violations += violations
        if path:
            result.warnings.append(f"SARIF names {path}, which is no file of this tree")
    result.violations = sorted(found for found in result.violations if found.rule not in settings.disable)
    return result


def _known_by_code(imported: Violation, code: str | None) -> Violation:
    """Another tool's result, with the digest of its line of code if there is one."""
    if code is None:
        return imported
    if imported.whole_file:
        return replace(imported, line_digest=digest(code))
    return replace(imported, digest=digest(code))


def _add(result: Scan, file: File, theirs: list[Violation], settings: ScanSettings, today: date) -> None:
    if file.kind == "unreadable":
        result.warnings.append(f"{file.path} cannot be read, and was not checked")
    if file.kind not in ("source", "huge") and not theirs:
        return
    text = file.text
    result.hashes[file.path] = line_hashes(text)
    if theirs:
        lines = dict(enumerate(text.split("\n"), 1))
        result.violations += [_known_by_code(found, lines.get(found.line)) for found in theirs]
    if file.kind == "huge" and is_program(language(file.path, text)):
        result.violations.append(oversized(file.path, f"{file.size:,} bytes; over {MAX_BYTES:,}, no other rule runs"))
    elif file.kind == "source":
        checked = check(file.path, text, settings, today)
        result.violations += checked.violations
        if not checked.parsed:
            result.unparsed.add(file.path)
            result.warnings.append(
                f"{file.path} does not parse as Python {platform.python_version()}: "
                "only its comments and size were checked"
            )
