"""What has changed on a forge since someone last looked. It is optional: without it, a run reads its issues again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable


@dataclass(frozen=True)
class Changes:
    cursor: Any
    """For the next call. It is never stored, and only the forge that made it looks into it."""
    numbers: frozenset[int] | None
    """The issues and pull requests that may have changed. None if any may have."""
    unreadable: Mapping[int, str] = field(default_factory=dict)
    """What is wrong with each issue that cannot be read now. `Forge.issues` gives it as it last was."""
    may_lag: bool = True
    """Whether a change can be missing for a while. If so, what a payment or a landing rests on is read anyway."""


@runtime_checkable
class ChangeFeed(Protocol):
    def changes(self, cursor: Any) -> Changes:
        """What was filed, deleted, edited, closed, reopened, labelled, linked or commented on since `cursor` was made.

        The first call passes None, and gets no numbers. Each listener keeps a cursor of its own. A change to a child
        also names its new parent. Naming too much only costs reads. With nothing changed, a call must take a few cheap
        requests, however many issues there are.
        """


def feed_of(forge: object) -> ChangeFeed | None:
    """A subclass that keeps its issues elsewhere does not inherit the feed of its parent's."""
    for kind in type(forge).__mro__:
        if "changes" in vars(kind):
            return forge if isinstance(forge, ChangeFeed) and callable(forge.changes) else None
        if "issues" in vars(kind):
            break
    return None
