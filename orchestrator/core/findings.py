"""What a review finds, and what skeptics make of it. This is a stored format."""

from typing import Any, Literal

from msgspec import to_builtins

from orchestrator.core.stored import Stored

Fate = Literal["raised", "noted", "refuted", "confirmed", "fixed"]


class AddedFile(Stored, frozen=True):
    path: str
    content: str


class Reproduction(Stored, frozen=True):
    """A skeptic's way to show a fault: with these files added, the command fails and prints the symptom."""

    files: tuple[AddedFile, ...]
    command: str
    symptom: str


class Vote(Stored, frozen=True):
    real: bool
    reason: str
    reproduction: Reproduction | None = None
    """Only one that was run, and showed the fault."""
    discounted: bool = False
    """Whether the skeptic's vote rested on a reproduction that passes, so that it confirms nothing."""


class Finding(Stored, frozen=True):
    severity: str
    title: str
    detail: str
    file: str
    line: int | None
    suggestion: str
    id: str = ""
    lenses: tuple[str, ...] = ()
    votes: tuple[Vote, ...] = ()
    fate: Fate = "raised"
    proof: str = ""
    """What `verify` last said of it."""
    fixed_in: str = ""
    """The commit in which `verify` found it gone."""
    reproduction: Reproduction | None = None
    """The run that confirmed it. It is not fixed while that still fails."""
    also: tuple[str, ...] = ()
    """The details of duplicates that were merged into it, where they differ from its own."""
    due_round: int = 0
    """For an owed finding: the review round that takes it up. 0 while it belongs to the attempt that confirmed it."""

    @property
    def claim(self) -> dict[str, Any]:
        """What a step about this finding is known by."""
        return {key: getattr(self, key) for key in ("id", "severity", "title", "detail", "file", "line", "suggestion")}

    @property
    def told(self) -> dict[str, Any]:
        """What an agent is told: the claim, with all that its duplicates said."""
        others = (f"Another reviewer says this of the same place, and it counts too: {said}" for said in self.also)
        shown = {"reproduction": to_builtins(self.reproduction)} if self.reproduction else {}
        return self.claim | {"detail": "\n\n".join([self.detail, *others])} | shown
