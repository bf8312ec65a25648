"""One question to an agent, and what its caller lends it: a worktree, a meter and a record."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from orchestrator.core.roles import ROLE_TABLE, Role
from orchestrator.core.usage import Usage
from orchestrator.sandbox.process import Finished


@dataclass(frozen=True)
class Picture:
    name: str
    media_type: str
    base64: str

    @property
    def size(self) -> int:
        return len(self.base64) * 3 // 4

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass(frozen=True)
class Call:
    role: Role
    shared: str
    """The prompt's start. Sibling calls (the lenses, the skeptics) have it byte for byte, so it can be cached."""
    own: str = ""
    """The prompt's end, which is this call's alone."""
    leaf: int | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    model: str | None = None
    """Overrides the role's model."""
    pictures: tuple[Picture, ...] = ()
    """They go before `shared`, and so are cached with it."""

    @property
    def read_only(self) -> bool:
        return not ROLE_TABLE[self.role].edits


class Site(Protocol):
    """The worktree that an agent works in."""

    @property
    def path(self) -> Path:
        """Its folder, which `reset` may change."""

    async def run(self, command: str, timeout_s: float, *, services: bool = True) -> Finished:
        """Run a shell command there, contained. In a call that may edit, it gets fresh `[services]`."""

    @property
    def has_copy(self) -> bool:
        """Whether the call may use `run_in_copy`."""

    async def run_in_copy(self, command: str, timeout_s: float) -> Finished:
        """Run a shell command, contained, in a throw-away copy that is set up when it is first needed."""

    async def reset(self, snapshot: str | None = None) -> None:
        """Put the files back as the call found them, or as a `snapshot` has them."""

    async def snapshot(self) -> str:
        """Keep the files as they are now, durably."""

    async def illegal_edits(self) -> list[str]:
        """The files that were changed though the call is read-only."""


class Tab(Protocol):
    """The bill of one try."""

    def add(self, usage: Usage) -> None:
        """Record one response's usage at once. A request that was turned away unbilled is `Usage(cost_usd=0)`."""

    async def extend(self) -> None:
        """Reserve a further request. May wait for calls in flight; raises `Paused` at the budget."""

    def ceiling_usd(self) -> float | None:
        """The most that this try may spend, for a program that takes a ceiling."""


class Meter(Protocol):
    def open(self, backend: str, model: str | None) -> AbstractAsyncContextManager[Tab]:
        """Count one try and reserve its likely cost. Raises `Paused` at the budget. An exception marks it failed."""


class Record(Protocol):
    """What outlives the process: a transcript for people, and a checkpoint to resume from."""

    def log(self, kind: str, text: str) -> None:
        """Append to the transcript: `try`, `text`, `tool`, `result`, `error` or `output`. It redacts."""

    def save(self, checkpoint: Mapping[str, Any]) -> None:
        """Keep this JSON in place of the last."""

    def load(self) -> dict[str, Any] | None: ...
