"""The forge without a server: issues are files in a folder, and the target is a local branch.

Every write replaces a whole file at once, under a lock on the folder, so readers and kills never meet half of one.
"""

import fcntl
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from orchestrator.core.comments import short_digest
from orchestrator.core.disk import pausing_when_full, write_whole
from orchestrator.core.errors import FailedClosed, StepFailed, UsageError
from orchestrator.core.issues import Brief, Comment, Draft, Issue, is_our_post, mark, marks, sealed
from orchestrator.core.settings import Project
from orchestrator.forge.address import parse_remote
from orchestrator.forge.backlog import is_named
from orchestrator.forge.changes import Changes
from orchestrator.forge.labels import Labelling
from orchestrator.forge.local.issue_file import encoding_of
from orchestrator.forge.local.issue_folder import IssueFolder
from orchestrator.forge.protocol import Check, Proposal, Standing, Target
from orchestrator.forge.talk import Posted, brief_of
from orchestrator.git.repository import Git

_LANDED = "landed"
# A file's name has 255 bytes at most, and quoting may triple a key.
_KEY_CHARS = 80


class LocalForge:
    def __init__(self, project: Project, git: Git | None = None) -> None:
        settings, git = project.settings.forge, git or Git(project.root)
        self.repo = settings.repo or parse_remote(git.remote_url(settings.remote)).repo
        self._project, self._git = project, git
        self._folder = project.path(settings.issues)
        self._files = IssueFolder(self._folder, self.repo)

    def issues(self, numbers: Collection[int]) -> dict[int, Issue]:
        if not self._folder.is_dir():
            raise UsageError(
                f"the issue folder {self._folder} does not exist",
                'Put each issue there as N.md, name another folder in [forge] issues, or set [forge] kind = "github".',
            )
        found = self._files.scan()
        return {number: self._files.with_children(found[number]) for number in numbers if number in found}

    def changes(self, cursor: Any) -> Changes:
        return self._files.changes(cursor)

    def completed(self, references: Collection[str]) -> set[str]:
        return set()

    def brief(self, number: int) -> Brief:
        issue = self._files.with_children(self._files.open(number).issue(self.repo))
        posts = [self._comment(path) for path in sorted(self._comments(number).glob("*.md"))]
        return brief_of(issue, posts)

    def pulls_of(self, leaves: Collection[int]) -> dict[int, list[int]]:
        return {}

    def talks(self, pulls_by_leaf: Mapping[int, Collection[int]]) -> dict[int, list[Posted]]:
        return {leaf: self._talk(leaf) for leaf in pulls_by_leaf}

    def _talk(self, number: int) -> list[Posted]:
        """A file is as old as its last edit. Of two that are equally old, ours counts as the later."""
        found = []
        for path in sorted(self._comments(number).glob("*.md")):
            with suppress(FileNotFoundError):
                found.append((path.stat().st_mtime_ns, self._comment(path)))
        found.sort(key=lambda each: (each[0], bool(marks(each[1].body))))
        # Only an edit puts a person's words into a file that has our mark.
        return [Posted(number, comment, edited=bool(marks(comment.body))) for _, comment in found]

    def _comment(self, path: Path) -> Comment:
        text = path.read_text(encoding_of(path.read_bytes()), "replace")
        return Comment("local", text.removeprefix("\ufeff"), path.name)

    def file(self, draft: Draft) -> int:
        with self._locked():
            for issue in self._files.scan().values():
                if draft.key in marks(issue.body):
                    return issue.number
            number = self._files.next_number()
            fields: dict[str, object] = {"title": draft.title, "parent": draft.parent}
            fields |= {"blocked_by": [*draft.blocked_by], "files": [*draft.files], "size": draft.size, "state": "open"}
            fields["labels"] = [*draft.labels]
            front = yaml.safe_dump({k: v for k, v in fields.items() if v}, sort_keys=False, allow_unicode=True)
            keys = "\n".join(map(mark, (draft.key, *draft.also)))
            _write(self._folder / f"{number}.md", f"---\n{front}---\n{draft.body.rstrip()}\n\n{keys}\n".encode())
            return number

    def filed(self, prefix: str) -> dict[str, Issue]:
        issues = [self._files.with_children(issue) for issue in reversed(self._files.scan().values())]
        return {key: issue for issue in issues for key in marks(issue.body) if key.startswith(prefix)}

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        issues = self._files.scan()
        labelled = [n for n, issue in issues.items() if issue.state == "open" and is_named(label, *issue.labels)]
        return [number for number in labelled if is_named(milestone, self._files.open(number).milestone)]

    def labellings(self, numbers: Collection[int], label: str) -> dict[int, Labelling]:
        labelled = (issue for issue in self.issues(numbers).values() if is_named(label, *issue.labels))
        return {issue.number: Labelling("local", True, issue.state == "open") for issue in labelled}

    def edit_body(self, number: int, change: Callable[[str], str]) -> None:
        with self._locked():
            file = self._files.open(number)
            _write(file.path.resolve(), file.with_body(change))

    def comment(self, number: int, key: str, text: str) -> None:
        self._write_comment(number, key, text)

    def _write_comment(self, number: int, key: str, text: str) -> None:
        name = quote(key, safe="") if len(key) <= _KEY_CHARS else short_digest(key)
        path, content = self._comments(number) / f"{name}.md", f"{sealed(text, key)}\n".encode()
        with self._locked():
            path.parent.mkdir(exist_ok=True)
            if path.exists() and not is_our_post(said := self._comment(path).body):
                path.rename(path.with_name(f"edited-{short_digest(said)}.md"))
            # Its time says what a person had been shown.
            if not path.exists() or path.read_bytes() != content:
                _write(path, content)

    def close(self, number: int) -> None:
        self._set_state(number, "closed")

    def reopen(self, number: int) -> None:
        self._set_state(number, "open")

    def note_landing(self, number: int, commit: str) -> None:
        self._write_comment(number, _LANDED, f"Landed in {commit}.")

    def noted_landings(self, numbers: Collection[int]) -> dict[int, str]:
        notes = {number: self._comments(number) / f"{_LANDED}.md" for number in numbers}
        texts = {number: path.read_text("utf-8-sig", "replace") for number, path in notes.items() if path.is_file()}
        return {number: found[0] for number, text in texts.items() if (found := re.search(r"[0-9a-f]{40,64}", text))}

    def is_public(self) -> bool:
        return False

    def target(self, epic: int | None) -> Target:
        return LocalTarget(self._project, self._git, epic)

    def checks(self) -> list[Check]:
        try:
            count = len(self._files.scan())
        except UsageError as error:
            return [Check("issues", "failed", error.message, error.hint)]
        if not count:
            return [Check("issues", "warning", f"no issues in {self._folder}", "Put each issue there as N.md.")]
        return [Check("issues", "ok", f"{count} in {self._folder}")]

    def _comments(self, number: int) -> Path:
        return self._folder / f"{number}.comments"

    def _set_state(self, number: int, state: str) -> None:
        with self._locked():
            file = self._files.open(number)
            if (file.issue(self.repo).state == "open") != (state == "open"):
                _write(file.path.resolve(), file.with_state(state))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                with pausing_when_full(self._folder):
                    yield
            finally:
                os.close(folder)
        except OSError as error:
            raise StepFailed(f"cannot write in {self._folder}: {error.strerror}", "Make it writable.") from None


