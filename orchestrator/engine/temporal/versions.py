"""A coordinator and a worker work together only if they have one version.

Every version must read what the others send here: the ping's answer, a step's first argument, and a `refused` receipt.
"""

from msgspec.structs import replace

from orchestrator.core.errors import SetupFault
from orchestrator.core.version import VERSION
from orchestrator.engine.temporal.messages import Order, Pulse, Receipt, Try

_REMEDY = "Install one version on the coordinator and every worker, restart the workers, and run this again."


def require_same(workers_version: str) -> None:
    if workers_version != VERSION:
        raise SetupFault(f"a worker runs orchestrator {workers_version}, and the coordinator {VERSION}", _REMEDY)


def refuse(worker: str, coordinators_version: str, earlier: list[Try]) -> Receipt:
    """A worker's answer to an order of another version, unread. What lost workers used of it is still billed."""
    said = f"a worker runs orchestrator {VERSION}, and the coordinator {coordinators_version}"
    receipt = Receipt(worker, "refused", said, _REMEDY, pulse=Pulse(earlier))
    return replace(receipt, version=VERSION, ordered_by=coordinators_version)


def with_versions_read(receipt: Receipt, order: Order) -> Receipt:
    """What a refusal means to the coordinator. An order that was refused unread keeps the turns that are paid for."""
    if receipt.kind != "refused":
        return receipt
    unread = replace(receipt, checkpoint=order.checkpoint, snapshot=order.snapshot)
    if receipt.version != VERSION:
        return replace(unread, kind="setup", hint=_REMEDY)
    if receipt.ordered_by:
        # It was sent before this coordinator was upgraded, so it is sent again.
        return replace(unread, kind="cancelled")
    return receipt
