"""What travels between a coordinator and a worker, sealed. No secret does, and nothing too large for a payload."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from orchestrator.core.roles import Role
from orchestrator.core.secrets.redaction import without_secrets
from orchestrator.core.settings import Settings
from orchestrator.core.usage import Usage
from orchestrator.engine.executor import AgentJob, Answer, GateJob
from orchestrator.engine.journal import encode
from orchestrator.engine.temporal.sealing import NotOurs, Seal
from orchestrator.forge.protocol import Check
from orchestrator.gates.after_edit import Edited, EditJob
from orchestrator.gates.reproductions import ReproductionJob, ReproductionResult
from orchestrator.gates.running import GateResult

T = TypeVar("T")

# Temporal refuses a payload over 2 MB, and for a result only after the step has run.
MAX_BYTES = 1_500_000


class Order(Struct, frozen=True):
    """One of the four kinds of job, or with none a check of `roles`."""

    remote: str
    settings: Settings
    agent: AgentJob | None = None
    gates: GateJob | None = None
    edit: EditJob | None = None
    trial: ReproductionJob | None = None
    roles: tuple[Role, ...] = ()
    model: str | None = None
    try_models: bool = False
    """Whether the check also makes a paid call to each model of the `roles`."""
    ceilings: dict[str, float] = {}
    """By the name of a field of `Usage`."""
    checkpoint: dict[str, Any] | None = None
    snapshot: str | None = None
    base: str | None = None
    """The newest commit of the base in the job's history. Set-up's hosts, the caches and the variables go by it."""
    names: str | None = None
    """The commit that carries the tags and remote branches in the history of `base`."""
    sent: float = 0
    """When, by the coordinator's clock."""


class Try(Struct):
    backend: str
    model: str | None
    started: float
    finished: float
    status: str = "interrupted"
    usage: Usage | None = None


class Pulse(Struct):
    """A heartbeat. The worker that takes a step over reads its last one, so no try goes unbilled."""

    tries: list[Try] = []
    busy_s: float = 0
    """How much longer the model's endpoint should be left alone."""


class Receipt(Struct):
    worker: str
    kind: Literal["done", "failed", "paused", "quota", "setup", "refused", "ceiling", "missing", "cancelled"] = "done"
    message: str = ""
    hint: str = ""
    answer: Answer | None = None
    gates: list[GateResult] = []
    edited: Edited | None = None
    trial: ReproductionResult | None = None
    checks: list[Check] = []
    pulse: Pulse = msgspec.field(default_factory=Pulse)
    transcript: list[tuple[str, str]] = []
    checkpoint: dict[str, Any] | None = None
    snapshot: str | None = None
    refusal: str = ""
    suspicion: str = ""
    until: float | None = None
    """For `quota`: when it comes back."""
    version: str = ""
    """The worker's. One of 0.1.0 does not say."""
    ordered_by: str = ""
    """The coordinator's version, if the worker refused the order for it."""


@dataclass(frozen=True)
class Channel:
    """The messages of one dispatch."""

    seal: Seal
    dispatch: str

    def pack(self, message: Order | Pulse | Receipt) -> bytes:
        return self.seal.close(unsealed(message), f"{type(message).__name__} {self.dispatch}")

    def unpack(self, data: bytes, kind: type[T]) -> T:
        """Raises `NotOurs`."""
        return msgspec.json.decode(zlib.decompress(self.seal.open(data, f"{kind.__name__} {self.dispatch}")), type=kind)

    def pulses(self, heartbeats: Iterable[bytes]) -> Iterator[Pulse]:
        for data in heartbeats:
            with suppress(NotOurs):
                yield self.unpack(data, Pulse)

    def pack_receipt(self, receipt: Receipt) -> bytes:
        """The answer and the bill always come back. A huge transcript loses its middle, then the checkpoint goes."""
        while len(data := self.pack(receipt)) > MAX_BYTES and (receipt.transcript or receipt.checkpoint):
            if kept := len(receipt.transcript) // 4:
                gap = ("text", "[… the middle of this transcript was too large to send …]")
                receipt.transcript = [*receipt.transcript[:kept], gap, *receipt.transcript[-kept:]]
            else:
                receipt.transcript, receipt.checkpoint = [], None if not receipt.transcript else receipt.checkpoint
        return data


def unsealed(message: object) -> bytes:
    return zlib.compress(encode(without_secrets(msgspec.to_builtins(message))).encode())
