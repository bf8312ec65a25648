"""The findings that a proof raises. They face no skeptic, and only a later proof closes them."""

from collections.abc import Iterable, Sequence

from orchestrator.core.settings import Settings
from orchestrator.core.stored.findings import Finding, FixCheck
from orchestrator.core.stored.proofs import Proof

UNPROVEN_LENS = "tests on the old source"
LOST_LENS = "old tests on the new source"
_LISTED_TESTS = 30


def raised_by(proof: Proof, confirmed: Sequence[Finding], settings: Settings, *, is_repair: bool) -> list[Finding]:
    """What the proof shows, unless a confirmed finding says it already. They have no numbers yet."""
    raised = []
    # No fixer can make the base's runner run a test that needs the new one.
    can_be_mended = settings.proof.required or not proof.needs_its_runner
    if proof.verdict == "unproven" and can_be_mended and not is_repair:
        raised.append(_unproven(proof, settings))
    if proof.lost and not proof.lost_as_asked:
        raised.append(_lost(proof))
    return [new for new in raised if not any(_covers(old, new, proof) for old in confirmed)]


def says_unproven(findings: Iterable[Finding]) -> bool:
    return any(finding.lenses[0] == UNPROVEN_LENS for finding in findings)


def is_decided_by_proof(finding: Finding) -> bool:
    return finding.lenses[0] in (UNPROVEN_LENS, LOST_LENS)


def is_gone(finding: Finding, proof: Proof) -> FixCheck:
    """Whether this proof closes one of these findings."""
    if finding.lenses[0] == UNPROVEN_LENS:
        if proof.verdict == "proven":
            return FixCheck(True, f"These fail without the change: {_listed(proof.fails_before)}.")
        return FixCheck(proof.verdict == "not_needed", proof.note)
    if not proof.lost:
        return FixCheck(True, "Every test that passed on the base still runs, and passes on the new source.")
    return FixCheck(proof.lost_as_asked, f"Lost: {_listed(proof.lost)}. {proof.lost_reason}")


def _unproven(proof: Proof, settings: Settings) -> Finding:
    detail = (
        "The tests were run with the source as it was before this change, and none showed the fault. "
        "For a bug, a test that fails there only for want of a new name does not count."
    )
    suggestion = (
        "Add a test that fails on the old source and passes with the change. "
        "For a bug, it and its file's imports may use only names that the old source has."
    )
    severity = "blocking" if settings.proof.required else "major"
    title = "No test shows that the change is needed"
    return Finding(severity, title, detail, proof.file, None, suggestion, lenses=(UNPROVEN_LENS,), fate="confirmed")


def _lost(proof: Proof) -> Finding:
    detail = (
        "These tests passed before this change. In their old form, they now fail, are skipped or do not run, "
        f"and the issue does not ask for that: {_listed(proof.lost)}."
    )
    if proof.runner:
        detail += f" They were run the base's way, without the change to {_listed(proof.runner)}."
    suggestion = "Bring back the behaviour that they assert, and the tests themselves."
    title = "The change breaks tests that used to pass"
    return Finding("blocking", title, detail, proof.file, None, suggestion, lenses=(LOST_LENS,), fate="confirmed")


def _covers(old: Finding, new: Finding, proof: Proof) -> bool:
    """A person may have approved the loss of some tests, so the loss of others is a new finding."""
    names_all = old.detail == new.detail or all(f"`{test}`" in old.detail for test in proof.lost)
    return old.lenses[0] == new.lenses[0] and old.severity == new.severity and (new.lenses[0] != LOST_LENS or names_all)


def _listed(tests: tuple[str, ...]) -> str:
    more = f" and {len(tests) - _LISTED_TESTS} more" if len(tests) > _LISTED_TESTS else ""
    return ", ".join(f"`{test}`" for test in tests[:_LISTED_TESTS]) + more
