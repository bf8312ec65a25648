"""Merges duplicate findings. In doubt two stay two, and no claim is lost."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from orchestrator.core.stored.findings import (
    ACTED_ON,
    Finding,
    absorbed,
    are_near,
    covers,
    gravity,
    look_alike,
    next_id,
    says,
)

# Shorter words are mostly grammar.
_TELLING_WORD = re.compile(r"\w{4,}")
_LEAST_SHARED_WORDS = 3


def merged(known: Sequence[Finding], raised: Iterable[Finding]) -> list[Finding]:
    """The known findings and the new ones, numbered. One that is already confirmed is not judged again."""
    result = list(known)
    for new in sorted(raised, key=gravity):
        live = [n for n, old in enumerate(result) if n >= len(known) or old.fate in ("confirmed", "noted")]
        alike = [n for n in live if look_alike(result[n], new) and covers(result[n], new)]
        twin = next((n for n in alike if _is_duplicate(result[n], new, same_review=n >= len(known))), None)
        if twin is not None:
            result[twin] = absorbed(result[twin], new)
            continue
        # One that only looks like another is numbered under it, so that no other finding's steps change their names.
        id_ = _next_id_under(result, result[alike[0]]) if alike else next_id(result)
        result.append(replace(new, id=id_, fate="raised" if new.severity in ACTED_ON else "noted"))
    return result


def joined(known: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """All of them, with those new ones as one in which several lenses put one serious fault in their own words.

    Its judges and its fixer are told each claim whole, so a wrong guess here loses none.
    """
    kept: list[Finding] = []
    for finding in new:
        twin = next((n for n, old in enumerate(kept) if _is_one_fault(old, finding)), None)
        if twin is None:
            kept.append(finding)
            continue
        place = f" (line {finding.line})" if finding.line else ""
        claim = f"{finding.title}{place}: {finding.detail} Suggestion: {finding.suggestion}"
        kept[twin] = absorbed(kept[twin], replace(finding, detail=claim))
    if len(kept) == len(new):
        return [*known, *new]
    result = list(known)
    for finding in kept:
        result.append(replace(finding, id=next_id(result)))
    return result


def _is_one_fault(old: Finding, new: Finding) -> bool:
    """A lens that reports both means two."""
    if not (old.fate == new.fate == "raised" and are_near(old, new) and set(old.lenses).isdisjoint(new.lenses)):
        return False
    if old.line is not None and old.line == new.line:
        return True
    ours, theirs = (set(_TELLING_WORD.findall(f"{each.title} {each.detail}".casefold())) for each in (old, new))
    return len(ours & theirs) >= max(_LEAST_SHARED_WORDS, min(len(ours), len(theirs)) / 2)


def _is_duplicate(old: Finding, new: Finding, *, same_review: bool) -> bool:
    """Of two that look alike. A reviewer who reports two things at once means two, unless they are equal."""
    same_line, same_words = old.line == new.line, says(old, new.detail)
    if same_review and set(new.lenses) <= set(old.lenses):
        return same_line and same_words
    return same_line or same_words


def _next_id_under(findings: Iterable[Finding], parent: Finding) -> str:
    return f"{parent.id}.{1 + sum(finding.id.rpartition('.')[0] == parent.id for finding in findings)}"