def _write(path: Path, data: bytes) -> None:
    """Replace a file at once. The folder's lock makes the one temporary name safe."""
    write_whole(path, data, draft_name=".orchestrator.tmp")


class LocalTarget:
    """The branch `orchestrator/epic-N`. It moves only by compare-and-swap, and never while it is checked out."""

    poll_s = 0.0

    def __init__(self, project: Project, git: Git, epic: int | None) -> None:
        self._git, self._base, self._remote = git, project.settings.base, project.settings.forge.remote
        self.name = self._base if epic is None else f"orchestrator/epic-{epic}"
        self._ref = f"refs/heads/{self.name}"
        self._base_commit()

    def head(self) -> str:
        return self._git.resolve(self._ref) or self._base_commit()

    def prepare(self) -> None:
        self._refuse_if_checked_out()
        if not self._git.resolve(self._ref):
            self._git.move(self._ref, self._base_commit(), None)

    def published(self, branch: str) -> str | None:
        return None

    def propose(self, proposal: Proposal) -> str:
        return ""

    def standings(self, proposals: Sequence[Proposal]) -> dict[int, Standing]:
        return {proposal.leaf: Standing("clear") for proposal in proposals}

    def answer(self, proposal: Proposal, request: str, text: str) -> None:
        """Nobody can ask for changes here."""

    def land(self, proposal: Proposal, head: str, merged: str) -> None:
        self._refuse_if_checked_out()
        if not self._git.move(self._ref, merged, head):
            # A person may have deleted the branch.
            self.prepare()
            self._git.move(self._ref, merged, head)

    def withdraw(self, branch: str) -> None:
        """Nothing was published."""

    def deliver(self, title: str, body: str) -> str:
        if self._git.is_ancestor(self.head(), self._base_commit()):
            return ""
        return f"On {self._base}, run: git merge {self.name}"

    def _base_commit(self) -> str:
        for name in (f"refs/heads/{self._base}", f"refs/remotes/{self._remote}/{self._base}", self._base):
            if commit := self._git.resolve(name):
                return commit
        raise UsageError(
            f"the base `{self._base}` is no branch or commit of this repository",
            "Set `base` in the settings to the branch that work starts from.",
        )

    def _refuse_if_checked_out(self) -> None:
        if where := self._git.checked_out(self.name):
            raise FailedClosed(
                f"{self.name} is checked out in {where}, and moving it would change that checkout",
                "Switch to another branch there, then run the command again.",
            )
