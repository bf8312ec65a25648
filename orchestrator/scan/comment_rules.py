"""Rules on comments: suppressions, and markers of debt."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from orchestrator.scan.comments import PRAGMA, comments
from orchestrator.scan.violations import Violation, digest

# A marker's issue or date may wrap onto the next few lines. Further down, a comment is about something else.
_WRAPPED_LINES = 4
# Nobody writes a longer comment on one line, and the patterns below must not be run over embedded data.
_LONGEST_COMMENT = 1000

_DIRECTIVES = {
    "lint-suppression": r"(?:(?:ruff|flake8): ?)?(?i:noqa)|ruff: ?(?:disable|ignore|file-ignore)"
    r"|pylint: ?(?:disable|skip-file)"
    r"|nosec|nosemgrep|NOSONAR|NOLINT(?:NEXTLINE|BEGIN)?|nolint|lint:ignore|(?:es|ts|ox|style)lint[-:]disable"
    r"|(?:biome|deno-lint)-ignore|(?:rubocop|swiftlint): ?(?:disable|todo)|(?:shellcheck|yamllint) disable"
    r"|hadolint ignore|phpcs:(?:ignore|disable)",
    "type-suppression": r"(?:type|pyright|ty|pyrefly): ?ignore|mypy: ?(?:ignore-errors|disable-error-code)"
    r"|pytype: ?(?:disable|skip-file)|pyre-(?:ignore|fixme)|@ts-(?:ignore|expect-error|nocheck)|\$FlowFixMe"
    r"|@phpstan-ignore|@psalm-suppress",
}
_START = r"(?:^[\s*;]*|(?:#|//|/\*|<!--|^--)[ \t*!/]*)"
_SUPPRESSIONS = {rule: re.compile(rf"{_START}(?:{words})\b") for rule, words in _DIRECTIVES.items()}
# A marker opens a comment, or is set off by a colon or a bracket. "Clear the TODO list" is prose.
_MARKER = re.compile(
    rf"{_START}@?(?P<first>(?:TODO|FIXME|DEBT)\b(?!\.\w)|(?i:todo|fixme)(?=:|\(.*\):))"
    r"|(?<![\w`'\"/.-])(?P<later>TODO|FIXME|DEBT)(?=[:(])"
)
_URL = r"https?://\S+"
_ISSUE = re.compile(
    r"#[1-9]\d*\b|\b(?i:issue|ticket|bug|gh)[ -]?\d+|/(?:issues?|pull|ticket|bugs?|merge_requests)/\d+|bug\S*[?&]id=\d+"
    r"|\b(?!(?:UTF|UCS|SHA|ISO|RFC|PEP|AES|RSA|CRC|IEEE|HTTP|TLS)-)[A-Z][A-Z0-9]+-\d+\b"
)
# Lower-case text that every match above holds. A file with none of it is never lexed.
_HINT = re.compile(
    r"todo|fixme|debt|no(?:qa|sec|semgrep|sonar|lint|check)|ignore|disable|skip-file|expect[(-]|allow\(|suppress"
)
_WORTH_LEXING = re.compile("|".join([*_DIRECTIVES.values(), PRAGMA, r"TODO|FIXME|DEBT|(?i:todo|fixme)[:(]"]))


def check_comments(path: str, lexer: str, text: str, today: date) -> Iterator[Violation]:
    lines = text.split("\n")
    hinted = (at for at, line in enumerate(text.lower().split("\n"), 1) if _HINT.search(line))
    suspects = [at for at in hinted if _WORTH_LEXING.search(lines[at - 1])]
    if not suspects:
        return
    lexed = comments(lexer, text, suspects[-1] + _WRAPPED_LINES)
    found = {at: comment.strip()[:_LONGEST_COMMENT] for at, comment in lexed.items()}
    for at in suspects:
        comment = found.get(at, "")
        for rule, pattern in _SUPPRESSIONS.items():
            if pattern.search(comment) or (rule == "lint-suppression" and re.match(PRAGMA, comment)):
                yield Violation(path, at, rule, f"suppressed with `{_brief(comment)}`", digest(lines[at - 1]))
        if marker := _MARKER.search(comment):
            note = comment[marker.start("first" if marker["first"] else "later") :]
            whole = " ".join([note, *_wrapped(found, lines, at)])
            if (due := _due(whole)) and due < today:
                yield Violation(path, at, "marker-overdue", f"`{_brief(note)}` was due on {due}", digest(note))
            elif not _ISSUE.search(whole):
                yield Violation(path, at, "marker-without-issue", f"`{_brief(note)}` names no issue", digest(note))


def _wrapped(found: dict[int, str], lines: list[str], start: int) -> Iterator[str]:
    """The lines that carry on a marker's sentence: nothing but comment, up to a gap or the next marker."""
    for at in range(start + 1, start + 1 + _WRAPPED_LINES):
        comment = found.get(at, "")
        if not re.search(r"\w", comment) or comment != lines[at - 1].strip() or _MARKER.search(comment):
            return
        yield comment


def _due(note: str) -> date | None:
    """The last date in a note, since an earlier one may say when it was written."""
    dates = []
    for written in re.findall(r"\b\d{4}-\d\d-\d\d\b", re.sub(_URL, "", note)):
        with suppress(ValueError):
            dates.append(date.fromisoformat(written))
    return max(dates, default=None)


def _brief(text: str) -> str:
    """Short enough for one line of a report."""
    return text if len(text) <= 80 else f"{text[:79]}…"
