"""What the stages of a leaf hand on. Each takes a draft, and returns the next."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.core.stored.findings import Finding, with_fate
from orchestrator.core.stored.proofs import Proof


@dataclass(frozen=True)
class LeafDraft:
    commit: str
    changes_behaviour: bool
    """By its author's word."""
    findings: Sequence[Finding] = ()
    proof: Proof | None = None
    """The latest proof, if there is a `prove` stage."""
    tried: tuple[dict[str, str], ...] = ()
    """The `summary` and the `diff` of each fixer so far."""
    last_fix: str = ""
    """The step that last fixed findings."""
    rule: str = ""
    """What the last fixer took to be general in a person's request."""

    @property
    def confirmed(self) -> list[Finding]:
        return with_fate(self.findings, "confirmed")
