"""Compares a scan with a baseline. Pure.

An entry excuses as many violations as it counts, in its own file or in the one file that this was renamed to.
"""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from os.path import basename

from orchestrator.scan.baseline import Baseline, FileAllowance, rule_of
from orchestrator.scan.samples import likeness, sampled, take_sample
from orchestrator.scan.scanner import Scan
from orchestrator.scan.violations import Violation

# Git calls it a rename when half is left. A sample errs both ways, so this is a little lower.
_SAME_FILE = 0.4
# A sample is taken afresh well before it stops matching, but not at each edit, which would cause merge conflicts.
_FRESH_SAMPLE = 0.75
# Keeps the move of a whole tree linear. Files that share the rarest lines are tried first.
_CANDIDATES = 64

_Counts = defaultdict[str, Counter[str]]


@dataclass(frozen=True)
class RatchetResult:
    new: list[Violation]
    grandfathered: list[Violation]
    fixed: int
    """How many violations the baseline allows that are gone."""
    renamed: dict[str, str]
    """New paths by old."""
    shrunk: Baseline
    """The baseline without what is fixed. What this scan could not see stays."""
    grown: Baseline
    """The same, with the new violations too."""


def compare(scan: Scan, baseline: Baseline) -> RatchetResult:
    found: _Counts = defaultdict(Counter)
    for violation in scan.violations:
        found[violation.path][violation.key] += 1
    allowed = _allowed(scan, baseline, found)
    samples = {path: entry.sample for path, entry in baseline.items()}

    renamed = {}
    for old, path, moved in list(_renames(scan, samples, allowed, found)):
        renamed[old] = path
        allowed[old] -= moved
        allowed[path] += moved
        samples.setdefault(path, baseline[old].sample)

    new, grandfathered = _excuse(scan.violations, allowed, found)
    fixed, shrunk, grown = 0, {}, {}
    for path in allowed.keys() | found.keys():
        unused = allowed[path] - found[path]
        gone = Counter({key: count for key, count in unused.items() if scan.covers(path, rule_of(key))})
        fixed += gone.total()
        sample = samples.get(path, "")
        if path in scan.hashes and likeness(sample, set(scan.hashes[path])) < _FRESH_SAMPLE:
            sample = take_sample(scan.hashes[path])
        if kept := allowed[path] - gone:
            shrunk[path] = FileAllowance(sample, dict(kept))
        if everything := kept | found[path]:
            grown[path] = FileAllowance(sample, dict(everything))
    return RatchetResult(new, grandfathered, fixed, renamed, shrunk, grown)


def _allowed(scan: Scan, baseline: Baseline, found: _Counts) -> _Counts:
    """The baseline's entries. One that knows a whole-file violation by its first line gets today's key."""
    allowed: _Counts = defaultdict(Counter, {path: Counter(entry.violations) for path, entry in baseline.items()})
    for violation in scan.violations:
        if violation.line_digest:
            entries = allowed[violation.path]
            key_by_line = replace(violation, digest=violation.line_digest).key
            if entries[key_by_line] > found[violation.path][key_by_line]:
                entries[key_by_line] -= 1
                entries[violation.key] += 1
    return allowed


def _excuse(violations: list[Violation], allowed: _Counts, found: _Counts) -> tuple[list[Violation], list[Violation]]:
    """The new violations, and the grandfathered ones. Of several alike, the first are excused."""
    new, grandfathered = [], []
    seen: Counter[tuple[str, str]] = Counter()
    for violation in violations:
        path, key = violation.path, violation.key
        seen[path, key] += 1
        if seen[path, key] <= allowed[path][key]:
            grandfathered.append(violation)
        elif allowed[path][key]:
            alike = f" (one of {found[path][key]} alike; the baseline allows {allowed[path][key]})"
            new.append(replace(violation, message=violation.message + alike))
        else:
            new.append(violation)
    return new, grandfathered


def _renames(
    scan: Scan, samples: dict[str, str], allowed: _Counts, found: _Counts
) -> Iterator[tuple[str, str, Counter[str]]]:
    """Pair files that left their path with files that have their lines and violations. Gives the entries that move."""
    spare = {
        path: unused
        for path, sample in samples.items()
        if (unused := allowed[path] - found[path]) and _has_left(scan, path, sample)
    }
    # Unlike a dict, an OrderedDict finds its first key at once after many deletions.
    by_line: defaultdict[int, OrderedDict[str, None]] = defaultdict(OrderedDict)
    for old in sorted(spare):
        for line in sampled(samples[old]):
            by_line[line][old] = None
    for path in sorted(found):
        if not (unexcused := found[path] - allowed[path]):
            continue
        lines = set(scan.hashes.get(path, ()))
        sharing = sorted((by_line[line] for line in sorted(lines & by_line.keys())), key=len)
        matches = [
            (alike, shared, basename(old) == basename(path), old)
            for old in set(islice(chain.from_iterable(sharing), _CANDIDATES))
            if (shared := (spare[old] & unexcused).total()) and (alike := likeness(samples[old], lines)) >= _SAME_FILE
        ]
        if matches:
            old = max(matches)[-1]
            for line in sampled(samples[old]):
                by_line[line].pop(old, None)
            yield old, path, spare[old]


def _has_left(scan: Scan, path: str, sample: str) -> bool:
    """Whether a file is gone from its path, or something else stands there, such as a stub or a link."""
    if path in scan.hashes:
        return likeness(sample, set(scan.hashes[path])) < _SAME_FILE
    return scan.kinds.get(path, "link") == "link"
