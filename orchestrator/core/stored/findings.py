"""What a review finds, and what skeptics make of it. This is a stored format."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self

from msgspec import to_builtins
from msgspec.structs import replace

from orchestrator.core.stored import Stored

Fate = Literal["raised", "noted", "refuted", "confirmed", "fixed"]

SEVERITIES = ("blocking", "major", "minor", "nit")
ACTED_ON = SEVERITIES[:2]
COMBINED = "combined"
"""Stands for the lens of a reviewer who has several, in findings and in costs."""
# Reviewers place one fault on a function's first line or on its faulty one.
_NEAR_LINES = 10
_SHARED_WORDS = 0.8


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


class FixCheck(NamedTuple):
    """Whether a confirmed finding is gone, and what shows that."""

    gone: bool
    evidence: str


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

    def after(self, check: FixCheck, commit: str) -> Self:
        """With the fate that this check of a commit gives it."""
        if check.gone:
            return replace(self, fate="fixed", proof=check.evidence, fixed_in=commit)
        return replace(self, fate="confirmed", proof=check.evidence, fixed_in="")


def reader_of(lenses: Sequence[str]) -> str:
    return lenses[0] if len(lenses) == 1 else COMBINED


def with_fate(findings: Iterable[Finding], *fates: Fate) -> list[Finding]:
    return [finding for finding in findings if finding.fate in fates]


def next_id(findings: Iterable[Finding]) -> str:
    return f"F{1 + sum('.' not in finding.id for finding in findings)}"


def look_alike(a: Finding, b: Finding) -> bool:
    words, other_words = set(_words(a.title)), set(_words(b.title))
    return are_near(a, b) and len(words & other_words) >= _SHARED_WORDS * len(words | other_words)


def are_near(a: Finding, b: Finding) -> bool:
    near = a.line is None or b.line is None or abs(a.line - b.line) <= _NEAR_LINES
    return near and a.file.removeprefix("./") == b.file.removeprefix("./")


def absorbed(old: Finding, new: Finding) -> Finding:
    more = tuple(said for said in (new.detail, *new.also) if not says(old, said))
    lenses = tuple(dict.fromkeys(old.lenses + new.lenses))
    return replace(old, lenses=lenses, also=old.also + more, reproduction=old.reproduction or new.reproduction)


def says(finding: Finding, detail: str) -> bool:
    return any(_words(said) == _words(detail) for said in (finding.detail, *finding.also))


def covers(old: Finding, new: Finding) -> bool:
    """A graver claim about the same fault is a new claim, and faces the skeptics."""
    return gravity(old) <= gravity(new)


def gravity(finding: Finding) -> int:
    return SEVERITIES.index(finding.severity)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
