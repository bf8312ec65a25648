"""Whether lines have been commented out. Pure, and by the marks that most languages share."""

import re
from collections.abc import Iterable

from orchestrator.git.hunks import FileEdit, Hunk

_COMMENT = re.compile(r"\s*(?:#|//|--|;|%|/\*|\{/\*|<!--|\{#|\"\"\"|'''|REM\b)")
_BLOCKS = (("/*", "*/"), ("{/*", "*/}"), ("<!--", "-->"), ("{#", "#}"), ("#if 0", "#endif"), ("=begin", "=end"))
_QUOTES = re.compile("\"\"\"|'''")


def code_among(lines: Iterable[str]) -> set[str]:
    return {line for line in lines if not _COMMENT.match(line)}


def commented_out(lines: Iterable[str], hunk: Hunk) -> set[str]:
    """Those of these lines of code that the hunk turns into comments."""
    comments = {_words(line) for line in set(hunk.added).difference(hunk.removed) if _COMMENT.match(line)}
    return {line for line in code_among(lines) if _words(line) in comments}


def block_around(hunk: Hunk, since: FileEdit) -> set[str]:
    """The lines with which later work opened a block comment, or a string, around lines that the hunk added."""
    start, end = hunk.new_start, hunk.new_start + len(hunk.added)
    opening: Hunk | None = None
    for other in since.hunks:
        if opening is None:
            if _blocks_opened(other) > 0 or _flips_quotes(other):
                opening = other
        elif _blocks_opened(other) < 0 or _flips_quotes(other):
            if max(start, opening.old_lines.stop) < min(end, other.old_lines.start):
                return set(opening.added)
            opening = None
    return set()


def _words(line: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", line.strip().removeprefix("REM ")))


def _blocks_opened(hunk: Hunk) -> int:
    def depth(lines: list[str]) -> int:
        text = "\n".join(lines)
        opened = sum(line.lstrip().startswith(begin) for line in lines for begin, _ in _BLOCKS)
        return opened - len(re.findall("|".join(re.escape(close) for _, close in _BLOCKS), text))

    return depth(hunk.added) - depth(hunk.removed)


def _flips_quotes(hunk: Hunk) -> bool:
    return len(_QUOTES.findall("\n".join([*hunk.added, *hunk.removed]))) % 2 == 1
