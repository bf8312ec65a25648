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
from msgspec.structs import replace

from orchestrator.core.errors import UsageError
from orchestrator.scan.violations import Violation, digest

# Some tools report a file that they cannot parse as a result, under one of these rules.
_SYNTAX_RULES = ("invalid-syntax", "syntax-error", "E999")
_Level = Literal["error", "warning", "note", "none"]


class _Node(Struct, frozen=True, rename="camel"):
    """The little of SARIF that we read. The rest is ignored."""


class _Address(_Node, frozen=True):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class _Region(_Node, frozen=True):
    start_line: int = 0
    start_column: int = 1
    end_line: int = 0
    end_column: int = 0

    @property
    def is_whole_file(self) -> bool:
        """Tools put a result that has no place in the file at its very start, with no length."""
        return (self.start_line, self.start_column, self.end_column) == (1, 1, 1) and self.end_line <= 1


class _Place(_Node, frozen=True):
    artifact_location: _Address = _Address()
    region: _Region = _Region()


class _Location(_Node, frozen=True):
    physical_location: _Place = _Place()


class _Artifact(_Node, frozen=True):
    location: _Address = _Address()


class _Message(_Node, frozen=True):
    text: str = ""
    id: str = ""
    arguments: tuple[str, ...] = ()


class _Configuration(_Node, frozen=True):
    level: _Level | None = None


class _ComponentReference(_Node, frozen=True):
    name: str = ""
    index: int = -1


class _Rule(_Node, frozen=True):
    """A rule, or a reference to one."""

    id: str = ""
    index: int = -1
    tool_component: _ComponentReference = _ComponentReference()
    default_configuration: _Configuration = _Configuration()
    message_strings: dict[str, _Message] = {}


class _Override(_Node, frozen=True):
    descriptor: _Rule = _Rule()
    configuration: _Configuration = _Configuration()


class _Suppression(_Node, frozen=True):
    status: str = "accepted"


class _Result(_Node, frozen=True):
    message: _Message = _Message()
    rule_id: str | None = None
    rule_index: int = -1
    rule: _Rule = _Rule()
    kind: str = "fail"
    level: _Level | None = None
    baseline_state: str = ""
    locations: tuple[_Location, ...] = ()
    suppressions: tuple[_Suppression, ...] | None = None


class _Driver(_Node, frozen=True):
    name: str
    rules: tuple[_Rule, ...] = ()
    global_message_strings: dict[str, _Message] = {}


class _Tool(_Node, frozen=True):
    driver: _Driver
    extensions: tuple[_Driver, ...] = ()


class _Notification(_Node, frozen=True):
    message: _Message = _Message()
    level: str = "warning"
    locations: tuple[_Location, ...] = ()


class _Invocation(_Node, frozen=True):
    execution_successful: bool = True
    rule_configuration_overrides: tuple[_Override, ...] = ()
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
    for result in run.results or ():
        suppressed = any(suppression.status == "accepted" for suppression in result.suppressions or ())
        if suppressed or result.kind in ("pass", "notApplicable", "informational") or result.baseline_state == "absent":
            continue
        reference = replace(
            result.rule, id=result.rule_id or result.rule.id, index=max(result.rule_index, result.rule.index)
        )
        component, rule = _look_up(reference, run.tool)
        name = reference.id or rule.id or "unnamed"
        level = result.level or _level_of(rule, run)
        place = result.locations[0].physical_location if result.locations else _Place()
        yield Violation(
            _path(place.artifact_location, run, root),
            max(place.region.start_line, 0),
            f"{tool}/{' '.join(name.split())}",
            _text(result.message, component.global_message_strings | rule.message_strings) or name,
            digest(re.sub(r"\d+", "", result.message.text)),
            "note" if level == "none" else level,
            place.region.is_whole_file,
        )


def _look_up(reference: _Rule, tool: _Tool) -> tuple[_Driver, _Rule]:
    """A rule and the part of the tool that defines it, which for CodeQL is an extension."""
    wanted = reference.tool_component
    named = (part for index, part in enumerate(tool.extensions) if index == wanted.index or part.name == wanted.name)
    component = next(named, tool.driver)
    if 0 <= reference.index < len(component.rules):
        return component, component.rules[reference.index]
    # A result's id may have one more part than its rule's, as in `CA5350/md5`.
    for name in (reference.id, reference.id.rpartition("/")[0]):
        for part in (component, *tool.extensions):
            if rule := next((rule for rule in part.rules if rule.id == name), None):
                return part, rule
    return component, reference


def _level_of(rule: _Rule, run: _Run) -> _Level:
    for call in run.invocations:
        for override in call.rule_configuration_overrides:
            if override.configuration.level and _look_up(override.descriptor, run.tool)[1].id == rule.id:
                return override.configuration.level
    return rule.default_configuration.level or "warning"


def _text(message: _Message, templates: dict[str, _Message]) -> str:
    if message.text and not message.arguments:
        return message.text
    template = message.text or templates.get(message.id, _Message()).text
    values = {f"{{{number}}}": value for number, value in enumerate(message.arguments)} | {"{{": "{", "}}": "}"}
    return re.sub(r"\{\{|\}\}|\{\d+\}", lambda found: values.get(found[0], found[0]), template)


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
