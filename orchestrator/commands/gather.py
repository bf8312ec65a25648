"""`gather`: one epic that lists loose issues. It changes none of them, and so no issue's parent.

The same selection finds the same epic again by its mark, for as long as that epic is open.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Draft, Issue
from orchestrator.core.settings import Project
from orchestrator.engine.journal import digest
from orchestrator.forge.backlog import Backlog
from orchestrator.forge.filed import issues_with_keys
from orchestrator.forge.protocol import Forge
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.planning.epic import parse_epic
from orchestrator.planning.family import MAX_ISSUES
from orchestrator.runs.survey import survey
from orchestrator.steps import rulebook
from orchestrator.views.posts import title

_TASK = re.compile(r"^[-*] \[[ xX]\] #(\d+)\b.*\n?", re.MULTILINE)
_OPENING = "`orchestrator gather` keeps this list current. Write any order or rule for these issues below it."


@dataclass(frozen=True)
class Gathered:
    epic: int
    leaves: list[int]
    is_new: bool
    warnings: list[str]


def gather(project: Project, named: Sequence[str], label: str | None, milestone: str | None) -> Gathered:
    if not (named or label or milestone):
        raise UsageError("there is nothing to gather", "Name issues, or give --label or --milestone.")
    forge = open_forge(project, Git(project.root))
    numbers = sorted({parse_epic(text, forge.repo) for text in named})
    matching = _backlog(forge).open_issues(label, milestone) if label or milestone else []
    wanted, warnings = _choose(forge, numbers, matching)

    selection = [(label or "").casefold(), (milestone or "").casefold()] if label or milestone else numbers
    prefix = f"gather:{digest(selection)[:12]}:"
    earlier = forge.filed(prefix)
    current = next((issue for issue in earlier.values() if issue.state == "open"), None)
    if current:
        epic = current.number
        _update(forge, current, wanted)
    elif wanted:
        body = f"{_OPENING}\n\n## Tasks\n\n{_lines(wanted)}"
        epic = forge.file(Draft(f"{prefix}{len(earlier) + 1}", _title(numbers, label, milestone), body))
    else:
        raise UsageError("no open issue matches", " ".join(["Check the names.", *(f"{w}." for w in warnings)]))
    loaded = survey(project, epic).epic
    return Gathered(epic, sorted(loaded.leaves), current is None, [*warnings, *loaded.warnings])


def _backlog(forge: Forge) -> Backlog:
    if not isinstance(forge, Backlog):
        hint = "Name the issues, or give the forge `open_issues` and `edit_body`."
        raise UsageError("this forge can neither list issues nor edit an epic", hint)
    return forge


def _choose(forge: Forge, named: list[int], matching: list[int]) -> tuple[list[int], list[str]]:
    """The issues to list, and why each of the others is left out."""
    numbers = sorted({*named, *matching})
    if len(numbers) >= MAX_ISSUES:
        raise UsageError(f"{len(numbers)} issues are too many for one epic", "Gather them in parts.")
    issues = issues_with_keys(forge, numbers)
    for number in named:
        if number not in issues or issues[number].is_pull_request:
            raise UsageError(f"#{number} is no issue of this repository", "Check its number.")
    objections = {number: _objection(issue) for number, issue in sorted(issues.items())}
    warnings = [f"#{number} is not gathered: {why}" for number, why in objections.items() if why]
    return [number for number, why in objections.items() if not why], warnings


def _objection(issue: Issue) -> str:
    if issue.state != "open":
        return "it is closed"
    if rulebook.KEY in (issue.keys or ()):
        return "it holds the remembered rules"
    if issue.deferred:
        return f"it is a follow-up, which `orchestrator wave {issue.number}` runs"
    return "it is a gathered epic" if any(key.startswith("gather:") for key in issue.keys or ()) else ""


def _update(forge: Forge, epic: Issue, wanted: list[int]) -> None:
    """Closed issues stay listed, because they may have landed on the epic's branch."""
    listed = forge.issues([int(number) for number in _TASK.findall(epic.body)])
    dropped = {number for number, issue in listed.items() if issue.state == "open" and number not in wanted}
    if not wanted and dropped == listed.keys():
        raise UsageError("no open issue matches any more", f"Close epic {epic.number} if it is no longer wanted.")
    if dropped or set(wanted) - listed.keys():
        _backlog(forge).edit_body(epic.number, lambda body: relisted(body, wanted, dropped))


def relisted(body: str, wanted: Sequence[int], dropped: Collection[int]) -> str:
    """The body with its list brought up to date, and all that people have written kept."""
    tasks = list(_TASK.finditer(body))
    listed = {int(task[1]) for task in tasks}
    if new := _lines([number for number in wanted if number not in listed]):
        at = tasks[0].start() if tasks else len(body)
        body = body[:at] + (new if tasks else f"\n\n## Tasks\n\n{new}") + body[at:]
    return _TASK.sub(lambda task: "" if int(task[1]) in dropped else task[0], body)


def _lines(numbers: Sequence[int]) -> str:
    """With no titles, whose words could be read as an order."""
    return "".join(f"- [ ] #{number}\n" for number in numbers)


def _title(numbers: list[int], label: str | None, milestone: str | None) -> str:
    filters = [f"{kind} {name}" for kind, name in (("label", label), ("milestone", milestone)) if name]
    return title(f"Epic: {' and '.join(filters) or 'issues ' + ', '.join(map(str, numbers))}")
