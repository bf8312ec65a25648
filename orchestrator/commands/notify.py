"""Runs `[notify] command` when a person is needed, at a pause and at the end. Nothing in here stops a run.

One thread sends them in order, so a slow command holds up no leaf.
"""

import asyncio
import json
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from orchestrator.core.errors import Interrupted, OrchestratorError, Paused, UsageError
from orchestrator.core.secrets.redaction import one_line, printable, redact
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Event, Journal
from orchestrator.forge.address import parse_remote
from orchestrator.forge.text import fit
from orchestrator.git.repository import Git
from orchestrator.planning.epic import parse_epic
from orchestrator.runs.recorded import recorded
from orchestrator.sandbox import process
from orchestrator.views.brief import Need
from orchestrator.views.status import Status, headline

NoticeKind = Literal["needs_person", "paused", "finished"]

# Chat services refuse or cut a longer message.
_TEXT_CHARS = 1500
_OUTPUT_CHARS = 300


class Notifier:
    def __init__(self, project: Project, epic: int | None) -> None:
        """With no epic, or no command in the settings, it does nothing."""
        self._project, self._epic = project, epic
        self._command = project.settings.notify.command if epic else None
        self._thread = ThreadPoolExecutor(1)
        self._timed_out = False
        self._told = set(map(_key, self._needs()))
        self.halt: OrchestratorError | None = None
        """What stopped the run early."""

    def hear(self, event: Event) -> None:
        if self._command and event.kind in ("start", "replay"):
            self._thread.submit(self._forget, event.leaf)
        if self._command and event.kind in ("held", "failed", "reverted", "waits"):
            self._thread.submit(self._tell_needs, event.leaf)

    def finish(self) -> None:
        if self._command and not isinstance(self.halt, Interrupted):
            self._thread.submit(self._tell_needs, None)
            self._thread.submit(self._tell_end).result()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def leave(self) -> None:
        """For a run that will be carried on: tell of its new needs, in the background, and not of its end."""
        if self._command:
            self._thread.submit(self._tell_needs, None)
        self._thread.shutdown(wait=False)

    def _status(self) -> Status | None:
        if self._command and self._epic:
            with suppress(OrchestratorError), Journal(self._project.state_dir, write=False) as journal:
                return recorded(journal, self._epic)
        return None

    def _needs(self) -> list[Need]:
        return status.needs if (status := self._status()) else []

    def _tell_needs(self, stopped: int | None) -> None:
        """Those that are new: of the leaf that has just stopped, or with none, all of them."""
        for need in self._needs():
            if stopped in (None, need.leaf.id) and _key(need) not in self._told and not self._timed_out:
                self._told.add(_key(need))
                text = f"#{need.leaf.id} {one_line(need.leaf.title)}: {need.kind}: {fit(need.text, _TEXT_CHARS)}"
                self._send("needs_person", need.leaf_id, f"{text}\nNext: {need.command}")

    def _forget(self, leaf: int | None) -> None:
        """A leaf that is taken up again and stops as before needs a person again."""
        self._told = {key for key in self._told if key[0] != leaf}

    def _tell_end(self) -> None:
        status, halt = self._status(), self.halt
        parts = [_why(halt) if halt else "", headline(status) if status else ""]
        self._send(_kind_of_end(halt), None, "\n".join(filter(None, parts)))

    def _send(self, kind: NoticeKind, leaf: int | None, text: str) -> None:
        if not send(self._project, kind, self._epic, leaf, text):
            self._timed_out = True


def send(project: Project, kind: NoticeKind, epic: int | None, leaf: int | None, text: str) -> bool:
    """False if the command ran out of time. Blocking, and not for a thread with a running event loop."""
    notify = project.settings.notify
    if not notify.command:
        return True
    line = json.dumps(
        {"event": kind, "epic": epic, "leaf": leaf, "text": fit(printable(redact(text)), 2 * _TEXT_CHARS)}
    )
    running = process.run(
        ["/bin/sh", "-c", notify.command],
        cwd=project.root,
        env=os.environ,
        timeout_s=notify.timeout_s,
        stdin=line + "\n",
        merge=True,
        keep_chars=_OUTPUT_CHARS,
    )
    try:
        done = asyncio.run(running)
    except OSError as error:
        _warn(f"could not start: {error.strerror}")
        return True
    if done.code is None:
        _warn(f"was ended after {notify.timeout_s:g} s")
    elif done.code:
        _warn(f"failed with exit status {done.code}: {done.stdout}")
    return done.code is not None


@dataclass
class JobEnd:
    """How a run with no leaves ended."""

    headline: str = ""
    epic: int | None = None
    """One that it filed."""


@contextmanager
def notifying_of(project: Project, job: str) -> Iterator[JobEnd]:
    """For a run with no leaves, such as an audit. What stops it early must be raised inside."""
    end = JobEnd()
    try:
        yield end
    except Interrupted:
        raise
    except Exception as error:
        halt = error if isinstance(error, OrchestratorError) else OrchestratorError(f"{type(error).__name__}: {error}")
        send(project, _kind_of_end(halt), end.epic, None, f"{_why(halt)}\n{end.headline or job}")
        raise
    send(project, "finished", end.epic, None, end.headline or job)


def _kind_of_end(halt: OrchestratorError | None) -> NoticeKind:
    return "paused" if isinstance(halt, Paused) else "finished"


def _why(halt: OrchestratorError) -> str:
    return f"{'Paused' if isinstance(halt, Paused) else 'Stopped'}: {halt.message} {halt.hint}".strip()[:_TEXT_CHARS]


@contextmanager
def notifying(project: Project, epic: str | int | None) -> Iterator[Notifier]:
    notifier = Notifier(project, _number(project, epic) if epic and project.settings.notify.command else None)
    try:
        yield notifier
    except OrchestratorError as error:
        notifier.halt = error
        raise
    except KeyboardInterrupt:
        notifier.halt = Interrupted("interrupted")
        raise
    except Exception as error:
        notifier.halt = OrchestratorError(f"{type(error).__name__}: {error}")
        raise
    finally:
        notifier.finish()


def _number(project: Project, epic: str | int) -> int | None:
    """None for a text that names no epic, which the command itself then refuses."""
    forge = project.settings.forge
    with suppress(UsageError):
        return parse_epic(str(epic), forge.repo or parse_remote(Git(project.root).remote_url(forge.remote)).repo)
    return None


def _key(need: Need) -> tuple[int, str, str]:
    return need.leaf.id, need.kind, need.text


def _warn(what: str) -> None:
    with suppress(OSError):
        print(f"warning: [notify] command {one_line(redact(what))}", file=sys.stderr, flush=True)
