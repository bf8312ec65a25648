"""Whether two failures are the same. Their words are compared, and never interpreted."""

import hashlib
import re

_WORKTREE = re.compile(r"(?<![\w/.-])/[\w/.-]*/worktrees/(?:gates|edit|read)-\d+")
# What differs between two runs of one failure. A small whole number does not: it is what an assertion compared.
_NOISE = re.compile(
    r"""\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
    | \b\d{1,4}[:-]\d\d[:-]\d\d[\dT:.Z]* | \b\d+\.\d+ | \b\d+\ ?(?:ms|s|seconds?)\b | \b\d{4,}\b
    | \b0x[0-9a-f]+\b | \b(?=[a-f]*\d)[0-9a-f]{7,}\b | (?:/tmp|/var/folders)/[\w/.-]*""",
    re.VERBOSE,
)


def signature(source: str, said: str) -> str:
    """The same for two runs of one failure. Empty if nothing was said: a bare exit status is like no other."""
    lines = sorted(_NOISE.sub("#", _WORKTREE.sub(".", said)).strip().splitlines())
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
