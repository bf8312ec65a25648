"""What runs of the tests showed of a change. This is a stored format."""

from typing import Literal

from msgspec import field

from orchestrator.core.stored import Stored

HowItFails = Literal["assertion", "error", "hang", "missing name"]


class Spot(Stored, frozen=True):
    file: str
    line: int


class Proof(Stored, frozen=True):
    """What runs of the tests showed of a leaf's work at `commit`."""

    verdict: Literal["proven", "unproven", "not_needed"]
    failures: dict[str, HowItFails] = field(default_factory=dict)
    """The tests that pass now and fail on the base's source, with how they fail there."""
    note: str = ""
    """Why it is not proven."""
    lost: tuple[str, ...] = ()
    """The tests that passed on the base, and no longer run, or fail in their old form on the new source."""
    lost_as_asked: bool = False
    lost_reason: str = ""
    """Why `verify` thinks that the issue asks for their loss, or does not."""
    untested: tuple[Spot, ...] = ()
    """The hunks whose undoing fails no test."""
    not_tried: int = 0
    hunks_s: float = 0
    """The time spent on undoing hunks, in all rounds."""
    commit: str = ""
    file: str = ""
    """The changed file to which its findings point."""
    runner: tuple[str, ...] = ()
    """The changed files that say how tests run: recipes, the runner's settings, plug-ins and the base's fixtures."""
    needs_its_runner: bool = False
    """Whether it is unproven because its tests do not run without those changes."""
    rewritten: tuple[str, ...] = ()
    """The base's tests whose text it changes, but for those that prove it or are lost."""

    @property
    def fails_before(self) -> tuple[str, ...]:
        return tuple(self.failures)
