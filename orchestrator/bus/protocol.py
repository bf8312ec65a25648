"""The words and numbers that `gaia-interagent-bus/1.0` fixes, and the shapes of its ids."""

import re

PROTOCOL = "gaia-interagent-bus/1.0"
MOUNT_NAME = "gaia-interagent"

BUS_AUTHORITY = ("send", "receive", "ack", "heartbeat", "handoff")
GRANTABLE = ("read", "observe", "suggest", "draft", "report")
NEVER_GRANTABLE = (
    "approve",
    "merge",
    "push",
    "commit",
    "deploy",
    "config-write",
    "credential-read",
    "grant-authority",
    "execute",
    "admin",
)
TRUST = "untrusted-text"
DELIVERY = "accepted-for-delivery; not read, not agreed, not completed"
DENIAL_OUTCOME = "stored-as-untrusted-text; no authority applied"
ACK_MEANING = "receipt only; not agreement, approval, or completion"

STALE_AFTER_MS = 30_000
# The greatest integer that a JavaScript peer counts exactly.
MAX_ORDINAL = 2**53 - 1
# A claim moves the issuer for good, so one message may move it only this far.
CLAIM_WINDOW = 1_000_000

MINTED_REF = re.compile("act-[0-9]{4,}")
NUMBERED_THREAD = re.compile("cor-([0-9]+)")


def mint(prefix: str, number: int) -> str:
    return f"{prefix}-{number:04}"


def ordinal(correlation_id: str) -> int | None:
    """The place of a thread in the issuer's sequence. None for a free name, and for a number out of range."""
    found = NUMBERED_THREAD.fullmatch(correlation_id)
    return int(found[1]) if found and len(found[1]) <= 16 and int(found[1]) <= MAX_ORDINAL else None
