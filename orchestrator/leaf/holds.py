"""Why a leaf waits for a person. A hold's key is stored: `approve` remembers it, so it names what was approved."""

from dataclasses import dataclass
from enum import StrEnum

from orchestrator.core.stored.findings import Finding
from orchestrator.leaf.record import Doubt


class HoldKind(StrEnum):
    BLOCKING = "blocking"
    PROTECTED = "protected"
    UNTRUSTED = "untrusted"
    EDITED = "edited"
    CONFLICT = "conflict"
    REOPENED = "reopened"
    DELETED = "deleted"
    QUESTION = "question"
    UNCLEAR = "unclear"

    @property
    def approvable(self) -> bool:
        """Whether `approve` lifts it. The others need `replay`."""
        return self not in (HoldKind.CONFLICT, HoldKind.REOPENED, HoldKind.DELETED, HoldKind.QUESTION)


@dataclass(frozen=True)
class Hold:
    kind: HoldKind
    reason: str
    subject: str = ""
    """What an approval is bound to."""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.subject}" if self.subject else self.kind.value


def kind_of(key: str) -> HoldKind:
    return HoldKind(key.partition(":")[0])


def blocking(finding: Finding) -> Hold:
    return Hold(HoldKind.BLOCKING, f"a blocking finding remains: {finding.title} ({finding.file})", finding.id)


def protected(path: str, blob: str) -> Hold:
    """The approval is of this content, so a later repair that edits the file again is held again."""
    return Hold(HoldKind.PROTECTED, f"it changes the protected path {path}", f"{path}:{blob}")


def untrusted(text_digest: str) -> Hold:
    reason = (
        "its text is by someone without write access, so read it before an agent does"
        " (`[forge] trusted` can name an author, such as the nightly job's `github-actions[bot]`)"
    )
    return Hold(HoldKind.UNTRUSTED, reason, text_digest)


def edited(text_digest: str) -> Hold:
    reason = "its issue was edited after the work began; `replay --from implement` takes the new text"
    return Hold(HoldKind.EDITED, reason, text_digest)


def conflict(reason: str) -> Hold:
    return Hold(HoldKind.CONFLICT, reason)


def reopened(commit: str) -> Hold:
    reason = f"its issue is open, though {commit[:12]} landed it; `replay` works on it again, or else close the issue"
    return Hold(HoldKind.REOPENED, reason)


def disputed() -> Hold:
    reason = "its issue is open, though it was found already done; `replay` works on it, or else close the issue"
    return Hold(HoldKind.REOPENED, reason)


def unclear(doubt: Doubt) -> Hold:
    reason = f"is it still done? {doubt.text}; `approve` says that it is, and `replay` does it over"
    return Hold(HoldKind.UNCLEAR, reason, doubt.digest)


def question(text: str) -> Hold:
    return Hold(HoldKind.QUESTION, f"its author asks: {text}")


def deleted(branch: str) -> Hold:
    return Hold(HoldKind.DELETED, f"its branch {branch} was deleted, so its work does not land; `replay` does it over")
