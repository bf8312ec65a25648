"""Whose fault a red check is, on any forge. A repair is paid for only when nothing else explains it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from orchestrator.core.errors import SetupFault
from orchestrator.core.redaction import one_line
from orchestrator.forge.ci import CiCheck, Snapshot
from orchestrator.forge.memo import Memos

OUTDATED = "failed a check for a cause outside the leaf, so CI must judge it anew"
LEAVE_OUT = "or leave it out with [forge] ignore_checks. Then run the same command again."
# Reading the target's CI on every poll would double the cost of waiting.
_POLLS_BETWEEN_READS = 8
# The memo of the target's last commit that was found red.
_RED_TARGET = "red-target"


@dataclass(frozen=True)
class Bases:
    """A red branch, and what it is compared with."""

    tip: str
    head: str
    fork_point: str
    """The target's commit that the branch stands on."""


@dataclass(frozen=True)
class Excuse:
    """Why the leaf is not repaired for a red check. With no fault and nothing awaited, CI must judge a new commit."""

    fault: SetupFault | None = None
    awaited: str = ""
    """The same check, where it is still running on the target."""


class Blame:
    def __init__(self, memos: Memos, read: Callable[[str], Snapshot], poll_s: float) -> None:
        self._memos, self._read, self._poll_s = memos, read, poll_s
        self._awaited: dict[str, tuple[Snapshot, float]] = {}
        """The target's commits whose CI is waited for, and when each is read again."""

    def excuse(self, branch: str, commit: str, failed: Sequence[CiCheck], bases: Bases) -> Excuse | None:
        """None if the failure is the leaf's own."""
        at_fork = self._at_fork(bases.fork_point)
        for check in failed:
            if "running" in at_fork.states_of(check):
                due = time.monotonic() + _POLLS_BETWEEN_READS * self._poll_s
                self._awaited.setdefault(bases.fork_point, (at_fork, due))
                return Excuse(awaited=f"{check.name} on the target")
        on_head = at_fork if bases.head == bases.fork_point else self._read(bases.head)
        for check in failed:
            if fault := _also_red(check, on_head):
                self._memos.update(_RED_TARGET, commit=bases.head)
                self._memos.update(branch, blamed=commit, blamed_beside=bases.head)
                return Excuse(fault)
        # The target was mended with no commit, as by a new secret. This result may be from before that.
        was_red = self._memos.read(_RED_TARGET).get("commit") == bases.head
        if was_red and self._memos.read(branch).get("blamed_beside") != bases.head:
            self._memos.update(branch, blamed=commit, blamed_beside=bases.head)
        was_blamed = self._memos.read(branch).get("blamed") == commit
        is_outdated = was_blamed or any("failed" in at_fork.states_of(check) for check in failed)
        return Excuse() if is_outdated else None

    def _at_fork(self, commit: str) -> Snapshot:
        if (known := self._awaited.get(commit)) and time.monotonic() < known[1]:
            return known[0]
        self._awaited.pop(commit, None)
        return self._read(commit)


def _also_red(check: CiCheck, on_head: Snapshot) -> SetupFault | None:
    if "failed" not in on_head.states_of(check):
        return None
    message = f"the check `{check.name}` is red on the target too, so no leaf is repaired for it"
    return SetupFault(f"{message}: {one_line(check.summary)[:200]} {check.url}", f"Mend it, {LEAVE_OUT}")
