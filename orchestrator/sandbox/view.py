"""Which files a contained command sees. What is not listed is not there."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

Access = Literal["hidden", "read", "write"]
_MOST_LINKS = 40


class View:
    def __init__(self) -> None:
        self.places: dict[Path, Access] = {}
        """By real path. The deepest one above a file decides. A hidden folder is there, and empty."""
        self.links: dict[Path, str] = {}
        """The symbolic links on the way to those places, with their targets."""

    def with_places(self, places: Mapping[Path, Access]) -> "View":
        view = View()
        view.places, view.links = dict(self.places), dict(self.links)
        for path, access in places.items():
            view.add(path, access)
        return view

    def add(self, path: Path, access: Access) -> None:
        self.links.update(_links_to(path))
        self.places[real(path)] = access

    def show(self, path: Path) -> None:
        """Let it be read, with no mount of its own if it already can be."""
        if self.access_to(real(path)) == "hidden":
            self.add(path, "read")
        else:
            self.links.update(_links_to(path))

    def access_to(self, path: Path) -> Access:
        return next((self.places[place] for place in (path, *path.parents) if place in self.places), "hidden")

    def lacks(self, path: Path) -> bool:
        """Whether it is on this machine, and a command cannot get to it."""
        if not os.path.exists(path) or real(path).parts[1:2] in (("dev",), ("proc",)):
            return False
        if any(self.access_to(link) == "hidden" and link not in self.links for link, _ in _links_to(path)):
            return True
        path = real(path)
        return self.access_to(path) == "hidden" and not any(place.is_relative_to(path) for place in self.places)


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _links_to(path: Path) -> Iterator[tuple[Path, str]]:
    reached, rest = Path("/"), list(path.parts)
    followed = 0
    while rest and followed < _MOST_LINKS:
        step = Path(os.path.normpath(reached / rest.pop(0)))
        if os.path.islink(step):
            target = os.readlink(step)
            yield step, target
            rest[:0] = Path(target).parts
            followed += 1
        else:
            reached = step
