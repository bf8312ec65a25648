"""Knows a file again under another name, by a sample of its lines.

The baseline stores the sample, so renames are found without history: in a shallow clone, and before a commit.
"""

import heapq
import zlib
from array import array
from collections.abc import Collection, Sequence

# Enough to tell an edited file from a stranger, and few enough for one line of the baseline.
_SAMPLED_LINES = 16
SAMPLE_PATTERN = rf"^(?:[0-9a-f]{{6}}){{0,{_SAMPLED_LINES}}}\Z"


def line_hashes(text: str) -> Sequence[int]:
    """Four bytes for each distinct line, whatever its indentation. Baselines depend on this hash."""
    lines = map(bytes.strip, text.encode(errors="surrogatepass").split(b"\n"))
    return array("I", {zlib.crc32(line) & 0xFFFFFF for line in lines if line})


def take_sample(hashes: Sequence[int]) -> str:
    """The lowest hashes: a choice that is spread over the file and that few edits change."""
    return "".join(f"{value:06x}" for value in heapq.nsmallest(_SAMPLED_LINES, hashes))


def sampled(sample: str) -> list[int]:
    return [int(sample[at : at + 6], 16) for at in range(0, len(sample), 6)]


def likeness(sample: str, hashes: Collection[int]) -> float:
    """The share of the sampled lines that a file still has."""
    lines = set(sampled(sample))
    return sum(line in hashes for line in lines) / len(lines) if lines else 0
