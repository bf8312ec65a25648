"""What outlasts an interrupted run of Claude Code or Codex: its conversation's id, and the files after each turn.

The program keeps the conversation itself, on this machine. Where that is gone, a new one carries on from the files.
"""

import asyncio
import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from orchestrator.agents.backend import Job
from orchestrator.core.errors import OrchestratorError

_NEW_CONVERSATION = (
    "\n\nAn earlier attempt at this was interrupted. Its unfinished edits are in the files: carry on from them."
)
_RESUMED = (
    "You were interrupted. The folder is now {folder}, and your last step may be missing from it. "
    "Look at the files, carry on from them, and give your answer."
)


class _Checkpoint(Struct):
    unfinished: str | None = None
    """A snapshot of the files."""
    conversation: str | None = None
    task: str = ""
    """A hash of what the conversation was asked, and by whom it was answered."""


class Session:
    def __init__(self, job: Job, folder: Path, pattern: str) -> None:
        """`pattern` finds the files of the conversation `{id}` in the program's `folder`."""
        self._job, self._folder, self._pattern = job, folder, pattern
        self._task = hashlib.sha256(ascii([job.agent.backend, job.model, job.prompt]).encode()).hexdigest()
        self._snapshot: str | None = None
        self._turn_ended = asyncio.Event()
        self.id: str | None = None
        """The conversation to resume; once the program has started, the one that it holds."""

    async def restore(self) -> None:
        job = self._job
        kept = msgspec.convert(job.record.load() or {}, _Checkpoint)
        self.id, self._snapshot = kept.conversation, kept.unfinished
        if kept.task != self._task or not self._files():
            self.end_conversation()
        try:
            if self._snapshot:
                await job.site.reset(self._snapshot)
        except OrchestratorError as error:
            job.record.log("error", f"Starting afresh, since the unfinished edits are gone: {error}")
            self.discard()
            await job.site.reset()

    def prompt(self) -> tuple[str, str]:
        """The part that sibling calls share, and the rest."""
        job = self._job
        if self.id:
            return "", _RESUMED.format(folder=job.site.path)
        return job.call.shared, job.prompt.removeprefix(job.call.shared) + _NEW_CONVERSATION * bool(self._snapshot)

    def turn_ended(self) -> None:
        self._turn_ended.set()

    async def save_each_turn(self) -> None:
        while await self._turn_ended.wait():
            self._turn_ended.clear()
            with suppress(OrchestratorError, OSError):  # The program works on, and may remove a file under git's hands.
                await self.save()

    async def save(self) -> None:
        if not self._job.call.read_only:
            self._snapshot = await self._job.site.snapshot()
        self._job.record.save(msgspec.to_builtins(_Checkpoint(self._snapshot, self.id, self._task)))

    def end_conversation(self) -> None:
        """Take it out of the user's own history."""
        for file in self._files():
            file.unlink(missing_ok=True)
            with suppress(OSError):
                file.parent.rmdir()
        self.id = None

    def discard(self) -> None:
        self.end_conversation()
        self._snapshot = None
        self._job.record.save({})

    def _files(self) -> list[Path]:
        return list(self._folder.glob(self._pattern.format(id=self.id))) if self.id else []
