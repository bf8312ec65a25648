"""Takes in other tools' SARIF. A log that is missing, malformed or from a failed run is refused, not read as clean."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from orchestrator.core.errors import UsageError
from orchestrator.scan.violations import Violation, digest

# Some tools report a file that they cannot parse as a result, under one of these rules.
_SYNTAX_RULES = ("invalid-syntax", "syntax-error", "E999")


class _Node(Struct, frozen=True, rename="camel"):
    """The little of SARIF that we read. The rest is ignored."""


class _Address(_Node, frozen=True):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class _Region(_Node, frozen=True):
    start_line: int = 0


class _Place(_Node, frozen=True):
    artifact_location: _Address = _Address()
    region: _Region = _Region()


class _Location(_Node, frozen=True):
    physical_location: _Place = _Place()


class _Artifact(_Node, frozen=True):
    location: _Address = _Address()


class _Message(_Node, frozen=True):
    text: str = ""


class _Rule(_Node, frozen=True):
    id: str = ""
    index: int = -1


class _Suppression(_Node, frozen=True):
    status: str = "accepted"


class _Result(_Node, frozen=True):
    message: _Message = _Message()
    rule_id: str | None = None
    rule_index: int = -1
    rule: _Rule = _Rule()
    kind: str = "fail"
    level: Literal["error", "warning", "note", "none"] = "warning"
    baseline_state: str = ""
    locations: tuple[_Location, ...] = ()
    suppressions: tuple[_Suppression, ...] | None = None


class _Driver(_Node, frozen=True):
    name: str
    rules: tuple[_Rule, ...] = ()


class _Tool(_Node, frozen=True):
    driver: _Driver


class _Notification(_Node, frozen=True):
    message: _Message = _Message()
    level: str = "warning"
    locations: tuple[_Location, ...] = ()


class _Invocation(_Node, frozen=True):
    execution_successful: bool = True
    tool_execution_notifications: tuple[_Notification, ...] = ()
    tool_configuration_notifications: tuple[_Notification, ...] = ()


class _Run(_Node, frozen=True):
    tool: _Tool
    results: tuple[_Result, ...] | None = None
    invocations: tuple[_Invocation, ...] = ()
    artifacts: tuple[_Artifact, ...] = ()
    original_uri_base_ids: dict[str, _Address] = {}


class _Log(_Node, frozen=True):
    version: Literal["2.1.0"]
    runs: tuple[_Run, ...]


@dataclass(frozen=True)
class Gap:
    """Something that a tool says it could not check, such as a file that does not parse."""

    tool: str
    path: str
    """Empty if the tool gives no location. Its message may still name a file."""
    message: str

    def hides(self, tool: str, path: str) -> bool:
        is_about_path = path == self.path if self.path else path in self.message
        return tool == self.tool and is_about_path


@dataclass(frozen=True)
class Imported:
    tools: frozenset[str] = frozenset()
    """Every tool that ran, even if it found nothing."""
    violations: tuple[Violation, ...] = ()
    """Each with the digest of its message, which stands until its line of code is read."""
    gaps: tuple[Gap, ...] = ()


def read_sarif(files: Iterable[Path], root: Path) -> Imported:
    """The open results in these logs. One that two runs both report counts once."""
    tools = set()
    gaps: list[Gap] = []
    found: Counter[Violation] = Counter()
    for file in files:
        try:
            for run in msgspec.json.decode(file.read_text("utf-8-sig"), type=_Log).runs:
                tool = re.sub(r"[\s/]+", "-", run.tool.driver.name.strip().lower())
                if run.results is None or not all(call.execution_successful for call in run.invocations):
                    raise UsageError(f"{file} says that {tool} did not finish", "Mend that, and run it again.")
                tools.add(tool)
                found |= Counter(_violations(tool, run, root))
                gaps += _gaps(tool, run, root)
        except OSError as error:
            raise UsageError(f"cannot read {file}: {error.strerror}", "Run the tool that writes it first.") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{file} is not SARIF 2.1.0: {error}", "Ask the tool for SARIF output.") from None
    return Imported(frozenset(tools), tuple(found.elements()), tuple(dict.fromkeys(gaps)))


def _violations(tool: str, run: _Run, root: Path) -> Iterator[Violation]:
    rules = {index: rule.id for index, rule in enumerate(run.tool.driver.rules)}
    for result in run.results or ():
        suppressed = any(suppression.status == "accepted" for suppression in result.suppressions or ())
        if suppressed or result.kind in ("pass", "notApplicable", "informational") or result.baseline_state == "absent":
            continue
        name = result.rule_id or result.rule.id or rules.get(max(result.rule_index, result.rule.index)) or "unnamed"
        place = result.locations[0].physical_location if result.locations else _Place()
        yield Violation(
            _path(place.artifact_location, run, root),
            max(place.region.start_line, 0),
            f"{tool}/{' '.join(name.split())}",
            result.message.text or name,
            digest(re.sub(r"\d+", "", result.message.text)),
            "note" if result.level == "none" else result.level,
        )


def _gaps(tool: str, run: _Run, root: Path) -> Iterator[Gap]:
    reports: list[_Notification | _Result] = [result for result in run.results or () if result.rule_id in _SYNTAX_RULES]
    for call in run.invocations:
        notifications = call.tool_execution_notifications + call.tool_configuration_notifications
        reports += [notification for notification in notifications if notification.level in ("warning", "error")]
    for report in reports:
        for location in report.locations or (_Location(),):
            path = _path(location.physical_location.artifact_location, run, root)
            yield Gap(tool, path, report.message.text or "no reason given")


def _path(address: _Address, run: _Run, root: Path) -> str:
    """From the repository's root if it lies inside, else absolute. Empty if the result names no file."""
    if not address.uri and 0 <= address.index < len(run.artifacts):
        address = run.artifacts[address.index].location
    if not address.uri:
        return ""
    bases, path = dict(run.original_uri_base_ids), _unquoted(address.uri)
    while base := bases.pop(address.uri_base_id, None):
        address, path = base, _unquoted(base.uri) / path
    whole = root / path
    whole = Path(os.path.realpath(whole.parent), whole.name)
    return (whole.relative_to(root) if whole.is_relative_to(root) else whole).as_posix()


def _unquoted(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path if uri.startswith("file:") else uri, errors="surrogateescape"))
