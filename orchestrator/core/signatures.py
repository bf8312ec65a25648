"""Whether two failures are the same. Their words are compared, and never interpreted."""

import hashlib
import re
from collections.abc import Sequence

_WORKTREE = re.compile(r"(?<![\w/.-])/[\w/.-]*/worktrees/(?:gates|edit|read)-\d+")
# What differs between two runs of one failure. A small whole number does not: it is what an assertion compared.
_NOISE = re.compile(
    r"""\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
    | \b\d{1,4}[:-]\d\d[:-]\d\d[\dT:.Z]* | \b\d+\.\d+ | \b\d+\ ?(?:ms|s|seconds?)\b | \b\d{4,}\b
    | \b0x[0-9a-f]+\b | \b(?=[a-f]*\d)[0-9a-f]{7,}\b | (?:/tmp|/var/folders)/[\w/.-]*""",
    re.VERBOSE,
)


def steady_part(tries: Sequence[str]) -> str:
    """What the last try said, without the words that changed from try to try, such as a request's id."""
    worded = [_without_noise(said).split() for said in tries]
    alike = [words for words in worded if len(words) == len(worded[-1])]
    return " ".join(column[0] if len(set(column)) == 1 else "#" for column in zip(*alike, strict=True))


def _without_noise(said: str) -> str:
    return _NOISE.sub("#", _WORKTREE.sub(".", said))


def signature(source: str, said: str) -> str:
    """The same for two runs of one failure. Empty if nothing was said: a bare exit status is like no other."""
    lines = sorted(_without_noise(said).strip().splitlines())
    if not lines:
        return ""
    return f"{source}: {hashlib.sha256(ascii(lines).encode()).hexdigest()[:16]}"


def command_signature(source: str, exit_code: int | None, output: str) -> str:
    """A command that ran out of time has none: its output says only how far it came."""
    if exit_code is None:
        return ""
    # The shell could not start a program, and says so last. What ran before that is beside the point.
    if exit_code in (126, 127):
        output = output.strip().rpartition("\n")[2]
    return signature(f"{source}, exit status {exit_code}", output)
