"""A run's presence on the bus: one coordinator actor for all runs, and one actor a lane.

The bus only tells and wakes. Mail grants nothing, and once a run has joined, no trouble with the bus stops it:
the journal holds every handoff. Each process follows the log from a position of its own, so an ack by one
process hides nothing from another. Calls block, and may come from any thread.
"""

import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from orchestrator.bus import index, js, lanes
from orchestrator.bus.errors import BusError, DamagedLog, LockTimeoutError
from orchestrator.bus.js import Json
from orchestrator.bus.state import State
from orchestrator.bus.store import Batch, Bus
from orchestrator.core.locks import Lock
from orchestrator.core.redaction import redact
from orchestrator.core.settings import Project

T = TypeVar("T")

COORDINATOR = "coordinator"
LANE = "lane"
# After a timeout, calls wait only long enough to outlast an ordinary append, until one of them succeeds.
_STUCK_TIMEOUT_MS = 50
# How soon mail is looked for again after the bus failed, though the log has not grown.
_LOOK_AGAIN_S = 5
_NAMES_EPIC = re.compile(r"\bepic[- ]#?([0-9]{1,12})\b", re.IGNORECASE)


def default_dir() -> Path:
    """Where Gaia keeps a bus when it is told nothing."""
    base = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(base, "gaia-interagent", "data").absolute()


def bus_dir(project: Project | None) -> Path:
    if js.given(named := os.environ.get("GAIA_INTERAGENT_DATA_DIR")):
        return Path(os.path.abspath(named))
    return project.state_dir / "bus" if project else default_dir()


def speaker(state: State) -> str:
    """Whom a command speaks as when it is not told: Gaia's coordinator if this bus has one, else ours."""
    return "gaia" if state.named("gaia") else COORDINATOR


class Crew:
    def __init__(self, folder: Path, epic: int, warn: Callable[[str], None]) -> None:
        self.epic = epic
        self._bus = Bus(folder)
        self._warn = warn
        self._warned = threading.Lock()
        self._turn = threading.RLock()
        self._timeout_ms = self._bus.timeout_ms
        self._damaged: list[int] | None = None
        self._collected: list[int] | None = None
        self._look_again_at = float("inf")
        self._read_to: int | None = None
        self._lanes: set[int] = set()
        self._lanes_turn = threading.Lock()

    def join(self) -> None:
        """Register or reuse the coordinator. A damaged log or an unusable folder raises; a stuck lock only warns."""

        def work(batch: Batch) -> int:
            _coordinator(batch)
            return batch.state.totals.events

        with self._turn:
            try:
                self._read_to = self._bus.transact(work)
            except LockTimeoutError as error:
                self._bus.timeout_ms = min(self._timeout_ms, _STUCK_TIMEOUT_MS)
                self._warn_once(error)

    def take_lane(self, limit: int) -> "Lane | None":
        """The lowest free lane, or None when all runs on the bus together have as many as they may."""
        with self._lanes_turn:
            admitted: tuple[int, Lock | None] | None
            try:
                admitted = lanes.admit(self._bus.folder, limit)
            except OSError as error:
                self._warn_once(BusError(f"cannot count the lanes of other runs: {error}"))
                admitted = next(((number, None) for number in range(1, limit + 1) if number not in self._lanes), None)
            if not admitted:
                return None
            self._lanes.add(admitted[0])
            return Lane(self, admitted[0], admitted[1], limit > lanes.SUPPORTED_LANES)

    def report(self, kind: str, leaf: int, text: str) -> None:
        """Put news of a leaf on the log for anyone to read."""
        self._try(lambda batch: self._tell(batch, _coordinator(batch), kind, leaf, f"{kind}: {text}" if text else kind))

    def changed(self) -> bool:
        return index.stamp(self._bus.log) != self._collected or time.monotonic() >= self._look_again_at

    def collect(self, status: Callable[[], str]) -> bool:
        """Ack the mail and answer requests for status. True if a handoff came that may be for this epic."""
        # `status` is called between two transactions, so that it never runs under the lock.
        return bool(woken if (woken := self._collect(None)) is not None else self._collect(status()))

    def _collect(self, status: str | None) -> bool | None:
        """None, with nothing written, if there is a request to answer and no `status` yet."""

        def work(batch: Batch) -> tuple[bool | None, int | None]:
            me = _coordinator(batch)
            recent = [] if self._read_to is None else list(batch.state.messages(self._read_to))
            mail = {m["messageId"]: m for m in batch.state.pending(me) + recent if self._is_mine(m, me)}.values()
            # The runner and the merge loop of one epic may be two processes. One answer is enough.
            answered = {m["text"].partition(":")[0] for m in recent if m.get("from") == me}
            requests = [m for m in mail if _asks_status(m, me) and self._answer_title(m) not in answered]
            if requests and status is None:
                return None, self._read_to
            for request in requests:
                route = {"from": me, "to": request.get("replyTo"), "correlationId": request.get("correlationId")}
                text = redact(f"{self._answer_title(request)}: {status}")
                batch.do("send", route | {"kind": "status", "text": text})
            for message in mail:
                if message.get("ackedBy") is None:
                    batch.do("ack", {"actorId": me, "messageId": message["messageId"]})
            return any(m.get("kind") == "handoff" for m in mail), batch.state.totals.events

        with self._turn:
            before = index.stamp(self._bus.log)
            if (outcome := self._try(work)) is None:
                self._collected, self._look_again_at = before, time.monotonic() + _LOOK_AGAIN_S
                return False
            woken, self._read_to = outcome
            if woken is not None:
                self._collected, self._look_again_at = self._bus.stamp, float("inf")
            return woken

    def _is_mine(self, message: Json, me: str) -> bool:
        """All mail to the coordinator is, but a handoff or a request for status that names another epic."""
        if message["to"] != me:
            return False
        named = _NAMES_EPIC.findall(str(message.get("correlationId"))) or _NAMES_EPIC.findall(message["text"])
        wakes = message.get("kind") == "handoff" or _asks_status(message, me)
        return not (wakes and named) or self.epic in map(int, named)

    def _answer_title(self, request: Json) -> str:
        return f"epic-{self.epic}, in answer to {request['messageId']}"

    def _about(self, leaf: int, text: str) -> str:
        return redact(f"leaf #{leaf} of epic-{self.epic} {text}")

    def _tell(self, batch: Batch, sender: str, kind: str, leaf: int, text: str) -> None:
        """News needs no reader, so it is acked in the same append and never piles up."""
        me = _coordinator(batch)
        route = {"from": sender, "to": me, "correlationId": f"epic-{self.epic}"}
        if sent := batch.do("send", route | {"kind": kind, "text": self._about(leaf, text)}).result:
            batch.do("ack", {"actorId": me, "messageId": sent["messageId"]})

    def _try(self, work: Callable[[Batch], T]) -> T | None:
        with self._turn:
            if (now := index.stamp(self._bus.log)) == self._damaged:
                return None
            try:
                outcome = self._bus.transact(work)
            except BusError as error:
                self._damaged = now if isinstance(error, DamagedLog) else None
                self._bus.timeout_ms = min(self._timeout_ms, _STUCK_TIMEOUT_MS)
                self._warn_once(error)
                return None
            self._bus.timeout_ms = self._timeout_ms
            return outcome

    def _warn_once(self, error: BusError) -> None:
        if self._warned.acquire(blocking=False):
            self._warn(f"{error.message}. The run goes on without the bus, and loses nothing. {error.hint}".strip())


