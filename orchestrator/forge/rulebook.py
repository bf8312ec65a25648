"""Where the rules that people ask us to remember are kept: in an issue, or beside the local forge's issues. Blocking.

Only people with write access can edit a trusted author's issue. More can close it, so its state means nothing.
"""

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from orchestrator.core.disk import pausing_when_full, write_whole
from orchestrator.core.errors import Paused, SetupFault, UsageError
from orchestrator.core.issues import Draft, Issue, mark, marks
from orchestrator.core.settings import Project
from orchestrator.forge.backlog import Backlog
from orchestrator.forge.filed import issues_with_keys
from orchestrator.forge.local import LocalForge
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Forge
from orchestrator.forge.text import inert
from orchestrator.git.repository import Git

LABEL = "orchestrator-rules"
KEY = "rules:remembered"
_TITLE = "Rules for orchestrator's agents"
_OPENING = (
    "> Every agent of `orchestrator` is given the text below. Edit it to change or delete a rule. "
    "Keep this issue's label and its hidden last line. Closing it changes nothing."
)
_MEMO = "rules"


@dataclass(frozen=True)
class Rules:
    text: str = ""
    where: str = ""
    """An address or a path, for people."""
    ignored: tuple[str, ...] = ()
    """Why each issue that looks like a list of rules does not count."""


class Rulebook(Protocol):
    def read(self, *, afresh: bool = False) -> Rules: ...

    def append(self, line: str) -> None: ...


@runtime_checkable
class LabelIndex(Protocol):
    """A forge that finds an issue by its label faster than `filed` does by its key."""

    def labelled(self, label: str) -> Collection[int]:
        """The issues with this label, open or closed."""


def open_rulebook(project: Project, git: Git, forge: Forge) -> Rulebook | None:
    """None for a forge that cannot edit an issue. It requests nothing."""
    if isinstance(forge, LocalForge):
        return FileRulebook(project.path(project.settings.forge.issues) / "rules.md")
    if isinstance(forge, Backlog):
        return IssueRulebook(forge, forge, Memos(git), project.settings.forge.poll_s)
    return None


class FileRulebook:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, *, afresh: bool = False) -> Rules:
        try:
            return Rules(self._path.read_text("utf-8-sig").strip(), str(self._path))
        except (FileNotFoundError, NotADirectoryError):
            return Rules()
        except UnicodeDecodeError:
            raise SetupFault(f"the rules in {self._path} are not UTF-8 text", "Save the file as UTF-8.") from None
        except OSError as error:
            raise SetupFault(f"cannot read the rules in {self._path}: {error.strerror}", "Make it readable.") from None

    def append(self, line: str) -> None:
        text = f"{self.read().text}\n{line}\n".lstrip()
        try:
            with pausing_when_full(self._path.parent):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(self._path.resolve(), text.encode())
        except OSError as error:
            raise UsageError(f"cannot write {self._path}: {error.strerror}", "Make its folder writable.") from None


class IssueRulebook:
    """The clone notes the issue's number, so that someone who may only change labels cannot take the rules away."""

    def __init__(self, forge: Forge, editor: Backlog, memos: Memos, fresh_for_s: float) -> None:
        self._forge, self._editor, self._memos, self._fresh_for_s = forge, editor, memos, fresh_for_s
        self._lock = threading.Lock()
        self._last: Rules | None = None
        self._stale_at = 0.0
        self._noted: set[int] | None = None

    def read(self, *, afresh: bool = False) -> Rules:
        """Unless `afresh`, a reading lasts for one poll, and for as long as the forge does not answer."""
        with self._lock:
            if self._last and not afresh and time.monotonic() < self._stale_at:
                return self._last
            try:
                self._last = _rules_in(self._issues())
            except Paused:
                if afresh or not self._last:
                    raise
            self._stale_at = time.monotonic() + self._fresh_for_s
            return self._last

    def append(self, line: str) -> None:
        with self._lock:
            numbers = [issue.number for issue in self._issues() if not _objection(issue)]
            if not numbers:
                numbers = [self._forge.file(Draft(KEY, _TITLE, _OPENING, labels=(LABEL,)))]
                self._note(numbers)
            self._editor.edit_body(numbers[0], lambda body: _with_line(body, inert(line)))
            self._stale_at = 0

    def _issues(self) -> list[Issue]:
        if isinstance(self._forge, LabelIndex):
            numbers = set(self._forge.labelled(LABEL))
        else:
            numbers = {issue.number for issue in self._forge.filed(KEY).values()}
        numbers |= self._note(())
        found = issues_with_keys(self._forge, numbers) if numbers else {}
        self._note([number for number, issue in found.items() if not _objection(issue)])
        return [issue for _, issue in sorted(found.items())]

    def _note(self, numbers: Collection[int]) -> set[int]:
        """Returns all that the clone has noted."""
        if self._noted is None:
            self._noted = set(self._memos.read(_MEMO).get("issues", ()))
        if not self._noted.issuperset(numbers):
            self._noted.update(numbers)
            self._memos.update(_MEMO, issues=sorted(self._noted))
        return self._noted


def _objection(issue: Issue) -> str:
    if not issue.trusted:
        return "its author has no write access, and is not in `[forge] trusted`"
    if KEY not in (*marks(issue.body), *(issue.keys or ())):
        return f"it lacks the line `{mark(KEY)}`"
    return ""


def _rules_in(issues: list[Issue]) -> Rules:
    """There are two if two accounts have each filed one, and the first did not trust the other."""
    ours = [issue for issue in issues if not _objection(issue)]
    texts = [_without_mark(issue.body).replace("\u200b", "").replace(_OPENING, "").strip() for issue in ours]
    ignored = [f"agents get no rules from #{issue.number}: {why}" for issue in issues if (why := _objection(issue))]
    where = " and ".join(issue.url or f"#{issue.number}" for issue in ours)
    return Rules("\n".join(filter(None, texts)), where, tuple(ignored))


def _without_mark(body: str) -> str:
    return body.replace("\r\n", "\n").replace(mark(KEY), "").strip()


def _with_line(body: str, line: str) -> str:
    text = _without_mark(body)
    lines = text.split("\n")
    if line in lines:
        return body
    gap = "\n" if lines[-1].startswith("- ") else "\n\n"
    return f"{text}{gap}{line}\n\n{mark(KEY)}"
