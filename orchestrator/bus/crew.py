"""A run's presence on the bus: its coordinator and its lanes.

The bus only tells and wakes. Mail grants nothing, and once a run has joined, no trouble with the bus stops it:
the journal holds every handoff. Calls block, and may come from any thread.
"""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from orchestrator.bus import actors, index, js, lanes, mail
from orchestrator.bus.errors import BusError
from orchestrator.bus.link import BusLink
from orchestrator.bus.store import Batch
from orchestrator.core.locks import Lock
from orchestrator.core.secrets.redaction import redact
from orchestrator.core.settings import Project

# How soon mail is looked for again after the bus failed, though the log has not grown.
_LOOK_AGAIN_S = 5


def bus_dir(project: Project | None) -> Path:
    """The folder that the environment names, else the repository's, else where Gaia keeps a bus."""
    if js.given(named := os.environ.get("GAIA_INTERAGENT_DATA_DIR")):
        return Path(os.path.abspath(named))
    if project:
        return project.state_dir / "bus"
    base = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(base, "gaia-interagent", "data").absolute()


class Crew:
    def __init__(self, folder: Path, epic: int, warn: Callable[[str], None]) -> None:
        self.link = BusLink(folder, warn)
        self.thread = f"epic-{epic}"
        self._epic = epic
        self.warn = warn
        self._limit = lanes.SUPPORTED_LANES
        self._label = ""
        self._collected: list[int] | None = None
        """The log's stamp when mail was last collected."""
        self._look_again_at = float("inf")
        self._read_to: int | None = None
        """How many of the log's events this run has read."""
        self._held: dict[int, Lock | None] = {}
        self._held_turn = threading.Lock()
        self._warned_of_crowding = False

    def join(self, limit: int) -> None:
        """Join with up to `limit` lanes. A damaged log or an unusable folder raises; a stuck lock only warns."""

        def work(batch: Batch) -> int:
            actors.coordinator(batch)
            return batch.state.totals.events

        self._limit = limit
        self._label = " (experimental lanes)" if limit > lanes.SUPPORTED_LANES else ""
        self._read_to = self.link.attempt(work, strict=True)

    def take_lane(self) -> "Lane | None":
        """The lowest free lane, or None when this run, or all runs on the bus together, have as many as they may."""
        with self._held_turn:
            if len(self._held) >= self._limit:
                return None
            admitted: tuple[int, Lock | None] | None
            try:
                admitted = lanes.admit(self.link.bus.folder, self._limit)
            except OSError as error:
                self.link.warn_once(BusError(f"cannot count the lanes of other runs: {error}"))
                unused = set(range(1, self._limit + 1)) - self._held.keys()
                admitted = min(unused), None
            if not admitted:
                if not self._warned_of_crowding:
                    most = max(self._limit, lanes.SUPPORTED_LANES)
                    self.warn(f"waiting for a lane: all runs on this bus together may have {most}")
                self._warned_of_crowding = True
                return None
            number, self._held[number] = admitted
            return Lane(self, number)

    def free(self, number: int) -> None:
        with self._held_turn:
            if lock := self._held.pop(number):
                lock.release()

    def report(self, kind: str, leaf: int, text: str) -> None:
        """Put news of a leaf on the log for anyone to read."""
        news = f"{kind}: {text}" if text else kind
        self.link.attempt(lambda batch: self.tell(batch, actors.coordinator(batch), kind, leaf, news))

    def tell(self, batch: Batch, sender: str, kind: str, leaf: int, text: str) -> None:
        """News needs no reader, so it is acked in the same append and never piles up."""
        me = actors.coordinator(batch)
        route = {"from": sender, "to": me, "correlationId": self.thread}
        if sent := batch.do("send", route | {"kind": kind, "text": self.about(leaf, text)}).result:
            batch.do("ack", {"actorId": me, "messageId": sent["messageId"]})

    def about(self, leaf: int, text: str) -> str:
        return redact(f"leaf #{leaf} of {self.thread} {text}{self._label}")

    def changed(self) -> bool:
        """Whether `collect` could find anything, or has news to take along. It costs one `stat`."""
        if self.link.unsent:
            return True
        return index.stamp(self.link.bus.log) != self._collected or time.monotonic() >= self._look_again_at

    def collect(self, status: str) -> bool:
        """Ack the mail and answer requests for status. True if a handoff came that may be for this epic."""
        with self.link.turn:
            before = index.stamp(self.link.bus.log)
            check = self.link.attempt(lambda batch: mail.read(batch, self._epic, self._read_to, status + self._label))
            if check is None:
                self._collected = before
                self._look_again_at = time.monotonic() + _LOOK_AGAIN_S
                return False
            self._collected = self.link.bus.stamp
            self._look_again_at = float("inf")
            self._read_to = check.events
            return check.handed_off


class Lane:
    """One of the bus's lanes, held until `release` or until this process dies.

    A lane never waits for the bus: its news goes with the crew's next call.
    """

    def __init__(self, crew: Crew, number: int) -> None:
        self.number = number
        self._crew = crew

    def begin(self, leaf: int) -> None:
        self._crew.link.unsent.append(lambda batch: self._beat(batch, leaf, "begins"))

    def progress(self, leaf: int, stage: str) -> None:
        """Say that the leaf has reached a stage. The heartbeat that goes with it shows only that the lane lives."""
        crew, text = self._crew, f"is at {stage}"
        crew.link.unsent.append(lambda batch: crew.tell(batch, self._beat(batch, leaf, text), "progress", leaf, text))

    def handoff(self, leaf: int, commit: str) -> None:
        def work(batch: Batch) -> None:
            route = {"from": actors.lane(batch, self.number), "to": actors.coordinator(batch)}
            summary = self._crew.about(leaf, f"is ready at {commit}")
            batch.do("handoff", route | {"correlationId": self._crew.thread, "summary": summary})

        self._crew.link.unsent.append(work)

    def release(self) -> None:
        self._crew.free(self.number)

    def _beat(self, batch: Batch, leaf: int, text: str) -> str:
        ref = actors.lane(batch, self.number)
        batch.do("heartbeat", {"actorId": ref, "note": self._crew.about(leaf, text)})
        return ref
