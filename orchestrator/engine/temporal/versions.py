"""A coordinator and a worker work together only if they have one version and one key.

Every version must read what the others send here: the ping's answer, a step's first argument, and a `refused` receipt.
Those are not sealed. Anybody may have written one, so it can only pause the run or have an order sent again.
"""

import time
import zlib
from collections import Counter
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from orchestrator.core.errors import SetupFault
from orchestrator.core.secrets.redaction import one_line
from orchestrator.core.version import VERSION
from orchestrator.engine.temporal import sealing
from orchestrator.engine.temporal.messages import Channel, Order, Pulse, Receipt, Try, unsealed
from orchestrator.engine.temporal.service import ATTEMPTS

_REMEDY = "Install one version on the coordinator and every worker, restart the workers, and run this again."
# Far above any difference between two clocks.
_ORDER_LIFE_S = 24 * 3600
_LONGEST_REFUSAL = 2**16


class Refusal(Exception):
    """Why a worker leaves an order undone, and the payload that says so."""

    def __init__(self, reason: str, answer: bytes) -> None:
        super().__init__(reason)
        self.answer = answer


class Admission:
    """A worker's check of its orders. Whoever can read the queue can also put a real order there again."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._taken: Counter[float] = Counter()
        """By when each was sent."""

    def admit(self, version: str, payload: bytes, channel: Channel, earlier: list[Try]) -> Order:
        """Raises `Refusal`. What lost workers have used of the order is in `earlier`."""
        refused = Receipt(self._worker, "refused", version=VERSION)
        if version != VERSION:
            said = f"a worker runs orchestrator {VERSION}, and the coordinator {one_line(version)[:40]}"
            raise Refusal(said, unsealed(replace(refused, message=said, hint=_REMEDY, ordered_by=version[:40])))
        try:
            order = channel.unpack(payload, Order)
        except sealing.NotOurs:
            raise Refusal("it is not sealed with this worker's key", unsealed(refused)) from None
        oldest = time.time() - _ORDER_LIFE_S
        self._taken = Counter({sent: count for sent, count in self._taken.items() if sent > oldest})
        self._taken[order.sent] += 1
        if order.sent <= oldest or self._taken[order.sent] > ATTEMPTS:
            said = "the order has been done before, or is over a day old"
            stale = replace(refused, kind="paused", message=said, hint="Check the clocks, and run this again.")
            stale = replace(stale, pulse=Pulse(earlier), checkpoint=order.checkpoint, snapshot=order.snapshot)
            raise Refusal(said, channel.pack(stale))
        return order


def require_same(workers_version: str) -> None:
    if workers_version != VERSION:
        raise SetupFault(f"a worker runs orchestrator {workers_version}, and the coordinator {VERSION}", _REMEDY)


def read_receipt(data: bytes, channel: Channel, order: Order) -> Receipt:
    """One that is not ours gives no result and no bill. The order keeps the turns that are paid for."""
    with suppress(sealing.NotOurs):
        return channel.unpack(data, Receipt)
    try:
        claim = msgspec.json.decode(zlib.decompressobj().decompress(data, _LONGEST_REFUSAL), type=Receipt)
    except (zlib.error, msgspec.DecodeError):
        claim = Receipt("a worker", version=VERSION)
    unread = Receipt(one_line(claim.worker)[:100], "setup", checkpoint=order.checkpoint, snapshot=order.snapshot)
    if claim.version == VERSION and not claim.ordered_by:
        return replace(unread, message="a worker does not have the coordinator's key", hint=sealing.REMEDY)
    if claim.version != VERSION and claim.kind == "refused":
        return replace(unread, message=f"a worker does not run orchestrator {VERSION}", hint=_REMEDY)
    # It was sent before this coordinator was upgraded, so it is sent again.
    return replace(unread, kind="cancelled")
