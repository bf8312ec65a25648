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
from typing import Literal

from orchestrator.core.errors import Interrupted, OrchestratorError, Paused, UsageError
from orchestrator.core.redaction import one_line, printable, redact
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
        kind: NoticeKind = "paused" if isinstance(halt, Paused) else "finished"
        why = f"{'Paused' if kind == 'paused' else 'Stopped'}: {halt.message} {halt.hint}".strip() if halt else ""
        self._send(kind, None, "\n".join(filter(None, [why[:_TEXT_CHARS], headline(status) if status else ""])))

    def _send(self, kind: NoticeKind, leaf: int | None, text: str) -> None:
        line = json.dumps({"event": kind, "epic": self._epic, "leaf": leaf, "text": printable(redact(text))})
        limit_s = self._project.settings.notify.timeout_s
        running = process.run(
            ["/bin/sh", "-c", self._command or ""],
            cwd=self._project.root,
            env=os.environ,
            timeout_s=limit_s,
            stdin=line + "\n",
            merge=True,
            keep_chars=_OUTPUT_CHARS,
        )
        try:
            done = asyncio.run(running)
        except OSError as error:
            _warn(f"could not start: {error.strerror}")
            return
        if done.code is None:
            self._timed_out = True
            _warn(f"was ended after {limit_s:g} s")
        elif done.code:
            _warn(f"failed with exit status {done.code}: {done.stdout}")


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
