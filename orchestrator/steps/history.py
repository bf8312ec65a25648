"""What has landed is read from git, and from nowhere else: from the trailers in the target's history."""

import re
from dataclasses import dataclass

from orchestrator.core.errors import UsageError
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

    def span(self, head: str, leaf: int, landed: str, branch: str) -> tuple[str, str]:
        """The commits before and after a leaf's whole change. A person or a queue may have merged it as several."""
        git = self._git
        if others := self._named(landed) - {leaf}:
            named = ", ".join(f"#{number}" for number in sorted(others))
            raise UsageError(f"{landed[:12]} holds {named} as well as #{leaf}", "Undo its part by hand.")
        line = git.run("rev-list", "--first-parent", "--reverse", head, f"^{landed}").split()
        above = set(git.run("rev-list", "--ancestry-path", head, f"^{landed}").split())
        merge = next((commit for commit in line if commit in above), None)
        if merge and not git.is_ancestor(landed, f"{merge}^"):
            brought = git.run("rev-list", f"{merge}^@", f"^{merge}^").split()
            of_branch = re.search(rf"{re.escape(branch)}\b", git.run("log", "-1", "--format=%s", merge))
            if of_branch or all(self._named(commit) == {leaf} for commit in brought):
                return git.full_id(f"{merge}^"), merge
        before = git.full_id(f"{landed}^")
        while self._named(before) == {leaf}:
            before = git.full_id(f"{before}^")
        return before, landed

    def _named(self, commit: str) -> set[int]:
        text = self._git.run("log", "-1", "--no-show-signature", "--format=%B", commit)
        return {int(leaf) for kind, leaf in _TRAILER.findall(text) if kind == "Leaf"}