class Lane:
    """One of the bus's lanes, held until `release` or until this process dies."""

    def __init__(self, crew: Crew, number: int, lock: Lock | None, experimental: bool) -> None:
        self.number = number
        self._crew = crew
        self._lock = lock
        self._label = " (experimental lanes)" if experimental else ""
        self._held = True

    def begin(self, leaf: int) -> None:
        self._crew._try(lambda batch: self._beat(batch, leaf, "begins"))

    def progress(self, leaf: int, stage: str) -> None:
        """Say that the leaf has reached a stage. The heartbeat that goes with it shows only that the lane lives."""
        text = f"is at {stage}{self._label}"
        self._crew._try(lambda batch: self._crew._tell(batch, self._beat(batch, leaf, text), "progress", leaf, text))

    def handoff(self, leaf: int, commit: str) -> None:
        def work(batch: Batch) -> None:
            route = {"from": self._actor(batch), "to": _coordinator(batch), "correlationId": f"epic-{self._crew.epic}"}
            batch.do("handoff", route | {"summary": self._crew._about(leaf, f"is ready at {commit}{self._label}")})

        self._crew._try(work)

    def release(self) -> None:
        with self._crew._lanes_turn:
            if self._held:
                self._held = False
                self._crew._lanes.discard(self.number)
                if self._lock:
                    self._lock.release()

    def _beat(self, batch: Batch, leaf: int, text: str) -> str:
        ref = self._actor(batch)
        batch.do("heartbeat", {"actorId": ref, "note": self._crew._about(leaf, text)})
        return ref

    def _actor(self, batch: Batch) -> str:
        label = ["experimental"] if self.number > lanes.SUPPORTED_LANES else []
        return _actor(batch, f"{LANE}-{self.number}", LANE, ["draft", "report", *label])


def _coordinator(batch: Batch) -> str:
    return _actor(batch, COORDINATOR, COORDINATOR, ["observe", "report"])


def _actor(batch: Batch, name: str, kind: str, capabilities: list[str]) -> str:
    """The first actor of this name and kind, registered now if there is none. Others may share its name."""
    for ref in batch.state.named(name):
        if batch.state.actor(ref).get("kind") == kind:
            return ref
    return str(batch.do("register", {"actorId": name, "kind": kind, "capabilities": capabilities}).events[0]["ref"])


def _asks_status(message: Json, me: str) -> bool:
    if message.get("from") == me or message.get("kind") in ("handoff", "progress"):
        return False
    return bool(re.search(r"\bstatus\b", f"{message.get('kind')} {message['text']}", re.IGNORECASE))
