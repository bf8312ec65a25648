"""What is said of a change, which decides what its proof must show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator.core.stored.findings import Reproduction


@dataclass(frozen=True)
class ProofClaim:
    is_bug: bool = False
    changes_behaviour: bool = False
    """By its author's word."""
    reproductions: Mapping[str, Reproduction] = field(default_factory=dict)
    """Those that were filed with the issue, by finding."""
    was_unproven: bool = False
    """Whether a finding says that no test showed an earlier form of the change."""
    is_repair: bool = False
    """It mends a reviewed change, and is asked only what it breaks, unless a finding needs more."""

    @property
    def needs_a_test(self) -> bool:
        return self.is_bug or self.changes_behaviour or self.was_unproven
