"""Which files are changelogs, and how whole entries that are added or removed at one place are merged. Pure."""

import re
from collections import Counter
from dataclasses import dataclass

from orchestrator.core.paths.file_kinds import kind_of

_CHANGELOG = re.compile(
    r"(^|/)(change[-_]?log|changes|history|news|releases?([-_]?notes)?|whats[-_]?new)"
    r"([-_.][\w.-]*)?(\.(md|mdx|markdown|rst|txt|adoc|org))$"
    r"|(^|/)(changelog|changes|history|news)$"
    r"|(^|/)(changelog(\.d|s)?|changes|news(fragments|\.d)?|\.changeset|release[-_]?notes|releases|whatsnew)/"
    r".*\.(md|rst|txt|ya?ml|bugfix|fix)$",
    re.IGNORECASE,
)
_BULLET = re.compile(rb"([ \t]*)[-*+][ \t]+\S")
_TITLE = re.compile(rb"#+ |=+ |([-=~^*+])\1{2,}\s*$")
_VERSION_OR_DATE = re.compile(rb"\d\.\d|\d{4}-\d\d")
_NAMED_SECTION = re.compile(rb"#{3,} [^\d]+$")


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path)) and kind_of(path) != "test"


def is_list_of_entries(path: str) -> bool:
    """A changelog that only people read. A program or a data file may have such a name too."""
    return is_changelog(path) and (kind_of(path) == "prose" or path.lower().endswith(".txt"))


@dataclass(frozen=True)
class _Addition:
    lead: bytes
    """The headings and blank lines above the first entry."""
    entries: list[bytes]
    trail: bytes
    """The blank lines below the last."""
    indent: bytes | None
    """That of its bullets. None if each entry is a plain line."""


def both_additions(first: bytes, second: bytes, below: bytes) -> bytes | None:
    """One text with the entries of both, or None unless each is whole entries. `below` is the text that follows."""
    a, b = _addition(first), _addition(second)
    if not a or not b or a.indent != b.indent or _continues(below, a.indent or b""):
        return None
    if a.lead.split() != b.lead.split():
        return first + second if _are_two_sections(a, b) and not _BULLET.match(below.lstrip(b"\r\n")) else None
    known = {entry.strip() for entry in a.entries}
    new = [entry for entry in b.entries if entry.strip() not in known]
    gap = b""
    if new and not a.lead.strip():
        gap = a.trail + b.lead
    return b"".join([a.lead, *a.entries, gap, *new, b.trail if new else a.trail])


def without_entries(text: bytes, removed: bytes, below: bytes) -> bytes | None:
    """The entries of `text` that `removed` lacks, or None unless both are whole entries and `text` has all of those."""
    a, b = _addition(text), _addition(removed)
    if not a or not b or a.indent != b.indent or a.lead.split() != b.lead.split():
        return None
    to_remove, left = Counter(entry.strip() for entry in b.entries), []
    for entry in a.entries:
        if to_remove[entry.strip()]:
            to_remove[entry.strip()] -= 1
        else:
            left.append(entry)
    if to_remove.total() or not left or _continues(below, a.indent or b""):
        return None
    lines = b"".join(left).splitlines(keepends=True)
    while not lines[-1].strip():
        lines.pop()
    return b"".join([a.lead, *lines, a.trail])


def _addition(text: bytes) -> _Addition | None:
    lines, trail = text.splitlines(keepends=True), b""
    while lines and not lines[-1].strip():
        trail = lines.pop() + trail
    bullets = [(number, bullet[1]) for number, line in enumerate(lines) if (bullet := _BULLET.match(line))]
    if not bullets:
        are_plain = all(line[:1].isalpha() and not _VERSION_OR_DATE.search(line) for line in lines)
        return _Addition(b"", lines, trail, None) if lines and are_plain else None
    start, indent = bullets[0]
    lead = lines[:start]
    if any(map(bytes.strip, lead)) and not any(map(_TITLE.match, lead)):
        return None
    entries: list[list[bytes]] = []
    for line in lines[start:]:
        if (bullet := _BULLET.match(line)) and bullet[1] == indent:
            entries.append([line])
        elif not line.strip() or _continues(line, indent):
            entries[-1].append(line)
        else:
            return None
    return _Addition(b"".join(lead), [b"".join(entry) for entry in entries], trail, indent)


def _continues(text: bytes, indent: bytes) -> bool:
    """Whether it starts further in than the entry above it, and so is a part of that."""
    return text.startswith((indent + b" ", indent + b"\t")) and bool(text.partition(b"\n")[0].strip())


def _are_two_sections(a: _Addition, b: _Addition) -> bool:
    """Such as `### Added` and `### Fixed`. A heading with a number may be a release, and then their order matters."""
    headings = [a.lead.strip(), b.lead.strip()]
    is_one_level = len({heading.partition(b" ")[0] for heading in headings}) == 1
    return is_one_level and all(b"\n" not in heading and _NAMED_SECTION.match(heading) for heading in headings)
