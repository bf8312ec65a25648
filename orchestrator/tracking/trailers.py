"""The trailers of our commits, written and read in this one place. They are a stored format.

    Orchestrator-Base: 5d1e…        on a leaf's branch: the commit of the target, or the footing, that the work is on
    Orchestrator-Finding: eyJz…     on a leaf's branch: a confirmed finding, as JSON in base64
    Orchestrator-Stands-On: #9 7c2b…   on a footing: a leaf's change that it holds
    Orchestrator-Issue: 3f…-9a…     the issue's identity
    Orchestrator-Leaf: #12          or Orchestrator-Revert
    Orchestrator-Epic: #1

They are read anywhere in a message, since a forge that squashes may put its own lines below ours.
"""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from orchestrator.core.issues import is_same_issue
from orchestrator.core.secrets.redaction import one_line
from orchestrator.core.stored.findings import ACTED_ON, Finding
from orchestrator.engine.journal import encode
from orchestrator.forge.text import inert

OURS = ("--basic-regexp", "--grep=^Orchestrator-Epic: ")
"""The options with which `git log` and `git rev-list` show only commits that we made."""
NOT_OURS = (*OURS, "--invert-grep")

_MARK = re.compile(
    r"^(?:Orchestrator-Issue: (\S+)\r?\n)?Orchestrator-(Leaf|Revert): #(\d+)\r?$(?:\nOrchestrator-Epic: #(\d+)\r?$)?",
    re.MULTILINE,
)
_BASE = re.compile(r"^Orchestrator-Base: ([0-9a-f]{40,64})\r?$", re.MULTILINE)
_SUPPORT = re.compile(r"^Orchestrator-Stands-On: #(\d+) ([0-9a-f]{40,64})\r?$", re.MULTILINE)
_FINDING = re.compile(r"^Orchestrator-Finding: ([\w=-]+)\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Mark:
    """A commit's word that it was made for a leaf."""

    leaf: int
    revert: bool
    epic: int | None
    identity: str
    text: str
    """The commit's whole message."""

    @property
    def is_step(self) -> bool:
        """Whether the commit was made on a leaf's branch, as a part of its work."""
        return re.search(r"^(?:Step: |Orchestrator-Base: )", self.text, re.MULTILINE) is not None

    @property
    def is_unfinished(self) -> bool:
        """Whether it ends edits that stopped at a question."""
        return "Step: unfinished" in self.text.splitlines()

    def is_for(self, epic: int, title: str, identity: str) -> bool:
        """Whether it speaks of this issue, and not of another that had its number."""
        same_epic = self.epic in (None, epic)
        if self.identity:
            return is_same_issue(self.identity, identity, same_epic=same_epic)
        subject = rf"^(?:\* )?(?:Revert: )?{re.escape(inert(one_line(title)))}(?: \(#\d+\))?\r?$"
        return same_epic or re.search(subject, self.text, re.MULTILINE) is not None


def message(
    epic: int,
    leaf: int,
    subject: str,
    body: str = "",
    *,
    revert: bool = False,
    identity: str = "",
    base: str = "",
    findings: Iterable[Finding] = (),
    signer: str = "",
) -> str:
    lines = [f"Orchestrator-Base: {base}"] if base else []
    lines += map(finding_line, findings)
    lines += [f"Orchestrator-Issue: {identity}"] if identity else []
    lines += [f"Orchestrator-{'Revert' if revert else 'Leaf'}: #{leaf}", f"Orchestrator-Epic: #{epic}"]
    lines += [f"Signed-off-by: {signer}"] if signer else []
    return "\n\n".join(filter(None, [inert(one_line(subject)), inert(body).strip(), "\n".join(lines)])) + "\n"


def footing_message(epic: int, subject: str, supports: Iterable[tuple[int, str]], signer: str) -> str:
    """It has no mark, so it is never taken for any leaf's work."""
    lines = [f"Orchestrator-Stands-On: #{leaf} {version}" for leaf, version in supports]
    lines.append(f"Orchestrator-Epic: #{epic}")
    lines += [f"Signed-off-by: {signer}"] if signer else []
    return "\n".join([inert(one_line(subject)), "", *lines, ""])


def finding_line(finding: Finding) -> str:
    """Encoded, so that a model's words in it can close no issue and mention nobody."""
    claim = finding.claim | {"id": "", "lenses": finding.lenses[:1], "also": finding.also, "fate": "confirmed"}
    claim |= {"reproduction": finding.reproduction} if finding.reproduction else {}
    return f"Orchestrator-Finding: {base64.urlsafe_b64encode(encode(claim).encode()).decode()}"


def marks_in(text: str) -> list[Mark]:
    return [
        Mark(int(leaf), kind == "Revert", int(epic) if epic else None, identity, text)
        for identity, kind, leaf, epic in _MARK.findall(text)
    ]


def bases_in(text: str) -> list[str]:
    return _BASE.findall(text)


def supports_in(text: str) -> list[tuple[int, str]]:
    """A leaf's commit may quote the line in its author's summary, and is no footing."""
    if _MARK.search(text):
        return []
    return [(int(leaf), version) for leaf, version in _SUPPORT.findall(text)]


def findings_in(text: str) -> list[Finding]:
    """A line that someone has mangled is passed over."""
    found = []
    for encoded in dict.fromkeys(_FINDING.findall(text)):
        with suppress(ValueError, msgspec.DecodeError):
            found.append(msgspec.json.decode(base64.urlsafe_b64decode(encoded), type=Finding))
    return [finding for finding in found if finding.severity in ACTED_ON and finding.lenses]
