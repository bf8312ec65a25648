"""What this process knows of commits without asking git. An id always names the same content. Thread-safe."""

import threading
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

# A leaf makes about five commits, and they are asked about until it has landed.
_MOST = 1024


@dataclass(frozen=True)
class MadeCommit:
    parents: tuple[str, ...]
    message: str


class KnownCommits:
    def __init__(self) -> None:
        self.trees: dict[str, str] = {}
        """The tree of each commit. That of a tree is itself."""
        self.made: dict[str, MadeCommit] = {}
        """The commits that we made, which are on the disk."""
        self._lock = threading.Lock()

    def note_tree(self, commit: str, tree: str) -> None:
        self._note(self.trees, tree, tree)
        self._note(self.trees, commit, tree)

    def note_made(self, commit: str, made: MadeCommit) -> None:
        self._note(self.made, commit, made)

    def line(self, commit: str, beyond: str) -> list[MadeCommit] | None:
        """The commits above `beyond`, newest first, if we made them all and none is a merge."""
        found = []
        while commit != beyond:
            made = self.made.get(commit)
            if made is None or len(made.parents) != 1:
                return None
            found.append(made)
            commit = made.parents[0]
        return found

    def shows_ancestor(self, ancestor: str, commit: str) -> bool:
        """False says only that we do not know."""
        made = self.made.get(commit)
        return bool(made and ancestor in made.parents) or self.line(commit, ancestor) is not None

    def _note(self, known: dict[str, T], key: str, value: T) -> None:
        with self._lock:
            known[key] = value
            if len(known) > _MOST:
                del known[next(iter(known))]
