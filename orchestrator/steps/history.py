"""What has landed is read from git, and from nowhere else: from the trailers in the target's history."""

import re
from dataclasses import dataclass

from orchestrator.core.redaction import one_line
from orchestrator.forge.text import inert
from orchestrator.workspace.git import Git

# Not only in the last paragraph, since a forge that squashes may put its own lines below ours.
_TRAILER = re.compile(r"^Orchestrator-(Leaf|Revert): #(\d+)\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Landing:
    commit: str
    reverted: bool


def message(epic: int, leaf: int, subject: str, body: str = "", *, revert: bool = False) -> str:
    trailers = f"Orchestrator-{'Revert' if revert else 'Leaf'}: #{leaf}\nOrchestrator-Epic: #{epic}"
    return "\n\n".join(filter(None, [inert(one_line(subject)), inert(body).strip(), trailers])) + "\n"


class History:
    """Reads only the commits that are new since it was last asked."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._known: tuple[str | None, dict[int, Landing]] = None, {}

    def landings(self, head: str) -> dict[int, Landing]:
        """The newest landing or revert of each leaf."""
        seen, found = self._known
        if head == seen:
            return found
        if seen and not self._git.is_ancestor(seen, head):
            seen, found = None, {}
        found = dict(found)
        options = ["--topo-order", "--reverse", "-z", "--no-show-signature", "--format=%H%n%B", "--basic-regexp"]
        log = self._git.run("log", *options, "--grep=^Orchestrator-", head, *([f"^{seen}"] if seen else []), "--")
        for entry in log.split("\0"):
            for kind, leaf in _TRAILER.findall(entry):
                found[int(leaf)] = Landing(entry.split("\n", 1)[0], kind == "Revert")
        self._known = head, found
        return found
