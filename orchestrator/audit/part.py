"""The part of a repository that one audit is asked about."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wcmatch import glob

from orchestrator.core.errors import UsageError
from orchestrator.scan.files import excluder


@dataclass(frozen=True)
class Part:
    paths: tuple[str, ...] = ()
    """Files, folders and globs from the repository's root. With none, every file."""
    domains: tuple[str, ...] = ()
    """With none, every domain."""

    @classmethod
    def typed(cls, paths: Sequence[str], domains: Sequence[str], root: Path) -> "Part":
        """Paths are relative to the current folder, as for git."""
        relative = [os.path.relpath(os.path.realpath(path), root.resolve()) for path in paths]
        for path, name in zip(paths, relative, strict=True):
            if Path(name).parts[:1] == ("..",):
                raise UsageError(f"{path} is outside the repository {root}", "Name files or folders in it.")
        return cls(() if "." in relative else tuple(relative), tuple(domains))

    @property
    def is_whole(self) -> bool:
        return not (self.paths or self.domains)

    def has(self, path: str, domains: Iterable[str]) -> bool:
        """Whether a file, as read by one of these domains, is in it."""
        has_path = not self.paths or self._has_path(path)
        has_domain = not self.domains or any(domain in self.domains for domain in domains)
        return has_path and has_domain

    def check(self, files: Collection[str], domains: Collection[str]) -> None:
        """A mistyped name must not pass for a part with no findings."""
        for domain in self.domains:
            if domain not in domains:
                raise UsageError(f"there is no domain `{domain}`", f"Choose from {', '.join(domains)}.")
        for path in self.paths:
            if not any(map(_matcher([path]), files)):
                raise UsageError(f"{path} matches no file of the audited commit", "Check it, or commit it first.")

    @cached_property
    def _has_path(self) -> Callable[[str], bool]:
        return _matcher(self.paths)


WHOLE = Part()


def _matcher(paths: Sequence[str]) -> Callable[[str], bool]:
    """A name such as `app/[id]` is tried as it is, and as a glob."""
    return excluder([*paths, *map(glob.escape, paths)])
