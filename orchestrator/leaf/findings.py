"""Merges duplicate findings. Pure. In doubt two stay two: a wrong merge could lose a real fault with a false one."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from orchestrator.leaf.record import Finding

SEVERITIES = ("blocking", "major", "minor", "nit")
ACTED_ON = SEVERITIES[:2]
# Reviewers place one fault on a function's first line or on its faulty one.
_NEAR_LINES = 10
_SHARED_WORDS = 0.8


def same(a: Finding, b: Finding) -> bool:
    words = [set(re.findall(r"\w+", finding.title.casefold())) for finding in (a, b)]
    near = a.line is None or b.line is None or abs(a.line - b.line) <= _NEAR_LINES
    alike = len(words[0] & words[1]) >= _SHARED_WORDS * len(words[0] | words[1])
    return a.file.removeprefix("./") == b.file.removeprefix("./") and near and alike


def merged(known: list[Finding], raised: Iterable[Finding]) -> list[Finding]:
    """The known findings and the new ones, numbered. One that is already confirmed is not judged again."""
    result = list(known)
    for new in sorted(raised, key=lambda finding: SEVERITIES.index(finding.severity)):
        live = (n for n, old in enumerate(result) if n >= len(known) or old.fate in ("confirmed", "noted"))
        twins = [n for n in live if same(result[n], new)]
        at = next((n for n in twins if _covers(result[n], new)), None)
        if at is None:
            fate = "raised" if new.severity in ACTED_ON else "noted"
            result.append(replace(new, id=f"F{len(result) + 1}", fate=fate))
        else:
            result[at] = replace(result[at], lenses=tuple(dict.fromkeys(result[at].lenses + new.lenses)))
    return result


def _covers(old: Finding, new: Finding) -> bool:
    """A graver claim about the same fault is a new claim, and faces the skeptics."""
    return SEVERITIES.index(old.severity) <= SEVERITIES.index(new.severity)
