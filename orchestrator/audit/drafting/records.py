"""What is kept of a draft. This is a stored format: fields may be added, with defaults."""

from msgspec import Struct

from orchestrator.audit.records import AuditFinding, Cause
from orchestrator.core.secrets.redaction import one_line
from orchestrator.engine.journal import digest


class Goal(Struct, frozen=True):
    text: str
    issue: int | None = None
    """The issue that it was read from, which becomes the epic."""

    @property
    def id(self) -> str:
        """Neither spacing nor letter case makes it another goal."""
        return f"G{digest(self.issue or self.text.casefold().split())[:16]}"

    @property
    def title(self) -> str:
        return one_line(self.text.strip().splitlines()[0])

    @property
    def finding(self) -> AuditFinding:
        return AuditFinding(self.id, "P1", self.title, self.text, "", 0, "", "")


class Shown(Struct, frozen=True):
    """A draft as the user last saw it."""

    goal: Goal
    commit: str
    cause: Cause
    epic: int | None = None
    """Set once its last link is made."""
    issues: tuple[int, ...] = ()
    """Of its tasks, in their order."""
