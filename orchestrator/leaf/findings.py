"""Merges duplicate findings, and keeps account of confirmed ones. In doubt two stay two, and no claim is lost."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from orchestrator.core.findings import Fate, Finding
from orchestrator.leaf.record import LeafRecord

SEVERITIES = ("blocking", "major", "minor", "nit")
ACTED_ON = SEVERITIES[:2]
# Reviewers place one fault on a function's first line or on its faulty one.
_NEAR_LINES = 10
_SHARED_WORDS = 0.8


def merged(known: Sequence[Finding], raised: Iterable[Finding]) -> list[Finding]:
    """The known findings and the new ones, numbered. One that is already confirmed is not judged again."""
    result = list(known)
    for new in sorted(raised, key=_gravity):
        live = [n for n, old in enumerate(result) if n >= len(known) or old.fate in ("confirmed", "noted")]
        alike = [n for n in live if _look_alike(result[n], new) and _covers(result[n], new)]
        twin = next((n for n in alike if _is_duplicate(result[n], new, same_review=n >= len(known))), None)
        if twin is not None:
            result[twin] = _absorbed(result[twin], new)
            continue
        # One that only looks like another is numbered under it, so that no other finding's steps change their names.
        id_ = _next_id_under(result, result[alike[0]]) if alike else _next_id(result)
        result.append(replace(new, id=id_, fate="raised" if new.severity in ACTED_ON else "noted"))
    return result


def with_fate(findings: Iterable[Finding], *fates: Fate) -> list[Finding]:
    return [finding for finding in findings if finding.fate in fates]


def owing(owed: Sequence[Finding], findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The owed findings, with those of these that were ever confirmed."""
    result = list(owed)
    for new in with_fate(findings, "confirmed", "fixed"):
        at = next((n for n, old in enumerate(result) if _same_claim(old, new)), None)
        if at is None:
            result.append(replace(new, fate="confirmed", proof="", fixed_in=""))
        else:
            result[at] = _absorbed(result[at], new)
    return tuple(result)


def debts_of(record: LeafRecord) -> tuple[Finding, ...]:
    """What the next attempt at a leaf's issue must answer. What was open when it landed has been deferred."""
    return owing(record.owed, () if record.has_landed else record.findings)


def unanswered(owed: Iterable[Finding], findings: Iterable[Finding]) -> list[Finding]:
    """The owed findings that this attempt has neither confirmed again nor shown fixed."""
    answers = with_fate(findings, "confirmed", "fixed")
    return [debt for debt in owed if not any(_answers(answer, debt) for answer in answers)]


def taken_up(findings: Sequence[Finding], owed: Iterable[Finding]) -> list[Finding]:
    """The findings, and after them the owed ones under new numbers."""
    result = list(findings)
    for debt in owed:
        result.append(replace(debt, id=_next_id(result), due_round=0))
    return result


def stale(findings: Iterable[Finding], commit: str) -> list[Finding]:
    """Those that were shown fixed, but not in this commit."""
    return [finding for finding in with_fate(findings, "fixed") if finding.fixed_in != commit]


def _look_alike(a: Finding, b: Finding) -> bool:
    words, other_words = set(_words(a.title)), set(_words(b.title))
    near = a.line is None or b.line is None or abs(a.line - b.line) <= _NEAR_LINES
    alike = len(words & other_words) >= _SHARED_WORDS * len(words | other_words)
    return a.file.removeprefix("./") == b.file.removeprefix("./") and near and alike


def _is_duplicate(old: Finding, new: Finding, *, same_review: bool) -> bool:
    """Of two that look alike. A reviewer who reports two things at once means two, unless they are equal."""
    same_line, same_words = old.line == new.line, _says(old, new.detail)
    if same_review and set(new.lenses) <= set(old.lenses):
        return same_line and same_words
    return same_line or same_words


def _absorbed(old: Finding, new: Finding) -> Finding:
    more = tuple(said for said in (new.detail, *new.also) if not _says(old, said))
    lenses = tuple(dict.fromkeys(old.lenses + new.lenses))
    return replace(old, lenses=lenses, also=old.also + more, reproduction=old.reproduction or new.reproduction)


def _same_claim(a: Finding, b: Finding) -> bool:
    return a.claim | {"id": ""} == b.claim | {"id": ""}


def _answers(answer: Finding, debt: Finding) -> bool:
    says_all = all(_says(answer, said) for said in (debt.detail, *debt.also))
    says_all &= answer.reproduction is not None or debt.reproduction is None
    return answer.line == debt.line and _look_alike(answer, debt) and _covers(answer, debt) and says_all


def _says(finding: Finding, detail: str) -> bool:
    return any(_words(said) == _words(detail) for said in (finding.detail, *finding.also))


def _covers(old: Finding, new: Finding) -> bool:
    """A graver claim about the same fault is a new claim, and faces the skeptics."""
    return _gravity(old) <= _gravity(new)


def _gravity(finding: Finding) -> int:
    return SEVERITIES.index(finding.severity)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _next_id(findings: Iterable[Finding]) -> str:
    return f"F{1 + sum('.' not in finding.id for finding in findings)}"


def _next_id_under(findings: Iterable[Finding], parent: Finding) -> str:
    return f"{parent.id}.{1 + sum(finding.id.rpartition('.')[0] == parent.id for finding in findings)}"
