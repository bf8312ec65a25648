"""Finds an agent's quote in a file, whatever its spacing, and even if it is shortened with "...". Pure."""

import re
from bisect import bisect_left
from typing import NamedTuple

# With the brackets or the comment sign that models put around it.
_ELLIPSIS = re.compile(r"(?:\[|#|//|/\*)? ?(?:\.{3,}|…) ?(?:\]|\*/)?")
# Shorter parts, such as `if ... :`, are found in any file.
_SHORTEST_PARTS_CHARS = 10
# A finding claims every line of its quote, and no other fault on those lines is filed.
_MOST_SPANNED_LINES = 40


class QuoteSpan(NamedTuple):
    start: int
    end: int


def find_quote(quote: str, text: str, line: int) -> QuoteSpan | None:
    """Where the quote is. Of several places, the one nearest to `line`."""
    claimed = sum(len(row) + 1 for row in text.split("\n")[: max(line - 1, 0)])

    def distance(span: QuoteSpan) -> int:
        line_start = text.rfind("\n", 0, span.start) + 1
        return abs(line_start - claimed)

    return min(_occurrences(quote, text) or _by_parts(quote, text), key=distance, default=None)


def _occurrences(quote: str, text: str) -> list[QuoteSpan]:
    pattern = r"\s+".join(map(re.escape, quote.split()))
    return [QuoteSpan(*match.span()) for match in re.finditer(pattern, text)] if pattern else []


def _by_parts(quote: str, text: str) -> list[QuoteSpan]:
    """The tightest places that hold all the parts of a shortened quote, in order."""
    parts = [part for part in _ELLIPSIS.split(quote) if part.strip()]
    if sum(len(word) for part in parts for word in part.split()) < _SHORTEST_PARTS_CHARS:
        return []
    first, *rest = (_occurrences(part, text) for part in parts)
    by_end = {}
    for start in first:
        if chain := _chain(start, rest):
            by_end[chain[-1].end] = chain
    return [_quoted_span(chain, text) for chain in by_end.values()]


def _chain(start: QuoteSpan, later_parts: list[list[QuoteSpan]]) -> list[QuoteSpan]:
    """`start`, then the next occurrence of each later part. Empty if one is missing."""
    chain = [start]
    for occurrences in later_parts:
        at = bisect_left(occurrences, chain[-1].end, key=lambda span: span.start)
        if at == len(occurrences):
            return []
        chain.append(occurrences[at])
    return chain


def _quoted_span(chain: list[QuoteSpan], text: str) -> QuoteSpan:
    """From the first part to the last, or only the longest part if they lie far apart."""
    whole = QuoteSpan(chain[0].start, chain[-1].end)
    if text.count("\n", whole.start, whole.end) < _MOST_SPANNED_LINES:
        return whole
    return max(chain, key=lambda span: span.end - span.start)
