"""What every view of a run opens with: what needs a person, then what landed and on what evidence. Pure."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from msgspec import Struct

from orchestrator.core.secrets.redaction import one_line
from orchestrator.leaf.record import EpicRecord, LeafRecord
from orchestrator.leaf.stacks import named
from orchestrator.views.evidence import headline, reproduced

NeedKind = Literal[
    "question", "held", "approval", "failed", "reverted", "verify", "unfixed", "thread", "assumed", "flaky"
]
"""In the order in which they are shown."""

_SUMMARY_CHARS = 200
_VERDICT_WORDS = {True: "holds", False: "does not hold", None: "no verdict"}


class LeafVerified(Struct, frozen=True):
    """What `verify` last said of a leaf that is done. This is a stored format."""

    commit: str | None
    at: int
    holds: bool | None
    """None if a question about it got no answer."""
    reason: str = ""
    follow_up: int | None = None


@dataclass(frozen=True)
class Need:
    """One thing for a person to do or to look at."""

    leaf: LeafRecord
    """For what concerns no one leaf, a record that is no member stands for the epic."""
    kind: NeedKind
    text: str
    command: str
    public_text: str | None
    """For the forge, where strangers may read: no gate's output and no path of this machine. None hides it there."""

    @property
    def leaf_id(self) -> int | None:
        return self.leaf.id if self.leaf.member else None

    @property
    def stops_leaf(self) -> bool:
        """Whether its leaf goes no further until a person acts."""
        return self.kind in ("question", "held", "approval", "failed", "reverted")


def needs(epic: EpicRecord, leaves: Sequence[LeafRecord], verdicts: Mapping[int, LeafVerified]) -> list[Need]:
    done = {row.id for row in leaves if row.state in ("landed", "closed")}
    # A stack is reviewed from the bottom.
    leaves = sorted(leaves, key=lambda row: len(row.stands_on))
    found = [need for row in leaves for need in (*_stops(row), *_doubts(row, verdict_of(row, verdicts), done))]
    if on_target := sorted(set(epic.flaky).difference(*(row.flaky for row in leaves))):
        text = f"both red and green on {epic.target} itself: {', '.join(on_target)}"
        itself = LeafRecord(epic.number, epic.number, epic.title, member=False)
        found.append(Need(itself, "flaky", text, "orchestrator doctor", text))
    return sorted(found, key=lambda need: get_args(NeedKind).index(need.kind))


def verdict_of(row: LeafRecord, verdicts: Mapping[int, LeafVerified]) -> LeafVerified | None:
    """The verdict on a leaf's present landing. A rebase changes a commit's id and keeps its time."""
    verdict = verdicts.get(row.id)
    if verdict is None or row.state not in ("landed", "closed"):
        return None
    return verdict if verdict.commit == row.on_target.commit or row.on_target.written_at < verdict.at else None


def _stops(row: LeafRecord) -> Iterator[Need]:
    if row.question:
        yield Need(row, "question", row.question, row.stop.next, row.question)
    elif row.state in ("held", "failed", "reverted") and not row.dropped:
        text = "\n".join([row.reason, *(said for said in row.said.declined if said[:100] not in row.reason)])
        public = (
            row.reason if row.state == "reverted" else f"it stopped at {row.stage or 'the start'}; `status` says why"
        )
        yield Need(row, row.state, text, row.stop.next, public)
    elif row.state == "ready" and row.wait == "approval":
        after = f", after {named(row.stands_on)}" if row.stands_on else ""
        yield Need(row, "approval", row.reason, row.url, f"its pull request waits for an approval{after}")
    elif row.state == "landed" and row.reason:
        yield Need(row, "failed", row.reason, row.command("revert"), "it could not be reverted")


def _doubts(row: LeafRecord, verdict: LeafVerified | None, done: set[int]) -> Iterator[Need]:
    take_deferred = f"orchestrator wave epic-{row.epic} --include-deferred"
    if verdict and verdict.holds is None:
        text = "`verify` got no verdict on it"
        yield Need(row, "verify", f"{text}: {verdict.reason}", f"orchestrator verify epic-{row.epic}", text)
    elif verdict and not verdict.holds and verdict.follow_up not in done:
        text = "its fix does not hold" + (f" (followed up in #{verdict.follow_up})" if verdict.follow_up else "")
        command = take_deferred if verdict.follow_up else row.command("revert" if row.state == "landed" else "logs")
        # One with no follow-up is a matter of security in a public repository.
        yield Need(row, "verify", f"{text}: {verdict.reason}", command, text if verdict.follow_up else None)
    deferred = row.on_target.deferred
    if row.state == "landed" and row.remaining and not (deferred and done.issuperset(deferred)):
        where = f", deferred to {', '.join(f'#{number}' for number in deferred)}" if deferred else ""
        listed = "; ".join(f"{finding.title} ({finding.severity}, {finding.file})" for finding in row.remaining)
        text = f"it landed with {counted(len(row.remaining), 'finding')} unfixed{where}: {listed}"
        yield Need(row, "unfixed", "\n".join([text, *row.said.declined]), take_deferred, text)
    if row.queue.others_threads and row.state in ("ready", "landed"):
        text = f"no agent read these unresolved threads of outsiders: {'; '.join(row.queue.others_threads)}"
        yield Need(row, "thread", text, row.url, text)
    if row.said.assumptions and row.state != "reverted" and not row.dropped:
        text = "\n".join(map(one_line, row.said.assumptions))
        yield Need(row, "assumed", text, row.command("diff" if row.touched else "logs"), text)
    if row.flaky:
        text = f"both red and green on one tree: {', '.join(row.flaky)}"
        yield Need(row, "flaky", text, f"{row.command('logs')} --no-prompts", text)


def gist(row: LeafRecord) -> str:
    """The start of its author's summary, in one line."""
    summary = str(row.change.trace.get("summary", "")) if row.change else ""
    first = one_line(re.split(r"\n\s*\n|(?<=\w{3}[.!?])\s+(?=[A-Z])", summary.strip())[0])
    return first if len(first) <= _SUMMARY_CHARS else first[: _SUMMARY_CHARS - 1] + "…"


def size(row: LeafRecord) -> str:
    lines = row.change.lines if row.change else None
    parts = [counted(len(row.touched), "file") if row.touched else "", f"+{lines[0]} -{lines[1]}" if lines else ""]
    return ", ".join(filter(None, parts))


def evidence(row: LeafRecord, verdicts: Mapping[int, LeafVerified]) -> list[str]:
    """Why a landed leaf can be believed, or not, in a few words each."""
    lines = []
    if row.change:
        fates = Counter(finding.fate for finding in row.review.findings)
        told = {"fixed": fates["fixed"], "refuted": fates["refuted"], "unfixed": fates["confirmed"]}
        found = ", ".join(f"{count} {fate}" for fate, count in told.items() if count)
        if by_run := len(reproduced(row)):
            found += f" ({by_run} reproduced)"
        proof = [headline(row.review.proof)] if row.review.proof else []
        lines += ["gates green", *proof, f"review: {found or 'no serious finding'}"]
    if verdict := verdict_of(row, verdicts):
        lines.append(f"verify: {_VERDICT_WORDS[verdict.holds]}")
    return lines


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
