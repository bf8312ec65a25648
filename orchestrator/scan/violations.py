"""The built-in rules by name, and what any rule reports."""

import hashlib
from dataclasses import dataclass
from typing import Literal

Level = Literal["error", "warning", "note"]

RULES = {
    "lint-suppression": "A linter is told to look away.",
    "type-suppression": "A type checker is told to look away.",
    "marker-without-issue": "A TODO, FIXME or DEBT marker names no issue.",
    "marker-overdue": "A TODO, FIXME or DEBT marker is past its date.",
    "oversized-file": "A program file has too many lines.",
    "broad-except": "A handler catches every exception and does not end by raising.",
    "long-function": "A function has too many lines of code.",
    "sleep-in-test": "A test waits on the clock.",
}


@dataclass(frozen=True, order=True, slots=True)
class Violation:
    path: str
    line: int
    rule: str
    """One of `RULES`, or `tool/rule` for another tool's."""
    message: str
    digest: str
    """Of the code at fault, without its path or line, so that it stays the same when the code moves."""
    level: Level = "error"
    whole_file: bool = False
    """It is about the file, and not about the line that it is reported at."""
    line_digest: str = ""
    """For `whole_file`: the digest of that line, by which a baseline may also know it."""

    @property
    def key(self) -> str:
        """Its name in the baseline. Duplicates share one."""
        return f"{self.rule} {self.digest}"


def digest(*parts: str) -> str:
    """A short hash that spacing and the style of quotes do not change. Baselines store it: it must stay as it is."""
    plain = "\0".join("".join(part.split()).replace("'", '"') for part in parts)
    return hashlib.sha256(plain.encode(errors="surrogatepass")).hexdigest()[:12]
