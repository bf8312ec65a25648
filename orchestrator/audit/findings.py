"""Holds findings against the code that they quote, and merges duplicates. Pure."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from orchestrator.audit.quotes import find_quote
from orchestrator.audit.records import JUDGED, AuditFinding, Unchecked
from orchestrator.core.secrets.redaction import one_line, printable, redact
from orchestrator.scan.violations import digest

# A shorter line, such as `else:` or `}`, says little about where it is.
_TELLING_CHARS = 10
_SHARED_WORDS = 0.5


def located(raw: Mapping[str, Any], path: str, text: str, blob: str, domain: str) -> AuditFinding | None:
    """The finding at the place of its quote. None if the file does not hold the quote."""
    if "[redacted]" in raw["quote"]:  # An answer that quotes a secret comes back without it.
        text = redact(text)
    span = find_quote(raw["quote"], text, raw["line"] or 1)
    if not span:
        return None
    lines = text.split("\n")
    first, last = text.count("\n", 0, span.start), text.count("\n", 0, span.end)
    anchors = _anchors(path, lines, first, last)
    indentation = re.sub(r"\S.*", "", lines[first])
    return AuditFinding(
        id=f"F{digest(*anchors)[:10]}",
        priority=raw["priority"],
        title=one_line(redact(raw["title"])) or "A fault with no title",
        detail=printable(redact(raw["detail"])),
        file=path,
        line=first + 1,
        quote=printable(redact(indentation + text[span.start : span.end])),
        suggestion=printable(redact(raw["suggestion"])),
        anchors=anchors,
        blob=blob,
        domains=(domain,),
    )


def anchors_under(path: str, finding: AuditFinding, text: str) -> tuple[str, ...]:
    """The anchors that a finding would have if its file, which holds `text`, had another path."""
    first = finding.line - 1
    return _anchors(path, text.split("\n"), first, first + finding.quote.count("\n"))


def _anchors(path: str, lines: list[str], first: int, last: int) -> tuple[str, ...]:
    """Issues hold these, so they must stay as they are. Equal lines are told apart by their order in the file."""
    seen: Counter[str] = Counter()
    found = []
    for number, line in enumerate(lines[: last + 1]):
        plain = "".join(line.split())
        seen[plain] += 1
        if number >= first and plain:
            found.append((len(plain), digest(path, plain, str(seen[plain]))))
    found.sort(reverse=True)
    return tuple(anchor for length, anchor in found if length >= min(_TELLING_CHARS, found[0][0]))


def still_unchecked(claim: Unchecked, blobs: Mapping[str, str]) -> Unchecked | None:
    """The claim under its file's present name. None once the content that it was made about has changed."""
    file = claim.file
    for path, blob in claim.blobs.items():
        if blobs.get(path) == blob:
            continue
        moved_to = next((other for other in blobs if blobs[other] == blob), None)
        if path in blobs or not moved_to:
            return None
        if path == claim.file:
            file = moved_to
    return replace(claim, file=file)


def merged(findings: Iterable[AuditFinding]) -> list[AuditFinding]:
    """One finding a place, the gravest first. Another claim about the very same lines joins the detail."""
    by_file: dict[str, list[AuditFinding]] = defaultdict(list)
    for new in sorted(findings, key=lambda f: (f.priority, f.domains, f.line, f.title, f.detail)):
        known = by_file[new.file]
        at = next((n for n, old in enumerate(known) if _twins(old, new)), None)
        if at is None:
            known.append(replace(new, fate="unjudged" if new.priority in JUDGED else "noted"))
            continue
        old = known[at]
        detail = f"{old.detail}\n\nAlso here: {new.title}. {new.detail}" if _says_more(old, new) else old.detail
        known[at] = replace(old, detail=detail, domains=tuple(dict.fromkeys(old.domains + new.domains)))
    return sorted((f for known in by_file.values() for f in known), key=lambda f: (f.priority, f.file, f.line))


def _says_more(old: AuditFinding, new: AuditFinding) -> bool:
    """Two domains word one fault differently, but an auditor who reports two things means two."""
    if set(new.domains) <= set(old.domains) and new.detail not in old.detail:
        return True
    return not have_alike_titles(old, new) and new.title not in old.detail


def _twins(a: AuditFinding, b: AuditFinding) -> bool:
    return a.id == b.id or (not set(a.anchors).isdisjoint(b.anchors) and have_alike_titles(a, b))


def have_alike_titles(a: AuditFinding, b: AuditFinding) -> bool:
    ours, theirs = (set(re.findall(r"\w+", finding.title.casefold())) for finding in (a, b))
    return len(ours & theirs) >= _SHARED_WORDS * len(ours | theirs)
