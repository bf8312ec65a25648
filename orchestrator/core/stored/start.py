"""The issue that a change answers, as it was when the work began. This is a stored format."""

from typing import Any

from msgspec import field

from orchestrator.core.issues import Comment, Size
from orchestrator.core.stored import Stored
from orchestrator.core.stored.findings import Finding, Reproduction


class Background(Stored, frozen=True):
    """Text from around an issue: its epic's, or what a leaf that it needs has landed."""

    number: int
    text: str


class Start(Stored, frozen=True):
    """What is pinned when the work starts."""

    base: str
    commit: str
    """The base, or earlier work that the leaf goes on from."""
    title: str
    body: str
    size: Size
    comments: tuple[Comment, ...] = ()
    implemented: bool = False
    carried: tuple[Finding, ...] = ()
    trace: dict[str, Any] = field(default_factory=dict)
    above: tuple[Background, ...] = ()
    """The epic, and the umbrellas between it and the leaf."""
    blockers: tuple[Background, ...] = ()
    is_bug: bool = False
    reproductions: dict[str, Reproduction] = field(default_factory=dict)
    """The reproductions that our audit filed with the issue, by finding."""
