"""Where the rules that people ask us to remember are kept: in an issue, or beside the local forge's issues. Blocking.

Only people with write access can edit a trusted author's issue. More can close it, so its state means nothing.

A forge lets the later of two edits of a text overwrite the earlier. So a rule is first posted as a comment, its copy.
A hidden line of the text lists the copies that it has taken in. An overwritten rule is not listed, and counts by its
copy. A rule that a person has deleted is still listed, and stays deleted.
"""

import os
import secrets
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import Paused, SetupFault, UsageError
from orchestrator.core.issues import Draft, Issue, mark, marks
from orchestrator.core.settings import Project
from orchestrator.forge.backlog import Backlog
from orchestrator.forge.filed import issues_with_keys
from orchestrator.forge.local.forge import LocalForge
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
_COPY, _TAKEN = "rules:copy:", "rules:taken:"
_ABOUT_COPY = "Added to the issue's text. Change or delete it there."
# Looking for an issue that has lost its label lists every issue of the repository.
_SEARCH_GAP_S = 24 * 3600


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
        """In one write at the file's end, since clones that share the folder share no lock."""
        try:
            with pausing_when_full(self._path.parent):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a+b") as file:
                    file.seek(max(file.tell() - 1, 0))
                    gap = "" if file.read() in (b"", b"\n") else "\n"
                    file.write(f"{gap}{line}\n".encode())
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            raise UsageError(f"cannot write {self._path}: {error.strerror}", "Make its folder writable.") from None


class IssueRulebook:
    """Someone who may only change labels cannot take the rules away.

    A clone notes the issue's number. One that knows of none also looks for the issue by its mark, once a day.
    """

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
                issues = self._issues()
                copies = {issue.number: self._copies(issue.number) for issue in issues if not _objection(issue)}
                self._last = _rules_in(issues, copies)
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
            number, id_ = numbers[0], secrets.token_hex(4)
            earlier = self._copies(number)
            self._editor.edit_body(number, lambda body: _with_list(body, earlier))
            self._forge.comment(number, _COPY + id_, f"{line}\n\n{_ABOUT_COPY}")
            copies = self._copies(number) | {id_: line}
            self._editor.edit_body(number, lambda body: _with_copies(body, copies))
            self._stale_at = 0

    def _copies(self, number: int) -> dict[str, str]:
        """Each rule's line, by the id of its copy."""
        copies: dict[str, str] = {}
        for note in self._forge.brief(number).notes:
            line = note.partition("\n")[0].replace("\u200b", "").strip()
            copies |= {key.removeprefix(_COPY): line for key in marks(note) if key.startswith(_COPY)}
        return copies

    def _issues(self) -> list[Issue]:
        numbers = set(self._forge.labelled(LABEL)) if isinstance(self._forge, LabelIndex) else self._marked()
        numbers |= self._note(())
        found = issues_with_keys(self._forge, numbers) if numbers else {}
        if all(map(_objection, found.values())) and self._is_search_due():
            if marked := self._marked():
                found |= issues_with_keys(self._forge, marked)
            else:
                self._memos.update(_MEMO, searched_at=time.time())
        self._note([number for number, issue in found.items() if not _objection(issue)])
        return [issue for _, issue in sorted(found.items())]

    def _marked(self) -> set[int]:
        return {issue.number for issue in self._forge.filed(KEY).values()}

    def _is_search_due(self) -> bool:
        searched_at: float = self._memos.read(_MEMO).get("searched_at", 0)
        return isinstance(self._forge, LabelIndex) and abs(time.time() - searched_at) > _SEARCH_GAP_S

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


def _rules_in(issues: list[Issue], copies: Mapping[int, Mapping[str, str]]) -> Rules:
    """There are two if two accounts, or two machines at once, have each filed one."""
    ours = [issue for issue in issues if not _objection(issue)]
    bodies = [_without_marks(_with_copies(issue.body, copies[issue.number])) for issue in ours]
    texts = [body.replace("\u200b", "").replace(_OPENING, "").strip() for body in bodies]
    ignored = [f"agents get no rules from #{issue.number}: {why}" for issue in issues if (why := _objection(issue))]
    where = " and ".join(issue.url or f"#{issue.number}" for issue in ours)
    return Rules("\n".join(filter(None, texts)), where, tuple(ignored))


def _without_marks(body: str) -> str:
    for key in marks(body):
        if key == KEY or key.startswith(_TAKEN):
            body = body.replace(mark(key), "")
    return body.replace("\r\n", "\n").strip()


def _taken(body: str) -> list[str] | None:
    """The ids of the copies that this text has taken in. None if it lacks that line."""
    lists = [key.removeprefix(_TAKEN) for key in marks(body) if key.startswith(_TAKEN)]
    return list(filter(None, ".".join(lists).split("."))) if lists else None


def _with_marks(text: str, taken: Iterable[str]) -> str:
    return f"{text}\n\n{mark(_TAKEN + '.'.join(taken))}\n{mark(KEY)}"


def _with_list(body: str, earlier: Iterable[str]) -> str:
    """If a person has removed the list, the rules that they deleted must not come back."""
    return _with_marks(_without_marks(body), earlier) if _taken(body) is None else body


def _with_copies(body: str, copies: Mapping[str, str]) -> str:
    """With each rule that it has never taken in."""
    taken = _taken(body)
    if taken is None or not (new := [id_ for id_ in copies if id_ not in taken]):
        return body
    text = _without_marks(body)
    for line in (inert(copies[id_]) for id_ in new):
        lines = text.split("\n")
        if line not in lines:
            text += ("\n" if lines[-1].startswith("- ") else "\n\n") + line
    return _with_marks(text, [*taken, *new])
