"""A person's `skip`, and their word that a leaf in doubt is done, as comments on the epic. Pure.

So they outlive the state folder, and reach every clone. The comment's last line is a stored format:

    `decision: #2 release, issue 3f…-9a…, at 2026-01-31T09:30:00.000000+00:00`
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from orchestrator.core.issues import Brief, is_same_issue
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.transitions import TRANSITIONS

SKIP, RELEASE, REPLAY = "skip", "release", "replay"
"""Any other word is the key of the hold that was approved."""

_LINE = re.compile(r"^`decision: #(\d+) (\S+), issue (\S+), at (\S+)`\r?$", re.MULTILINE)
_MEANINGS = {
    SKIP: "was skipped. It does not land, and its dependents wait, until `{replay}`",
    RELEASE: "was skipped, and its dependents go on. It does not land until `{replay}`",
    REPLAY: "was taken up again",
}
_APPROVED = "counts as done, with as much of it as the target has"


@dataclass(frozen=True)
class Decision:
    leaf: int
    word: str
    identity: str
    at: str


def decided_now(record: LeafRecord, word: str) -> Decision:
    return Decision(record.id, word, record.identity, datetime.now(UTC).isoformat(timespec="microseconds"))


def comment(record: LeafRecord, decision: Decision) -> tuple[str, str]:
    """Its key and its text. A leaf's later decision replaces the earlier one."""
    meaning = _MEANINGS.get(decision.word, _APPROVED).format(replay=record.command("replay"))
    line = f"`decision: #{decision.leaf} {decision.word}, issue {decision.identity}, at {decision.at}`"
    return f"decision:{decision.leaf}", f"#{decision.leaf} {meaning}.\n\n{line}"


def newest_in(brief: Brief) -> dict[int, Decision]:
    """By leaf. Each account edits only its own comment, so a leaf may have several."""
    lines = [fields for text in brief.notes for fields in _LINE.findall(text)]
    found = [Decision(int(leaf), word, identity, at) for leaf, word, identity, at in lines]
    return {decision.leaf: decision for decision in sorted(found, key=lambda each: each.at)}


def news_for(record: LeafRecord, decision: Decision | None) -> list[events.LeafEvent]:
    """A record takes each decision in once, so what has happened to the leaf since then stands."""
    if decision is None or decision.at == record.steering.heard:
        return []
    if not is_same_issue(decision.identity, record.identity, same_epic=True):
        return []
    if decision.word in (SKIP, RELEASE):
        if record.state == "ready" and record.wait == "merge":
            return []  # It still binds if the merge comes to nothing.
        if record.state in TRANSITIONS[events.Skipped] and not (record.reverting and not record.settled):
            return [events.Heard(decision.at), events.Skipped(decision.word == RELEASE)]
    elif record.state == "held" and record.presence == "doubted" and record.stop.holds == (decision.word,):
        return [events.Heard(decision.at), events.Approved()]
    return [events.Heard(decision.at)]
