"""The policy of the speculating merge queue. Pure: the merge loop and the simulation both run it.

The chain is the front of the queue. Each link is one leaf merged onto the tree of the links ahead, so several trees are
gated at once, and each is the very tree that will land. Nothing is stacked on a link that is red or unfit. Such a link
keeps its place until those ahead have landed, because only then is the fault known to be its own.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec import Struct

LinkState = Literal["gating", "green", "queued", "doubtful", "red", "unfit"]


class Link(Struct, frozen=True):
    """One leaf in the chain. It is stored, for other processes to stack on.

    queued:   green, and in the forge's own merge queue
    doubtful: red so far, while its base is tried again to tell whose fault that is
    unfit:    it conflicts with the tree that it is on, or clearance objects to it there
    """

    leaf: int
    files: frozenset[str]
    on: str
    """The tree that it was merged onto."""
    tree: str
    state: LinkState
    commit: str = ""
    """The version of the leaf's change."""
    owner: str = ""

    @property
    def bears(self) -> bool:
        """Whether the next link is stacked on it."""
        return self.state not in ("doubtful", "red", "unfit")

    @property
    def is_running(self) -> bool:
        return self.state in ("gating", "doubtful")


class FileTurn(NamedTuple):
    """A leaf that goes before any other on this file."""

    leaf: int
    file: str

    @property
    def reason(self) -> str:
        return f"waits for its turn on {self.file}, after #{self.leaf}"


@dataclass(frozen=True)
class Chain:
    head: str
    """The target's tree."""
    links: tuple[Link, ...] = ()

    @classmethod
    def of(cls, head: str, links: Iterable[Link]) -> "Chain":
        """Those of these links that still stand on the target. The runs of the others are void."""
        tip, kept = head, []
        for link in links:
            if link.on == tip:
                kept.append(link)
                tip = link.tree if link.bears else tip
        return cls(head, tuple(kept))

    @property
    def stack(self) -> list[Link]:
        return [link for link in self.links if link.bears]

    @property
    def tip(self) -> str:
        """The tree that the next leaf is merged onto."""
        return self.stack[-1].tree if self.stack else self.head

    def has_room(self, depth: int, gates_at_once: int) -> bool:
        """A run beyond `gates_at_once` could take the slot that one ahead of it needs."""
        running = sum(link.is_running for link in self.links)
        return len(self.stack) < depth and running < gates_at_once

    def turn_before(self, files: frozenset[str], repairs: Mapping[int, frozenset[str]]) -> FileTurn | None:
        """Why a leaf with these files may not join: it would land under a repair, and make a new conflict for it."""
        set_aside = {link.leaf: link.files for link in self.links if not link.bears}
        return first_sharing(files, {**repairs, **set_aside})

    def due(self) -> Link | None:
        """The link to act on: the first, once it has a verdict, or a green one that can follow into a forge's queue."""
        if self.links and self.links[0].state != "queued":
            return None if self.links[0].is_running else self.links[0]
        follower = next((link for link in self.stack if link.state != "queued"), None)
        return follower if follower and follower.state == "green" else None

    def stranded_in(self, later: "Chain") -> list[Link]:
        """Its links that a forge's queue must give back, because they, or a link ahead, will not land after all.

        After a push they may stay, and are gated again meanwhile. Otherwise a busy queue would starve them.
        """
        if later.head not in (self.head, *(link.tree for link in self.stack)):
            return []
        standing = {later.head, *(link.tree for link in later.stack)}
        landed = next((n for n, link in enumerate(self.stack, 1) if link.tree == later.head), 0)
        return [link for link in self.stack[landed:] if link.tree not in standing]

    def ahead_of(self, link: Link) -> Sequence[int]:
        """The leaves that are in the tree which this link is on."""
        return [other.leaf for other in self.links[: self.links.index(link)] if other.bears]


def first_sharing(files: frozenset[str], others: Mapping[int, frozenset[str]]) -> FileTurn | None:
    return next((FileTurn(leaf, min(files & theirs)) for leaf, theirs in others.items() if files & theirs), None)
